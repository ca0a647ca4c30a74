package sursa

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

const (
	headerKey       = "Idempotency-Key"
	headerReplayed  = "Idempotency-Replayed"
	headerRequestID = "X-Request-Id"
	jsonType        = "application/json"
	eventStreamType = "text/event-stream"
)

// An endpoint says once what a call is and why it may be repeated.
type endpoint struct {
	name, method string
	path         string // an id follows if it ends in "/"
	safety       safety
	gives        shape
	probed       bool // Sursa is known to store its answer, so a second copy in flight is harmless
}

// A safety is why a request may be sent again.
type safety uint8

const (
	onlyReads    safety = iota
	replaces            // a PUT or DELETE
	storesAnswer        // under its Idempotency-Key
	byRequestID         // a chat, which has its key in its body
	unrepeatable        // a POST or PATCH with no key, which only a bare Transport sees
)

// A shape is what a 2xx must hold.
type shape uint8

const (
	anyBody     shape = iota // a bare Transport's caller is the judge
	callersJSON              // anything but a web page
	resource                 // a card or webhook, or no content
	newResource              // the same, but never no content
	removal                  // as resource, and a 404 may mean that it worked
	eventStream
)

func safetyOf(method string) safety {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return onlyReads
	case http.MethodPut, http.MethodDelete:
		return replaces
	}
	return storesAnswer
}

// keyed reports whether repeats are safe only while Sursa remembers the key.
func (e endpoint) keyed() bool { return e.safety == storesAnswer || e.safety == byRequestID }

func (e endpoint) refuse(err error) error {
	return fmt.Errorf("sursa: %s: nothing was sent: %w", e.name, err)
}

// A request is everything about one call. No step changes it.
type request struct {
	endpoint
	target          wire.Target
	url             *url.URL
	headers         http.Header   // the caller's own
	template        *http.Request // for the fields that no step cares about
	body            []byte
	key             key
	apiKey          *apiKey // nil for a bare Transport, whose caller sets all headers
	userAgent       string
	policy          RetryPolicy
	started         time.Time
	earlierAttempts int // under another API key
	// consume, if set, takes the 2xx that ends an attempt. Its error is the attempt's.
	consume func(*answer) error
}

var blankRequest = http.Request{Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}

// newRequest is the one constructor, for a Client's calls and a Transport's.
func newRequest(e endpoint, u *url.URL, body []byte, s *callSettings) (*request, error) {
	key, body, err := chooseKey(e, s, body)
	if err != nil {
		return nil, err
	}
	return &request{endpoint: e, url: u, template: &blankRequest, body: body, key: key, policy: s.policy.over(defaultPolicy), started: time.Now()}, nil
}

var bodyEncoder = wire.NewEncoder(extensible.extraFields)

// extensible is the params types, whose Extra fields follow the declared ones.
type extensible interface {
	extraFields() (extra map[string]any, declared []string)
}

// A call is what a method of the client was given.
type call struct {
	id      string // or the whole path, for Do
	in      any
	opts    []CallOption
	consume func(*answer) error
}

func (c *Client) prepare(e endpoint, given call) (*request, error) {
	s := &callSettings{policy: c.policy}
	for _, opt := range given.opts {
		if opt != nil {
			if err := opt(s); err != nil {
				return nil, err
			}
		}
	}
	e, optionsErr := s.adjust(e)
	target, targetErr := e.targetOf(given.id)
	body, bodyErr := bodyEncoder.Encode(given.in, e.gives == resource || e.gives == newResource)
	if err := cmp.Or(optionsErr, targetErr, bodyErr); err != nil {
		return nil, err
	}
	r, err := newRequest(e, target.Under(c.baseURL), body, s)
	if err != nil {
		return nil, err
	}
	r.target, r.headers, r.userAgent, r.consume = target, s.headers, c.userAgent, given.consume
	if c.keyring.source == nil {
		r.apiKey = c.keyring.latest
	}
	return r, nil
}

func (e endpoint) targetOf(id string) (wire.Target, error) {
	if e.path == "" {
		return wire.ParseTarget(id)
	}
	return wire.NewTarget(e.path, id)
}

// adjust applies what the caller of Do says of its endpoint.
func (s *callSettings) adjust(e endpoint) (endpoint, error) {
	if e.path == "" && e.safety == storesAnswer {
		if e.probed = s.probes && !s.readOnly; s.readOnly && e.method == http.MethodPost {
			e.safety = onlyReads
		}
	}
	switch {
	case s.readOnly && e.safety != onlyReads:
		return e, errors.New("WithReadOnly is for a POST through Do, and this call writes")
	case s.probes && !e.probed:
		return e, errors.New("WithStallProbes is for a POST or PATCH through Do that stores its answer")
	}
	return e, nil
}

// mayStoreNothing reports the way to call an endpoint through Do that is not safe to repeat.
func (r *request) mayStoreNothing() bool {
	return r.path == "" && r.gives == callersJSON && r.keyed() && r.policy.MaxAttempts == 1
}

// timeLeft is what remains of MaxElapsed.
func (r *request) timeLeft() time.Duration { return r.policy.MaxElapsed - time.Since(r.started) }

// outgoing makes one copy to send, with headers and a body of its own.
func (r *request) outgoing(ctx context.Context) *http.Request {
	req := r.template.WithContext(ctx)
	req.Method, req.URL, req.Host = r.method, r.url, cmp.Or(req.Host, r.url.Host)
	body := r.body
	if r.safety == byRequestID {
		body = wire.AddRequestID(body, r.key.Key)
	}
	req.Header, req.ContentLength, req.Body, req.GetBody = r.header(), int64(len(body)), nil, nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return req
}

func (r *request) header() http.Header {
	if r.apiKey == nil {
		return r.headers.Clone()
	}
	v := [...]string{r.apiKey.authorization(), r.userAgent, jsonType, jsonType, r.key.Key} // one allocation for all
	// A key with no value is not sent, but still lets net/http resend on a dead
	// pooled connection without using up our attempts.
	keys := v[4:]
	if r.key.Key == "" {
		keys = nil
	}
	h := http.Header{"Authorization": v[0:1:1], "User-Agent": v[1:2:2], "Accept": v[2:3:3], headerKey: keys}
	if r.gives == eventStream {
		v[2] = eventStreamType
	}
	if r.body != nil {
		h["Content-Type"] = v[3:4:4]
	}
	if r.headers != nil {
		maps.Copy(h, r.headers.Clone())
	}
	return h
}
