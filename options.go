package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"slices"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/internal/send"
	"github.com/sursa-go/sursa/internal/wire"
)

// An Option configures a [Client].
type Option func(*settings)

type settings struct {
	apiKey, baseURL string
	apiKeySource    func(context.Context) (string, error)
	userAgent       string
	ledger          *Ledger // set if WithLedger was given
	insecureHTTP    bool
	httpClient      *http.Client
	policies        []RetryPolicy
	observers       []Observer
}

// WithAPIKey sets the API key. An empty one is an error: falling back on the
// environment could write to the wrong account.
func WithAPIKey(key string) Option {
	return func(s *settings) { s.apiKey, s.apiKeySource = key, nil }
}

// WithAPIKeySource reads the API key at the start of each call, so that it can be
// replaced while the program runs. source must be safe for concurrent use, should
// be quick, and must give keys of one organisation only.
//
// All attempts of a call use one API key. After a 401 the source is read again,
// and a new key is tried if that cannot make a duplicate.
func WithAPIKeySource(source func(ctx context.Context) (string, error)) Option {
	return func(s *settings) { s.apiKey, s.apiKeySource = "", source }
}

// WithLedger gives the client a durable memory of every POST and PATCH that has a
// key or a ticket of the caller's, so that such a write happens once for good.
func WithLedger(l Ledger) Option { return func(s *settings) { s.ledger = &l } }

// WithUserAgent adds a name such as "my-app/1.2" after the client's own.
func WithUserAgent(product string) Option {
	return func(s *settings) { s.userAgent = wire.TrimSetting(s.userAgent + " " + wire.TrimSetting(product)) }
}

// WithBaseURL sets where Sursa is. It may have a path prefix, and a trailing
// "/" or "/v1".
func WithBaseURL(baseURL string) Option { return func(s *settings) { s.baseURL = baseURL } }

// WithInsecureHTTP allows an http:// base URL that is not on loopback. The API
// key then crosses the network in the clear.
func WithInsecureHTTP() Option { return func(s *settings) { s.insecureHTTP = true } }

// WithHTTPClient makes attempts through hc's Transport, or http.DefaultTransport
// if it has none, and takes its Timeout as the AttemptTimeout. Its Jar and
// CheckRedirect are not used. A [*Transport] in it, wrapped or not, does not retry
// a second time; if it is not wrapped, it gives its policy and observer.
func WithHTTPClient(hc *http.Client) Option { return func(s *settings) { s.httpClient = hc } }

// WithRetryPolicy sets the policy of all calls. Its non-zero fields win over
// those of earlier options and over what [WithHTTPClient] brings.
func WithRetryPolicy(p RetryPolicy) Option {
	return func(s *settings) { s.policies = append(s.policies, p) }
}

// WithObserver adds an observer. A client may have several.
func WithObserver(o Observer) Option {
	return func(s *settings) { s.observers = append(s.observers, o) }
}

// WithLogger logs failed calls at Warn, retries, probes and waits at Info, and the
// rest at Debug. No secret, path, query or body is logged.
func WithLogger(logger *slog.Logger) Option {
	if logger == nil {
		return WithObserver(Observer{})
	}
	return WithObserver(logTo(logger))
}

