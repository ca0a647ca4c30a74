package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"unicode"
)

// An Option configures a [Client].
type Option func(*settings)

type settings struct {
	apiKey, baseURL string
	insecureHTTP    bool
	httpClient      *http.Client
	policy          RetryPolicy
	observers       []Observer
}

// WithAPIKey sets the API key. An empty one is an error: falling back on the
// environment could write to the wrong account.
func WithAPIKey(key string) Option { return func(s *settings) { s.apiKey = key } }

// WithBaseURL sets where Sursa is. It may have a path prefix, and a trailing
// "/" or "/v1".
func WithBaseURL(baseURL string) Option { return func(s *settings) { s.baseURL = baseURL } }

// WithInsecureHTTP allows an http:// base URL that is not on loopback. The API
// key then crosses the network in the clear.
func WithInsecureHTTP() Option { return func(s *settings) { s.insecureHTTP = true } }

// WithHTTPClient makes attempts through hc's Transport, and takes its Timeout
// as the AttemptTimeout. Its Jar and CheckRedirect are not used. A [*Transport]
// in it gives its base, policy and observer, and does not retry a second time.
func WithHTTPClient(hc *http.Client) Option { return func(s *settings) { s.httpClient = hc } }

// WithRetryPolicy sets the policy of all calls. Its non-zero fields win over
// what [WithHTTPClient] brings.
func WithRetryPolicy(p RetryPolicy) Option { return func(s *settings) { s.policy = p } }

// WithObserver adds an observer. A client may have several.
func WithObserver(o Observer) Option {
	return func(s *settings) { s.observers = append(s.observers, o) }
}

// WithLogger logs failed calls at Warn, retries and probes at Info, and the
// rest at Debug. No secret, path, query or body is logged.
func WithLogger(logger *slog.Logger) Option {
	if logger == nil {
		return WithObserver(Observer{})
	}
	return WithObserver(logTo(logger))
}

func settingsFromEnvironment() settings {
	return settings{
		apiKey:  os.Getenv("SURSA_API_KEY"),
		baseURL: cmp.Or(os.Getenv("SURSA_BASE_URL"), "https://api.sursa.com"),
	}
}

func (s *settings) applyTo(c *Client) error {
	apiKey, err := parseAPIKey(s.apiKey)
	if err != nil {
		return err
	}
	authorization := "Bearer " + apiKey
	c.authorization, c.credential = func() string { return authorization }, fingerprint(apiKey)
	if c.baseURL, err = parseBaseURL(s.baseURL, s.insecureHTTP); err != nil {
		return fmt.Errorf("invalid base URL: %w", err)
	}

	hc := cmp.Or(s.httpClient, &http.Client{})
	c.base, c.observers = hc.Transport, s.observers
	var transportPolicy RetryPolicy
	if t, ok := c.base.(*Transport); ok {
		c.base, transportPolicy, c.observers = t.Base, t.Policy, append(c.observers, t.Observer)
	}
	if c.base == nil {
		c.base = NewBaseTransport()
	}
	c.policy = defaultPolicy
	for _, p := range []RetryPolicy{transportPolicy, {AttemptTimeout: max(hc.Timeout, 0)}, s.policy} {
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

func parseAPIKey(key string) (string, error) {
	switch key = trimSetting(key); {
	case key == "":
		return "", errors.New("no API key: set SURSA_API_KEY or give WithAPIKey one that is not empty")
	case strings.HasPrefix(strings.ToLower(key), "bearer "):
		return "", errors.New(`invalid API key: leave out "Bearer ", which the client adds`)
	case strings.Trim(key, `"'`) != key:
		return "", errors.New("invalid API key: leave out the quotes around it")
	case strings.ContainsFunc(key, needsEscaping):
		return "", errors.New("invalid API key: it holds a space, a line break or a character outside ASCII")
	}
	return key, nil
}

// parseBaseURL never quotes the URL, which may hold a password.
func parseBaseURL(raw string, insecureHTTP bool) (url.URL, error) {
	u, err := url.Parse(trimSetting(raw))
	switch {
	case err != nil, u.Scheme != "https" && u.Scheme != "http", u.Hostname() == "":
		return url.URL{}, errors.New("it needs a scheme and a host, without quotes, as in https://api.sursa.com")
	case u.User != nil:
		return url.URL{}, errors.New("it cannot hold a user name or password; use WithAPIKey")
	case u.RawQuery != "" || u.Fragment != "":
		return url.URL{}, errors.New("it cannot have a query or a fragment")
	case u.Scheme == "http" && !insecureHTTP && !isLoopback(u.Hostname()):
		return url.URL{}, errors.New("http:// would send the API key in the clear, so it is for loopback only; use https:// or WithInsecureHTTP")
	}
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/v1")
	plain, err := url.PathUnescape(prefix)
	return url.URL{Scheme: u.Scheme, Host: u.Host, Path: plain, RawPath: prefix}, err
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
