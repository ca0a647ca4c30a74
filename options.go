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
	"strings"
	"unicode"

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
	return func(s *settings) { s.userAgent = trimSetting(s.userAgent + " " + trimSetting(product)) }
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

func settingsFromEnvironment() settings {
	return settings{
		userAgent: "sursa-go",
		apiKey:    os.Getenv("SURSA_API_KEY"),
		baseURL:   cmp.Or(os.Getenv("SURSA_BASE_URL"), "https://api.sursa.com"),
	}
}

func (s *settings) applyTo(c *Client) (err error) {
	c.userAgent, c.keyring = s.userAgent, &keyring{source: s.apiKeySource}
	if s.apiKeySource == nil {
		_, err = c.keyring.accept(s.apiKey)
	}
	if err = cmp.Or(err, wire.CheckHeader("User-Agent", s.userAgent)); err != nil {
		return err
	}
	if c.baseURL, err = wire.ParseBaseURL(trimSetting(s.baseURL), s.insecureHTTP); err != nil {
		return fmt.Errorf("invalid base URL: %w", err)
	}
	if s.ledger != nil {
		if v := reflect.ValueOf(*s.ledger); !v.IsValid() || (v.Kind() == reflect.Pointer && v.IsNil()) {
			return errors.New("WithLedger was given nil; going on without a ledger could make duplicates")
		}
		c.memory = c.memoryOf(*s.ledger)
	}

	hc := s.httpClient
	if hc == nil {
		hc = &http.Client{Transport: NewBaseTransport()}
	}
	c.loop = &loop{base: hc.Transport, observers: s.observers}
	var transportPolicy RetryPolicy
	switch t := hc.Transport.(type) {
	case nil:
		c.loop.base = defaultTransport{}
	case *Transport:
		c.loop.base, c.loop.observers, transportPolicy = t.base(), append(c.loop.observers, t.Observer), t.Policy
	}
	for _, p := range append([]RetryPolicy{transportPolicy, {AttemptTimeout: max(hc.Timeout, 0)}}, s.policies...) {
		if err := p.check(); err != nil {
			return err
		}
		c.policy = p.over(c.policy)
	}
	return nil
}

// trimSetting removes what files and terminals leave around a value.
func trimSetting(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}
