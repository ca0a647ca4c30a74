package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// read takes the whole body inside the attempt, so that a cut one is retried.
func read(a *call.Answer, r *call.Request) (err error) {
	resp := a.Response
	if resp.Body == nil { // as test doubles leave it
		resp.Body = http.NoBody
	}
	success := resp.StatusCode/100 == 2
	redirected := resp.Request != nil && resp.Request.Method == http.MethodGet && call.SafetyOf(r.Method) != call.OnlyReads
	mayStream := r.Gives == call.EventStream || r.Gives == call.AnyBody
	if success && !redirected && mayStream && wire.HasType(resp.Header, eventStreamType) {
		a.Streaming = true
		return nil
	}
	defer resp.Body.Close()
	if redirected {
		return call.ErrRedirected
	}
	if !success {
		a.RetryAfter = wire.RetryAfter(resp.Header)
	}
	if r.Method == http.MethodHead || resp.StatusCode < 200 { // after a 101, no timeout ends a read
		return nil
	}

	a.Body, err = wire.ReadBody(resp.Body, resp.ContentLength)
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		return call.Unusable(err)
	case err != nil:
		return err
	case wire.WasCut(resp, a.Body):
		return io.ErrUnexpectedEOF
	case success:
		return call.Unusable(match(a, r.Gives))
	}
	a.Problem = wire.ParseProblem(resp, a.Body)
	return nil
}

// match checks that a 2xx is an answer of Sursa's to this kind of call.
func match(a *call.Answer, want call.Shape) (err error) {
	switch {
	case want == call.AnyBody:
	case want == call.EventStream:
		return fmt.Errorf("its Content-Type is %q, not %s; the error's Body holds it", a.Header("Content-Type"), eventStreamType)
	case want == call.CallersJSON:
		if wire.IsHTML(a.Response.Header, a.Body) {
			return errors.New("the body is a web page")
		}
	case !wire.IsEmpty(a.Body):
		a.Resource, err = wire.DecodeResource(a.Body)
	case want == call.NewResource || (a.Status() != http.StatusNoContent && a.RequestID() == ""):
		return errors.New("the body is empty")
	}
	return err
}

// A stream is the body of an answer that outlives its attempt. The attempt's
// timeout runs only during a Read, so that it measures the server's silence
// and neither the stream's length nor a slow consumer.
type stream struct {
	body    io.ReadCloser
	flight  *flight
	timeout *time.Timer
}

func (s *stream) Read(p []byte) (int, error) {
	s.timeout.Reset(s.flight.request.Policy.AttemptTimeout)
	n, err := s.body.Read(p)
	s.timeout.Stop()
	if err != nil && s.flight.ctx.Err() != nil {
		// HTTP/1 returns the context's cause, which could pass for io.EOF.
		err = s.flight.explain(s.flight.ctx.Err())
	}
	return n, err
}

func (s *stream) Close() error {
	defer s.flight.cancel(context.Canceled)
	return s.body.Close()
}
