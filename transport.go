package sursa

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/sursa-go/sursa/internal/wire"
)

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

const maxHeaderBytes = 256 << 10

// NewBaseTransport returns the connection pool that a client uses by default,
// for callers who want to wrap it, share it or change its TLS settings.
func NewBaseTransport() *http.Transport {
	t := cleanhttp.DefaultPooledTransport()
	// A job keeps a connection busy for each worker; a smaller pool redials all day.
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 1024
	// Sends a long card in one write, with no buffer allocated for the copy, at
	// the cost of this much memory for each HTTP/1 connection.
	t.WriteBufferSize = 128 << 10
	t.MaxResponseHeaderBytes = maxHeaderBytes
	// Without pings, every retry goes down the same dead HTTP/2 connection.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 9 * time.Second, PingTimeout: 5 * time.Second}
	t.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		if status := resp.StatusCode; status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
			return fmt.Errorf("%w: %d %s", wire.ErrProxyRefused, status, http.StatusText(status))
		}
		return nil
	}
	return t
}

var sharedBase = sync.OnceValue(NewBaseTransport)

// defaultTransport looks http.DefaultTransport up for each request, as
// http.Client does, since mocks replace it at any time.
type defaultTransport struct{}

func (defaultTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(req)
}

func (defaultTransport) CloseIdleConnections() { new(http.Client).CloseIdleConnections() }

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
	if ctx.Value(underLoop{}) != nil {
		return t.base().RoundTrip(req)
	}
	e := endpoint{name: "transport", method: req.Method, safety: safetyOf(req.Method), gives: anyBody}
	r, err := t.prepare(e, req)
	if err != nil {
		return nil, e.refuse(err)
	}
	l := &loop{base: t.base(), observers: observers{t.Observer}}
	ctx = l.observers.start(ctx, r)
	res, err := l.observers.finish(ctx, l.run(ctx, r))
	if err != nil && (res.cause != nil || misleads(&res)) {
		return nil, err
	}
	resp := res.last.response
	resp.Request = req
	if !res.last.streaming {
		resp.Body = io.NopCloser(bytes.NewReader(res.last.body))
	}
	return resp, nil
}

func (t *Transport) prepare(e endpoint, req *http.Request) (*request, error) {
	body, err := bufferBody(req)
	if err = cmp.Or(err, t.Policy.check()); err != nil {
		return nil, err
	}
	for name, values := range req.Header {
		for _, value := range values {
			if err := wire.CheckHeader(name, value); err != nil {
				return nil, err
			}
		}
	}
	s := &callSettings{policy: t.Policy.over(defaultPolicy)}
	if keys := req.Header.Values(headerKey); e.keyed() && len(keys) == 0 {
		e.safety = unrepeatable
	} else if e.keyed() {
		if err := s.setKey(keys[0]); err != nil {
			return nil, err
		}
	}
	if req.Cancel != nil { //nolint:staticcheck // http.Client sets it when it has a Timeout
		left := withinDeadline(req.Context(), s.policy.MaxElapsed)
		s.policy.MaxElapsed = max(left-min(left/10, 100*time.Millisecond), 1)
	}
	r, err := newRequest(e, req.URL, body, s)
	if err != nil {
		return nil, err
	}
	r.template, r.headers = req, req.Header
	return r, nil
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
	if _ = closeBody(); err != nil {
		return nil, fmt.Errorf("reading the request's body: %w", cmp.Or(req.Context().Err(), err))
	}
	return body, nil
}
