package sursa

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/send"
	"github.com/sursa-go/sursa/internal/wire"
)

// RetryPolicy bounds the work spent on one call. A zero field is the default.
// Which failures are retried is inferred: Sursa's guide does not list them.
type RetryPolicy struct {
	// MaxAttempts is 12 by default. Stall probes, 429s, "in progress" answers and
	// asking once more after a rejection do not use attempts up. Left at zero,
	// neither does an outage, once the client has had a success. With 1, the
	// client never repeats a request, and lets net/http repeat only a read or a
	// request that an HTTP/2 server has refused or called malformed.
	MaxAttempts int
	// AttemptTimeout bounds one request and its answer, or the silence in an
	// event stream. It is 60 seconds by default.
	AttemptTimeout time.Duration
	// MaxElapsed bounds all attempts and waits together, but not the length
	// of an event stream. It is 5 minutes by default.
	MaxElapsed time.Duration
	// InitialBackoff is the first wait, which doubles up to MaxBackoff. Jitter
	// takes up to half off. They are 50 ms and 2 seconds by default.
	InitialBackoff, MaxBackoff time.Duration
	// DisableProbes turns stall probes off; see [WithStallProbes].
	DisableProbes bool
}

// Transport is the retry loop of [Client] as an [http.RoundTripper], for
// programs that build their own requests. The zero value works.
//
// It reuses a request's Idempotency-Key and makes none. A POST or PATCH
// without one is repeated only when it cannot have run. Requests and answers
// are held whole, up to 32 MiB, except for event streams.
//
// When it stops retrying it returns the last answer. It returns an [*Error]
// instead if there is none, or if the answer would mislead: a redirect that
// would turn a write into a GET, or a redirect or fresh 4xx to a POST or PATCH
// that an earlier attempt may have carried out.
//
// Bound its time with the request's context or with Policy. When the Timeout of
// an http.Client runs out, net/http replaces the error with one that says nothing
// of the write. The Transport stops just before then, but a busy machine can miss it.
type Transport struct {
	// Base makes each attempt. If nil, it is a shared [NewBaseTransport].
	Base     http.RoundTripper
	Policy   RetryPolicy
	Observer Observer
}

// NewBaseTransport returns the connection pool that a client uses by default,
// for callers who want to wrap it, share it or change its TLS settings.
func NewBaseTransport() *http.Transport { return send.NewPool() }

// What all Transports share, so that the zero value works.
var (
	sharedBase  = sync.OnceValue(NewBaseTransport)
	sharedCrowd send.Crowd
)

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return sharedBase()
	}
	return t.Base
}

// CloseIdleConnections closes the idle connections of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base()}).CloseIdleConnections()
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if send.IsUnderLoop(ctx) {
		return t.base().RoundTrip(req)
	}
	e := call.Endpoint{Name: "transport", Method: req.Method, Safety: call.SafetyOf(req.Method), Gives: call.AnyBody}
	r, err := t.newRequest(e, req)
	if err != nil {
		return nil, e.Refuse(err)
	}
	observers := observers{t.Observer}
	attempts := &send.Loop{Base: t.base(), OnAttempt: observers.attempted, Crowd: &sharedCrowd}
	res, err := observers.watch(ctx, r, attempts.Run)
	if err != nil && (res.Cause != nil || res.Misleads()) {
		return nil, err
	}
	resp := res.Last.Response
	resp.Request = req
	if !res.Last.Streaming {
		resp.Body = io.NopCloser(bytes.NewReader(res.Last.Body))
	}
	return resp, nil
}

func (t *Transport) newRequest(e call.Endpoint, req *http.Request) (*call.Request, error) {
	policy := call.Policy(t.Policy)
	body, err := bufferBody(req)
	if err = cmp.Or(err, policy.Check(), checkHeaders(req.Header)); err != nil {
		return nil, err
	}
	var key call.GivenKey
	if given := req.Header.Values(send.KeyHeader); e.Keyed() && len(given) == 0 {
		e.Safety = call.Unrepeatable
	} else if e.Keyed() {
		if err := key.Set(given[0]); err != nil {
			return nil, err
		}
	}
	if req.Cancel != nil { //nolint:staticcheck // http.Client sets it when it has a Timeout
		left := call.WithinDeadline(req.Context(), policy.Over(call.DefaultPolicy).MaxElapsed)
		margin := min(left/10, 100*time.Millisecond)
		policy.MaxElapsed = max(left-margin, 1)
	}
	r, err := call.NewRequest(e, req.URL, body, key, policy)
	if err != nil {
		return nil, err
	}
	r.Template, r.Headers = req, req.Header
	return r, nil
}

func checkHeaders(h http.Header) error {
	for name, values := range h {
		for _, value := range values {
			if err := wire.CheckHeader(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// bufferBody reads and closes req's body, so that each attempt can send it.
func bufferBody(req *http.Request) ([]byte, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return nil, nil
	}
	closeBody := req.Body.Close
	if req.GetBody == nil { // it may be a pipe that has stalled
		closeBody = sync.OnceValue(closeBody)
		defer context.AfterFunc(req.Context(), func() { _ = closeBody() })()
	}
	body, err := wire.ReadBody(req.Body, req.ContentLength)
	_ = closeBody()
	if err != nil {
		return nil, fmt.Errorf("reading the request's body: %w", cmp.Or(req.Context().Err(), err))
	}
	return body, nil
}