// configure returns a client with its settings checked, and no steps yet.
func configure(opts []Option) (*Client, error) {
	s := settings{
		userAgent: "sursa-go",
		apiKey:    os.Getenv("SURSA_API_KEY"),
		baseURL:   cmp.Or(os.Getenv("SURSA_BASE_URL"), wire.DefaultBaseURL),
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	apiKeys, err := s.apiKeys()
	if err = cmp.Or(err, wire.CheckHeader("User-Agent", s.userAgent)); err != nil {
		return nil, err
	}
	baseURL, err := wire.ParseBaseURL(wire.TrimSetting(s.baseURL), s.insecureHTTP)
	if err != nil {
		return nil, fmt.Errorf("invalid base URL: %w", err)
	}
	c := &Client{baseURL: baseURL, userAgent: s.userAgent, apiKeys: apiKeys}
	if s.ledger != nil {
		if v := reflect.ValueOf(*s.ledger); !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil()) {
			return nil, errors.New("WithLedger was given nil; going on without a ledger could make duplicates")
		}
		c.account = once.NewAccount(once.StoreOf(*s.ledger), apiKeys, wire.HostOf(baseURL))
	}

	hc := s.httpClient
	if hc == nil {
		hc = &http.Client{Transport: NewBaseTransport()}
	}
	c.base, c.observers = hc.Transport, s.observers
	var transportPolicy RetryPolicy
	switch t := hc.Transport.(type) {
	case nil:
		c.base = send.DefaultTransport{}
	case *Transport:
		c.base = t.base()
		c.observers = append(c.observers, t.Observer)
		transportPolicy = t.Policy
	}
	for _, p := range append([]RetryPolicy{transportPolicy, {AttemptTimeout: max(hc.Timeout, 0)}}, s.policies...) {
		if err := call.Policy(p).Check(); err != nil {
			return nil, err
		}
		c.policy = call.Policy(p).Over(c.policy)
	}
	return c, nil
}

func (s *settings) apiKeys() (*keys.Ring, error) {
	source := s.apiKeySource
	if source == nil {
		return keys.Fixed(wire.TrimSetting(s.apiKey))
	}
	return keys.FromSource(func(ctx context.Context) (string, error) {
		text, err := source(ctx)
		if call.IsOfAnotherCall(err) {
			err = errors.New(err.Error())
		}
		return wire.TrimSetting(text), err
	}), nil
}

// A CallOption configures one call. [NewClient] does not take one, since a key
// shared by all calls would turn every write after the first into a mismatch.
type CallOption func(*callSettings) error

type callSettings struct {
	key              call.GivenKey
	policy           call.Policy
	headers          http.Header
	externalID       string
	readOnly, probes bool
}

// WithCallPolicy overrides the client's policy, and earlier options, with p's non-zero fields.
func WithCallPolicy(p RetryPolicy) CallOption {
	return func(s *callSettings) error {
		s.policy = call.Policy(p).Over(s.policy)
		return call.Policy(p).Check()
	}
}

// WithHeader adds a header to each attempt. It refuses those that the client
// sets itself, or that say how the request is to be carried.
func WithHeader(name, value string) CallOption {
	return func(s *callSettings) error {
		if err := wire.CheckHeader(name, value); err != nil {
			return err
		}
		if slices.Contains(ownedHeaders, http.CanonicalHeaderKey(name)) {
			return fmt.Errorf("the header %q is the client's to set", name)
		}
		if s.headers == nil {
			s.headers = http.Header{}
		}
		s.headers.Add(name, value)
		return nil
	}
}

var ownedHeaders = []string{
	"Authorization", send.KeyHeader, "X-Idempotency-Key", "User-Agent", "Accept", "Accept-Encoding", "Content-Type", "Content-Length", "Content-Encoding",
	"Host", "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Te", "Trailer", "Upgrade", "Expect",
}

// WithReadOnly tells [Client.Do] that a POST only reads, as search and
// financial reports do. It runs again on a retry and its outcome is never unknown.
func WithReadOnly() CallOption {
	return func(s *callSettings) error {
		s.readOnly = true
		return nil
	}
}

// WithExternalID tells [Client.Do] that a POST replaces whatever has this id at its
// path, as with a custom source's documents. The call is then like a PUT: safe to
// repeat on any day, outside the ledger, and kept behind an earlier version that may
// still arrive. It does not put the id in the body, and the call needs no key of yours.
func WithExternalID(id string) CallOption {
	return func(s *callSettings) error {
		if id == "" {
			return errors.New("the external id is empty")
		}
		s.externalID = id
		return nil
	}
}

// WithStallProbes tells [Client.Do] that a POST or PATCH endpoint stores its
// answers under their keys. If an attempt is unusually slow, the client then
// sends the request again while the first stays open, which brings the stored
// answer if the first one vanished. Creating cards and webhooks does this already.
func WithStallProbes() CallOption {
	return func(s *callSettings) error {
		s.probes = true
		return nil
	}
}
