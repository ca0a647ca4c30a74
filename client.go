package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/internal/order"
	"github.com/sursa-go/sursa/internal/send"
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

	door
	baseURL   url.URL
	userAgent string
	policy    call.Policy
	apiKeys   *keys.Ring
	account   *once.Account // nil without a ledger
	base      http.RoundTripper
	observers observers
	send      call.Step
}

type door = inner.Door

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
	// LateUntil is set if Sursa never answered one of the attempts at this PUT,
	// DELETE or document, or the outcome of this PATCH is unknown. That attempt may
	// arrive until then. This client makes other writes to the same thing wait
	// meanwhile, but another process would not know to.
	LateUntil time.Time `json:",omitzero"`
	// Header and Body never marshal, since they can hold secrets.
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// NewClient returns a client. Without [WithAPIKey] and [WithBaseURL] it reads
// SURSA_API_KEY and SURSA_BASE_URL; the default URL is https://api.sursa.com.
func NewClient(opts ...Option) (*Client, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, fmt.Errorf("sursa: %w", err)
	}

	// The way of every call. Each step takes the next one.
	attempts := &send.Loop{Base: c.base, OnAttempt: c.observers.attempted, Crowd: new(send.Crowd)}
	inOrder := &order.Keeper{GetCard: getCard, BaseURL: c.baseURL, OnWait: c.observers.waiting}
	c.send = once.UnderAPIKey(c.apiKeys, // read the API key, and again after a 401
		once.InLedger(c.account, // skip what is done, and record what is sent
			inOrder.Keep( // stay behind a write that may still arrive
				attempts.Run))) // send, wait and retry

	c.door = inner.DoorTo(&inner.Parts{
		Ring: c.apiKeys, Host: wire.HostOf(c.baseURL), AttemptTimeout: c.policy.Over(call.DefaultPolicy).AttemptTimeout,
		Encode: bodyEncoder.Encode, OnWait: c.observers.waiting,
		BaseURL: c.baseURL, Base: c.base, UserAgent: c.userAgent,
	})
	c.Cards = &CardsService{c}
	c.Webhooks = &WebhooksService{c}
	c.Catalog = &CatalogService{c}
	c.Chat = &ChatService{c}
	return c, nil
}

// String shows the host and nothing else.
func (c Client) String() string { return "sursa.Client for " + c.baseURL.Host }

// GoString is String, so that %#v shows no more.
func (c Client) GoString() string { return c.String() }

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() {
	(&http.Client{Transport: c.base}).CloseIdleConnections()
}

// Do calls any endpoint. path is escaped, starts with "/" and may have a
// query. in is sent as JSON and the answer is decoded into out, both as
// encoding/json would; either may be nil. A web page in place of an answer is an error.
//
// A POST or PATCH gets a key and is retried under it. It is inferred that
// every such endpoint stores its answer or is safe to repeat; for one that is
// neither, set MaxAttempts to 1 with [WithCallPolicy]. See also [WithReadOnly]
// and [WithExternalID].
func (c *Client) Do(ctx context.Context, method, path string, in, out any, opts ...CallOption) (*Response, error) {
	method = strings.ToUpper(method)
	e := call.Endpoint{Name: "do", Method: method, Safety: call.SafetyOf(method), Gives: call.CallersJSON, ViaDo: true}
	if !slices.Contains([]string{"GET", "HEAD", "OPTIONS", "POST", "PATCH", "PUT", "DELETE"}, method) {
		return nil, e.Refuse(fmt.Errorf("the method %.20q is not GET, HEAD, OPTIONS, POST, PATCH, PUT or DELETE", method))
	}
	return c.invokeInto(ctx, e, input{path: path, body: in, opts: opts}, out)
}

// An input is what a method of the client was given.
type input struct {
	id      string
	path    string // for Do
	body    any
	opts    []CallOption
	consume func(*call.Answer) error
}

// invokeInto decodes the answer into a type of the caller's.
func (c *Client) invokeInto(ctx context.Context, e call.Endpoint, in input, out any) (*Response, error) {
	if out != nil {
		if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
			return nil, e.Refuse(fmt.Errorf("out must be nil or a pointer to decode into, and is a %T that is not", out))
		}
		in.consume = func(a *call.Answer) error { return call.Unusable(wire.Decode(a.Body, out)) }
	}
	res, err := c.invoke(ctx, e, in)
	if err != nil {
		return nil, err
	}
	return new(responseOf(&res)), nil
}

func (c *Client) invoke(ctx context.Context, e call.Endpoint, in input) (call.Result, error) {
	r, err := c.newRequest(e, in)
	if err != nil {
		return call.Result{}, e.Refuse(err)
	}
	r.Claim = call.ClaimIn(ctx)
	return c.observers.watch(ctx, r, c.send)
}

func (c *Client) newRequest(e call.Endpoint, in input) (*call.Request, error) {
	s := callSettings{policy: c.policy}
	for _, opt := range in.opts {
		if opt == nil {
			continue
		}
		if err := opt(&s); err != nil {
			return nil, err
		}
	}
	target, targetErr := wire.NewTarget(e.Path, in.id)
	if e.ViaDo {
		target, targetErr = wire.ParseTarget(in.path)
		e.Naming, in.id = cardNamedBy(target)
	}
	e, optionsErr := s.describe(e)
	if e.Naming == call.DocumentAtPath {
		in.id = s.externalID
	}
	body, bodyErr := bodyEncoder.Encode(in.body, e.Gives == call.Resource || e.Gives == call.NewResource)
	if err := cmp.Or(optionsErr, targetErr, bodyErr); err != nil {
		return nil, err
	}
	r, err := call.NewRequest(e, target.Under(c.baseURL), body, s.key, s.policy)
	if err != nil {
		return nil, err
	}
	r.Target, r.ID = target, in.id
	r.Headers, r.UserAgent = s.headers, c.userAgent
	r.Consume = in.consume
	return r, nil
}

// describe applies what the caller of Do says of its endpoint.
func (s *callSettings) describe(e call.Endpoint) (call.Endpoint, error) {
	if e.ViaDo && e.Method == http.MethodPost && s.readOnly {
		e.Safety = call.OnlyReads
	}
	if e.ViaDo && e.Method == http.MethodPost && s.externalID != "" {
		e.Safety, e.Naming = call.Replaces, call.DocumentAtPath
	}
	if e.ViaDo && e.Safety == call.StoresAnswer {
		e.Probed = s.probes
	}
	switch {
	case s.readOnly && e.Safety != call.OnlyReads:
		return e, errors.New("WithReadOnly is for a POST through Do, and this call writes")
	case s.externalID != "" && e.Naming != call.DocumentAtPath:
		return e, errors.New("WithExternalID is for a POST through Do")
	case s.probes && !e.Probed:
		return e, errors.New("WithStallProbes is for a POST or PATCH through Do that stores its answer")
	}
	return e, nil
}

var bodyEncoder = wire.NewEncoder(extensible.extraFields)

// extensible is the params types, whose Extra fields follow the declared ones.
type extensible interface {
	extraFields() (extra map[string]any, declared []string)
}

func responseOf(res *call.Result) Response {
	r := Response{Attempts: res.Attempts, IdempotencyKey: res.Request.Key.Key, Recalled: res.Reason == call.Recalled, LateUntil: res.LateUntil}
	if a := res.Last; a != nil {
		r.StatusCode, r.RequestID, r.Replayed = a.Status(), a.RequestID(), a.Replayed()
		r.Header, r.Body = a.Response.Header, a.Body
	}
	return r
}
