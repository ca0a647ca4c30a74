package send

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

var (
	errNotResent  = errors.New("the connection broke, and MaxAttempts of 1 forbids sending the request again")
	errNotCovered = errors.New("a request was held back")
)

// A flight is one attempt under way: what its request and any probes share.
type flight struct {
	request *call.Request
	base    http.RoundTripper
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// signedBy is the Authorization under which the write may already have run.
	signedBy *atomic.Pointer[string]
}

// attempt makes request number n, and returns the answer that ends the attempt
// and those of the other copies that probing made.
func (l *Loop) attempt(ctx context.Context, r *call.Request, n int, timeLeft time.Duration, signedBy *atomic.Pointer[string]) (a *call.Answer, others []*call.Answer) {
	f := &flight{request: r, base: l.Base, signedBy: signedBy}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	a, others = l.prober.accompany(f, n, min(r.Policy.AttemptTimeout, timeLeft))
	if !a.Streaming {
		f.cancel(context.Canceled)
	}
	if r.Consume != nil && call.MeaningOf(a) == call.OK {
		consume(r, a)
	}
	if a.Err != nil && ctx.Err() != nil && !call.IsKeyUnsafe(a.Err) {
		a.Err, a.Abandoned = call.ContextError(ctx), true
	}
	return a, others
}

func consume(r *call.Request, a *call.Answer) {
	opened := time.Now()
	a.Err = r.Consume(a)
	a.Streamed = time.Since(opened)
	if errors.Is(a.Err, call.ErrTimeout) {
		a.Streamed -= r.Policy.AttemptTimeout // the last silence counts towards MaxElapsed
	}
}

func (f *flight) timeOutAfter(d time.Duration) *time.Timer {
	return time.AfterFunc(d, func() { f.cancel(call.ErrTimeout) })
}

// transmitWithin is an attempt with no probes.
func (f *flight) transmitWithin(limit time.Duration, number int) *call.Answer {
	timeout := f.timeOutAfter(limit)
	a := f.transmit(number)
	timeout.Stop()
	if a.Streaming {
		a.Response.Body = &stream{a.Response.Body, f, timeout}
	}
	return a
}

// transmit puts one request on the wire and reads its answer.
func (f *flight) transmit(number int) *call.Answer {
	a, w, started := &call.Answer{Number: number}, &watch{flight: f}, time.Now()
	resp, err := f.base.RoundTrip(outgoing(w.attach(), f.request)) //nolint:bodyclose // by read, or by whoever reads the stream
	switch {
	case err == nil && resp == nil:
		err = errors.New("the base transport returned neither an answer nor an error")
	case err == nil:
		a.Response = resp
		err = read(a, f.request)
	}
	if err != nil && f.ctx.Err() != nil && errors.Is(err, context.Cause(f.ctx)) {
		err = f.ctx.Err() // HTTP/1 returns the cause, which may be any error and is no word on this request
	}
	a.Unanswered = w.leftUnanswered(a.Response != nil, err)
	a.Err, a.Took = f.explain(err), time.Since(started)
	return a
}

// explain names the real cause of err, without the URL and its query.
func (f *flight) explain(err error) error {
	cause := context.Cause(f.ctx)
	switch {
	case err == nil && !errors.Is(cause, keys.ErrAPIKeySwapped):
		return nil
	case errors.Is(err, call.ErrUnusable):
		return err
	case wire.HasEndlessHeaders(err):
		return call.Unusable(fmt.Errorf("its headers are over the limit, which is %d KiB by default", maxHeaderBytes>>10))
	case errors.Is(cause, call.ErrTimeout), errors.Is(cause, errNotResent), errors.Is(cause, errNotCovered), call.IsKeyUnsafe(cause):
		return cause
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok && withURL.Err != nil {
		return withURL.Err
	}
	return err
}
