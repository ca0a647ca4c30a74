package sursa

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// A Client calls the Sursa API. It is safe for concurrent use. Make one and
// share it: it holds the connection pool, what it has learnt of Sursa's speed,
// and which writes may still be on their way.
type Client struct {
	Cards    *CardsService
	Webhooks *WebhooksService
	Catalog  *CatalogService
	Chat     *ChatService

	baseURL   url.URL
	userAgent string
	keyring   *keyring
	policy    RetryPolicy
	memory    *memory // nil without a ledger
	fence     *fence
	loop      *loop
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
	// Recalled is set if the ledger answered and nothing was sent. There is then
	// no status, header or body.
	Recalled bool `json:",omitzero"`
	// LateUntil is set if Sursa never answered one of the attempts at this PUT or
	// DELETE, or the outcome of this PATCH is unknown. That attempt may arrive
	// until then. This client makes other writes to the card or webhook wait
	// meanwhile, but another process would not know to.
	LateUntil time.Time `json:",omitzero"`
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
	c := &Client{fence: &fence{}}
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

// RetryPolicy returns the policy of c's calls, with the default times filled in.
func (c *Client) RetryPolicy() RetryPolicy { return c.policy.over(defaultPolicy) }

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() {
	(&http.Client{Transport: c.loop.base}).CloseIdleConnections()
}

// Do calls any endpoint. path is escaped, starts with "/" and may have a
// query. in is sent as JSON and the answer is decoded into out, both as
// encoding/json would; either may be nil. A web page in place of an answer is an error.
//
// A POST or PATCH gets a key and is retried under it. It is inferred that
// every such endpoint stores its answer or is safe to repeat; for one that is
// neither, set MaxAttempts to 1 with [WithCallPolicy]. See also [WithReadOnly].
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) (*Response, error) {
	method = strings.ToUpper(method)
	e := endpoint{name: "do", method: method, safety: safetyOf(method), gives: callersJSON}
	if !slices.Contains([]string{"GET", "HEAD", "OPTIONS", "POST", "PATCH", "PUT", "DELETE"}, method) {
		return nil, e.refuse(fmt.Errorf("the method %.20q is not GET, HEAD, OPTIONS, POST, PATCH, PUT or DELETE", method))
	}
	return c.invokeInto(ctx, e, call{id: path, in: in, opts: opts}, out)
}

// invokeInto decodes the answer into a type of the caller's.
func (c *Client) invokeInto(ctx context.Context, e endpoint, given call, out any) (*Response, error) {
	if out != nil {
		if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
			return nil, e.refuse(fmt.Errorf("out must be nil or a pointer to decode into, and is a %T that is not", out))
		}
		given.consume = func(a *answer) error { return unusable(wire.Decode(a.body, out)) }
	}
	res, err := c.invoke(ctx, e, given)
	if err != nil {
		return nil, err
	}
	return new(res.response()), nil
}

// invoke is the way of every call: request.go, apikey.go, ledger.go, fence.go,
// retry.go and attempt.go, with outcome.go to say what each answer means.
func (c *Client) invoke(ctx context.Context, e endpoint, given call) (result, error) {
	r, err := c.prepare(e, given)
	if err != nil {
		return result{}, e.refuse(err)
	}
	ctx = c.loop.observers.start(ctx, r)
	return c.loop.observers.finish(ctx, c.authorized(ctx, r))
}
