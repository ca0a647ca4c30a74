package sursa

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

var (
	errUnusable   = errors.New("unusable answer")
	errRedirected = errors.New("the base transport followed a redirect and changed the method")
)

// An answer is how one request ended.
type answer struct {
	number         int
	probe          bool
	took, streamed time.Duration
	watch          watch

	response   *http.Response // nil if none came
	body       []byte
	streaming  bool // response.Body is an open event stream
	resource   *wire.Resource
	problem    wire.Problem
	retryAfter time.Duration

	err        error
	abandoned  bool // we stopped waiting for it
	unanswered bool // a copy may have reached Sursa, and no answer to that copy came
}

func (a *answer) status() int {
	if a.response == nil {
		return 0
	}
	return a.response.StatusCode
}

func (a *answer) header(name string) string {
	if a.response == nil || len(a.response.Header[name]) == 0 { // our names are canonical already
		return ""
	}
	return a.response.Header[name][0]
}

func (a *answer) requestID() string { return a.header(headerRequestID) }
func (a *answer) replayed() bool    { return strings.EqualFold(a.header(headerReplayed), "true") }

// fromSursa reports an error answer that is Sursa's own. That each has both of
// these is inferred. Gateways add request ids, and some answer in JSON.
func (a *answer) fromSursa() bool { return a.requestID() != "" && a.problem.Code != "" }

// read takes the whole body inside the attempt, so that a cut one is retried.
func (a *answer) read(r *request) (err error) {
	resp := a.response
	if resp.Body == nil { // as test doubles leave it
		resp.Body = http.NoBody
	}
	success, redirected := resp.StatusCode/100 == 2, resp.Request != nil && resp.Request.Method == http.MethodGet && safetyOf(r.method) != onlyReads
	if success && !redirected && (r.gives == eventStream || r.gives == anyBody) && wire.HasType(resp.Header, eventStreamType) {
		a.streaming = true
		return nil
	}
	defer resp.Body.Close()
	if redirected {
		return errRedirected
	}
	if !success {
		a.retryAfter = wire.RetryAfter(resp.Header)
	}
	if r.method == http.MethodHead || resp.StatusCode < 200 { // after a 101, no timeout ends a read
		return nil
	}
	switch a.body, err = wire.ReadBody(resp.Body, resp.ContentLength); {
	case errors.Is(err, wire.ErrTooLarge):
		return unusable(err)
	case err != nil:
		return err
	case wire.WasCut(resp, a.body):
		return io.ErrUnexpectedEOF
	case success:
		return unusable(a.match(r.gives))
	}
	a.problem = wire.ParseProblem(resp, a.body)
	return nil
}

// match checks that a 2xx is an answer of Sursa's to this kind of call.
func (a *answer) match(want shape) (err error) {
	switch {
	case want == anyBody:
	case want == eventStream:
		return fmt.Errorf("its Content-Type is %q, not %s; the error's Body holds it", a.header("Content-Type"), eventStreamType)
	case want == callersJSON:
		if wire.IsHTML(a.response.Header, a.body) {
			return errors.New("the body is a web page")
		}
	case !wire.IsEmpty(a.body):
		a.resource, err = wire.DecodeResource(a.body)
	case want == newResource || (a.status() != http.StatusNoContent && a.requestID() == ""):
		return errors.New("the body is empty")
	}
	return err
}

func unusable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errUnusable, err)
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
	s.timeout.Reset(s.flight.request.policy.AttemptTimeout)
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
