package sursa

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-cleanhttp"
)

// Transport is the retry loop of [Client] as an [http.RoundTripper], for
// programs that build their own requests. The zero value works.
//
// It reuses a request's Idempotency-Key and makes none. A POST or PATCH
// without one is repeated only when it cannot have run. Answers are read whole,
// up to 32 MiB, except for event streams.
//
// When it stops retrying it returns the last answer. It returns an [*Error]
// instead if there is none, or if the answer would mislead: a redirect that
// would turn a write into a GET, or a redirect or fresh 4xx to a POST or PATCH
// that an earlier attempt may have carried out.
type Transport struct {
	// Base makes each attempt. If nil, it is a shared [NewBaseTransport].
	Base     http.RoundTripper
	Policy   RetryPolicy
	Observer Observer
}

// NewBaseTransport returns the connection pool that a client uses by default,
// for callers who want to wrap it or change its TLS settings.
func NewBaseTransport() *http.Transport {
	t := cleanhttp.DefaultPooledTransport()
	// A job keeps a connection busy for each worker; a smaller pool redials all day.
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 1024
	// Sends a long card in one write, with no buffer allocated for the copy, at
	// the cost of this much memory for each HTTP/1 connection.
	t.WriteBufferSize = 128 << 10
	// Without pings, every retry goes down the same dead HTTP/2 connection.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 9 * time.Second, PingTimeout: 5 * time.Second}
	return t
}

var sharedBase = sync.OnceValue(NewBaseTransport)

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
	op := &operation{
		name:      "transport",
		kind:      kindOf(req.Method),
		request:   req,
		base:      t.base(),
		policy:    t.Policy.over(defaultPolicy),
		observers: []Observer{t.Observer},
		streams:   true,
	}
	if req.Body != http.NoBody {
		op.unsentBody = req.Body
	}
	defer func() {
		if op.unsentBody != nil {
			_ = op.unsentBody.Close() // RoundTrip closes the body whatever happens
		}
	}()
	if err := errors.Join(t.Policy.check(), op.adoptKey(), checkHeader(req.Header)); err != nil {
		return nil, fmt.Errorf("sursa: nothing was sent: %w", err)
	}
	if err := op.makeBodyRepeatable(); err != nil {
		return nil, fmt.Errorf("sursa: nothing was sent: buffering the request for retries: %w", err)
	}

	if failure := op.run(req.Context()); failure != nil && (failure.Err != nil || op.lastAnswerMisleads()) {
		return nil, failure
	}
	resp := op.last.response
	resp.Request = req
	if !op.last.streaming {
		resp.Body = io.NopCloser(bytes.NewReader(op.last.body))
	}
	return resp, nil
}

func (op *operation) adoptKey() error {
	keys := op.request.Header.Values(headerKey)
	switch {
	case op.kind != keyedWrite:
		return nil
	case len(keys) == 0:
		op.kind = keylessWrite
		return nil
	}
	op.ticket = Ticket{Key: keys[0], FirstAttemptAt: time.Now().UTC()}
	op.doubt = inheritedDoubt
	return checkKey(keys[0])
}

// checkHeader catches what net/http would refuse on every attempt, such as an
// API key with its newline.
func checkHeader(header http.Header) error {
	for name, values := range header {
		for _, value := range values {
			if strings.ContainsAny(value, "\r\n") {
				return fmt.Errorf("the header %q holds a line break", name)
			}
		}
	}
	return nil
}

func (op *operation) makeBodyRepeatable() error {
	if op.unsentBody == nil || op.request.GetBody != nil {
		return nil
	}
	ctx, source := op.request.Context(), op.unsentBody
	op.unsentBody = nil
	closeSource := sync.OnceFunc(func() { _ = source.Close() })
	defer closeSource()
	defer context.AfterFunc(ctx, closeSource)() // ends a read that has stalled
	body, err := readLimited(source, op.request.ContentLength)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if declared := op.request.ContentLength; declared > 0 && declared != int64(len(body)) {
		return fmt.Errorf("ContentLength is %d but the body has %d bytes", declared, len(body))
	}
	op.request = op.request.WithContext(ctx) // the caller's must not change
	setBody(op.request, body)
	return nil
}

func setBody(req *http.Request, body []byte) {
	req.ContentLength = int64(len(body))
	req.Body = http.NoBody
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
}

func (op *operation) lastAnswerMisleads() bool {
	switch status := op.last.status(); status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		return op.kind != read
	default:
		// http.Client would follow a 307 or 308 as a new request, free of doubt.
		sentBefore := op.attempts > 1 || op.last.sentUnseen
		readsAsNotDone := (status/100 == 3 && sentBefore) || (status/100 == 4 && decide(op.last).effect != inDoubt)
		return readsAsNotDone && op.kind != replacing && op.doubt == ownDoubt
	}
}
