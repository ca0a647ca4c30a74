package sursa

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

var (
	// errTimeout is not context.DeadlineExceeded, which is the caller's to cause.
	errTimeout   = errors.New("timed out waiting for the answer")
	errNotResent = errors.New("the connection broke, and MaxAttempts of 1 forbids sending the request again")
)

// A flight is one attempt under way: what its request and any probes share.
type flight struct {
	request *request
	base    http.RoundTripper
	ctx     context.Context
	cancel  context.CancelCauseFunc
	// signedBy is the Authorization under which the write may already have run.
	signedBy *atomic.Pointer[string]
}

// attempt makes request number n, and returns the answer that ends the attempt
// and those of the other copies that probing made.
func (l *loop) attempt(ctx context.Context, r *request, n int, timeLeft time.Duration, signedBy *atomic.Pointer[string]) (a *answer, others []*answer) {
	f := &flight{request: r, base: l.base, signedBy: signedBy}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	if a, others = l.prober.accompany(f, n, min(r.policy.AttemptTimeout, timeLeft)); !a.streaming {
		f.cancel(context.Canceled)
	}

	if r.consume != nil && meaningOf(a) == reasonOK {
		opened := time.Now()
		a.err = r.consume(a)
		if a.streamed = time.Since(opened); errors.Is(a.err, errTimeout) {
			a.streamed -= r.policy.AttemptTimeout // the last silence counts
		}
	}
	if a.err != nil && ctx.Err() != nil && !isKeyUnsafe(a.err) {
		a.err, a.abandoned = contextError(ctx), true
	}
	return a, others
}

func (f *flight) timeOutAfter(d time.Duration) *time.Timer {
	return time.AfterFunc(d, func() { f.cancel(errTimeout) })
}

// transmitWithin is an attempt with no probes.
func (f *flight) transmitWithin(limit time.Duration, number int) *answer {
	timeout := f.timeOutAfter(limit)
	a := f.transmit(number)
	if timeout.Stop(); a.streaming {
		a.response.Body = &stream{a.response.Body, f, timeout}
	}
	return a
}

// transmit puts one request on the wire and reads its answer.
func (f *flight) transmit(number int) *answer {
	a, started := &answer{number: number, watch: watch{flight: f}}, time.Now()
	resp, err := f.base.RoundTrip(f.request.outgoing(a.watch.attach())) //nolint:bodyclose // by read, or by whoever reads the stream
	switch {
	case err == nil && resp == nil:
		err = errors.New("the base transport returned neither an answer nor an error")
	case err == nil:
		a.response = resp
		err = a.read(f.request)
	}
	if err != nil && f.ctx.Err() != nil && errors.Is(err, context.Cause(f.ctx)) {
		err = f.ctx.Err() // HTTP/1 returns the cause, which may be any error and is no word on this request
	}
	a.unanswered = a.watch.leftUnanswered(a.response != nil, err)
	a.err, a.took = f.explain(err), time.Since(started)
	return a
}

// explain names the real cause of err, without the URL and its query.
func (f *flight) explain(err error) error {
	cause := context.Cause(f.ctx)
	switch {
	case err == nil && !errors.Is(cause, errAPIKeySwapped):
		return nil
	case errors.Is(err, errUnusable):
		return err
	case wire.HasEndlessHeaders(err):
		return unusable(fmt.Errorf("its headers are over the limit, which is %d KiB by default", maxHeaderBytes>>10))
	case errors.Is(cause, errTimeout), errors.Is(cause, errNotResent), isKeyUnsafe(cause):
		return cause
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok && withURL.Err != nil {
		return withURL.Err
	}
	return err
}

func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if _, ours := errors.AsType[*Error](cause); ours {
		// Another call's error, as errgroup leaves it. Its sentinels are not this call's.
		return fmt.Errorf("%w after another call failed", err)
	}
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
