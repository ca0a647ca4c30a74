package sursa

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// A Client calls the Sursa API. It is safe for concurrent use. Make one and
// share it: it holds the connection pool and what it has learnt of Sursa's speed.
type Client struct {
	Cards    *CardsService
	Webhooks *WebhooksService
	Catalog  *CatalogService
	Chat     *ChatService

	baseURL       url.URL
	authorization func() string // a func, so that no way of printing a Client shows it
	credential    string
	base          http.RoundTripper
	policy        RetryPolicy
	observers     []Observer
	prober        *prober
}

// Response describes the answer to a call.
type Response struct {
	StatusCode int
	// Attempts counts the call's requests, stall probes included.
	Attempts       int
	RequestID      string
	IdempotencyKey string
	// Replayed is set if Sursa repeated a stored answer. The work may have been
	// done by an earlier attempt of this same call.
	Replayed bool
	// Header and Body never marshal, since they can hold secrets.
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// NewClient returns a client. Without [WithAPIKey] and [WithBaseURL] it reads
// SURSA_API_KEY and SURSA_BASE_URL; the default URL is https://api.sursa.com.
func NewClient(opts ...Option) (*Client, error) {
	s := settingsFromEnvironment()
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	c := &Client{prober: newProber()}
	if err := s.applyTo(c); err != nil {
		return nil, fmt.Errorf("sursa: %w", err)
	}
	c.Cards, c.Webhooks, c.Catalog, c.Chat = &CardsService{c}, &WebhooksService{c}, &CatalogService{c}, &ChatService{c}
	return c, nil
}

// String shows the host and nothing else.
func (c Client) String() string { return "sursa.Client for " + c.baseURL.Host }

// GoString is String, so that %#v shows no more.
func (c Client) GoString() string { return c.String() }

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() {
	(&Transport{Base: c.base}).CloseIdleConnections()
}

// Do calls any endpoint. path is escaped, starts with "/" and may have a
// query. in is sent as JSON and the answer is decoded into out, both as
// encoding/json would; either may be nil.
//
// A POST or PATCH gets a key and is retried under it. It is inferred that
// every such endpoint stores its answer or is safe to repeat; for one that is
// neither, set MaxAttempts to 1 with [WithCallPolicy]. See also [WithReadOnly].
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) (*Response, error) {
	return c.do(ctx, call{name: "do", method: strings.ToUpper(method), target: parseTarget(path), in: in, custom: true}, out, opts)
}

func (c *Client) do(ctx context.Context, call call, out any, opts []CallOption) (*Response, error) {
	var err error
	if call.accept, err = decodeCallers(out); err != nil {
		return nil, call.refuse(err)
	}
	resp, err := c.send(ctx, call, opts)
	if err != nil {
		return nil, err
	}
	return &resp, nil
}

// A call is what a method asks the client to send.
type call struct {
	name, method string
	target       target
	in           any
	accept       func(*operation, *answer) error

	custom       bool // through Do, so the caller may say what the endpoint does
	readOnly     bool
	storesAnswer bool // a second copy in flight is harmless
	goneIsDone   bool
}

func (call *call) refuse(err error) error {
	return fmt.Errorf("sursa: %s: nothing was sent: %w", call.name, err)
}

func (c *Client) send(ctx context.Context, call call, opts []CallOption) (Response, error) {
	s, err := newCallSettings(&call, opts)
	if err != nil {
		return Response{}, call.refuse(err)
	}
	body, err := encodeBody(call.in)
	if err != nil {
		return Response{}, call.refuse(err)
	}
	op := c.newOperation(&call, s)
	if body != nil {
		op.setJSONBody(body)
	}
	if failure := op.run(ctx); failure != nil {
		return Response{}, failure
	}
	return op.response(), nil
}

// newOperation fixes the key that every attempt will carry.
func (c *Client) newOperation(call *call, s *callSettings) *operation {
	op := &operation{
		name:       call.name,
		kind:       kindOf(call.method),
		ticket:     c.NewTicket(s.ticket.Key),
		credential: c.credential,
		base:       c.base,
		policy:     s.policy.over(c.policy),
		observers:  c.observers,
		goneIsDone: call.goneIsDone,
		accept:     call.accept,
	}
	op.ticket.Credential = cmp.Or(s.ticket.Credential, c.credential)
	if !s.ticket.FirstAttemptAt.IsZero() {
		op.ticket.FirstAttemptAt = s.ticket.FirstAttemptAt
	}
	if op.kind == keyedWrite && op.ticket.Key == "" {
		op.ticket.Key = NewKey()
	}
	if call.readOnly {
		op.kind = read
	}
	if (op.kind != read && s.hasTicket) || (op.kind == keyedWrite && s.ticket.Key != "") {
		op.doubt = inheritedDoubt
	}
	if call.storesAnswer && !op.policy.DisableProbes && op.policy.MaxAttempts > 1 {
		op.prober = c.prober
	}

	header := http.Header{
		"Authorization": {c.authorization()},
		"Accept":        {"application/json"},
		"User-Agent":    {"sursa-go"},
		// With no value this is not sent, but still lets net/http resend on a
		// dead pooled connection without using up our attempts.
		headerKey: nil,
	}
	if op.ticket.Key != "" {
		header[headerKey] = []string{op.ticket.Key}
	}
	op.request = &http.Request{
		Method: call.method, URL: call.target.under(c.baseURL), Host: c.baseURL.Host, Header: header,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	return op
}

func (op *operation) setJSONBody(body []byte) {
	op.request.Header["Content-Type"] = []string{"application/json"}
	setBody(op.request, body)
}

func (op *operation) response() Response {
	r := Response{Attempts: op.attempts, IdempotencyKey: op.ticket.Key}
	if a := op.last; a != nil {
		r.StatusCode, r.RequestID, r.Replayed = a.status(), a.requestID(), a.replayed()
		r.Header, r.Body = a.response.Header, a.body
	}
	return r
}
