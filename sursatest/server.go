package sursatest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
)

// APIKey is the API key that every simulator accepts.
const APIKey = "sursatest-api-key"

// A Server is a running simulator. It is safe for concurrent use.
type Server struct {
	// URL is its base URL. In memory, only [Server.Transport] reaches it.
	URL string

	config   config
	listener *listener
	http     *httptest.Server
	routes   *http.ServeMux
	closed   chan struct{}
	close    func()
	working  sync.WaitGroup

	mu          sync.Mutex
	clockOffset time.Duration
	latency     time.Duration
	limit       rateLimit
	rules       []*rule
	revoked     map[string]bool
	requests    []*Request
	transports  []*http.Transport
	stats       Stats
	keys        map[scopedKey]*keyEntry
	executions  map[string]int
	cards       table[Card]
	externalIDs map[owned]string // to card ids
	webhooks    table[Webhook]
	documents   map[owned]string
	chats       map[scopedKey]func() []byte
}

type config struct {
	address       string
	http2         bool
	apiKeys       map[string]organisation
	organisations organisation // how many
	requestsKept  int
	chat          func(body []byte) []ChatEvent
}

// An organisation has cards and webhooks of its own. They count from 1.
type organisation int

const everyOrganisation organisation = -1

// owned is a name within one organisation.
type owned struct {
	owner organisation
	name  string
}

// An Option configures a simulator.
type Option func(*config)

// OnLoopback listens on a free port of 127.0.0.1 instead of in memory.
func OnLoopback() Option { return OnAddress("127.0.0.1:0") }

// OnAddress listens on a TCP address instead of in memory.
func OnAddress(address string) Option { return func(c *config) { c.address = address } }

// WithHTTP2 serves HTTP/2 over TLS, with a certificate that [Server.Transport]
// trusts, instead of plain HTTP/1.1.
func WithHTTP2() Option { return func(c *config) { c.http2 = true } }

// WithAPIKeys accepts further API keys. They see the same cards and webhooks as
// [APIKey], and each has idempotency keys of its own.
func WithAPIKeys(keys ...string) Option {
	return func(c *config) {
		for _, key := range keys {
			c.apiKeys[key] = 1
		}
	}
}

// WithOrganisation accepts the API keys of another organisation, which has cards
// and webhooks of its own, as a sandbox or another tenant would.
func WithOrganisation(apiKeys ...string) Option {
	return func(c *config) {
		c.organisations++
		for _, key := range apiKeys {
			c.apiKeys[key] = c.organisations
		}
	}
}

// WithoutRequestLog leaves [Server.Requests] empty, to save memory in long runs.
func WithoutRequestLog() Option { return WithRequestLog(0) }

// WithRequestLog keeps only the latest n requests in [Server.Requests].
func WithRequestLog(n int) Option { return func(c *config) { c.requestsKept = n } }

// New starts a simulator that is closed when the test ends.
func New(tb testing.TB, opts ...Option) *Server {
	tb.Helper()
	s, err := Start(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Start starts a simulator outside a test. The caller closes it.
func Start(opts ...Option) (*Server, error) {
	s := &Server{
		config:  config{apiKeys: map[string]organisation{APIKey: 1}, organisations: 1, requestsKept: math.MaxInt, chat: defaultChat},
		routes:  http.NewServeMux(),
		closed:  make(chan struct{}),
		revoked: map[string]bool{},
	}
	for _, opt := range opts {
		opt(&s.config)
	}
	var err error
	if s.listener, err = listen(s.config.address); err != nil {
		return nil, fmt.Errorf("sursatest: %w", err)
	}
	s.Reset()
	s.mountResources()
	s.mountStandIns()
	s.close = sync.OnceFunc(s.shutDown)

	s.http = &httptest.Server{
		Listener:    s.listener,
		EnableHTTP2: s.config.http2,
		Config: &http.Server{
			Handler:     http.HandlerFunc(s.serve),
			ConnContext: withConnection,
			ErrorLog:    log.New(io.Discard, "", 0), // broken connections are the point
		},
	}
	if s.config.http2 {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	s.URL = s.http.URL
	return s, nil
}

// Close drops all connections and ends the work in flight. What the simulator
// holds can still be read.
func (s *Server) Close() { s.close() }

func (s *Server) shutDown() {
	s.mu.Lock()
	close(s.closed)
	transports := s.transports
	s.mu.Unlock()
	_ = s.http.Config.Close() // its only error is the listener's
	s.working.Wait()
	for _, t := range transports {
		t.CloseIdleConnections()
	}
}

// Transport returns a new [sursa.NewBaseTransport] that reaches this simulator
// and nothing else, whatever a request's URL says.
func (s *Server) Transport() *http.Transport {
	t := sursa.NewBaseTransport()
	t.Proxy = nil
	t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return s.listener.dial(ctx) }
	if s.config.http2 {
		t.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		t.TLSClientConfig.RootCAs.AddCert(s.http.Certificate())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transports = append(s.transports, t)
	return t
}

// ClientOptions returns the options that point a client at this simulator.
func (s *Server) ClientOptions() []sursa.Option {
	return []sursa.Option{
		sursa.WithAPIKey(APIKey),
		sursa.WithBaseURL(s.URL),
		sursa.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}
}

// Client returns a new client of this simulator, with opts applied last.
func (s *Server) Client(tb testing.TB, opts ...sursa.Option) *sursa.Client {
	tb.Helper()
	client, err := sursa.NewClient(append(s.ClientOptions(), opts...)...)
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// Reset forgets all cards, webhooks, keys, requests and counts, and the faults
// that [Server.Script] has left. Other faults and settings stay.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys, s.executions, s.chats = map[scopedKey]*keyEntry{}, map[string]int{}, map[scopedKey]func() []byte{}
	s.cards, s.webhooks, s.externalIDs, s.documents = table[Card]{}, table[Webhook]{}, map[owned]string{}, map[owned]string{}
	s.requests, s.stats, s.clockOffset = nil, Stats{}, 0
	s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool { return r.scripted })
	s.listener.accepted.Store(0)
}

// Revoke makes an API key get 401 from now on.
func (s *Server) Revoke(apiKey string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked[apiKey] = true
}

// Advance moves the clock by which idempotency keys expire. It does not move
// the client's; under testing/synctest, time.Sleep moves both.
func (s *Server) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clockOffset += d
}

// pause waits for d, or until the simulator closes.
func (s *Server) pause(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-s.closed:
		}
	}
}
