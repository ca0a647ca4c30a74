package sursatest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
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
	requests    []Request
	transports  []*http.Transport
	stats       Stats
	keys        map[scopedKey]*keyEntry
	executions  map[string]int
	cards       table[Card]
	externalIDs map[string]string // to card ids
	webhooks    table[Webhook]
	documents   map[string]string
	chats       map[scopedKey]func() []byte
}

type config struct {
	address      string
	http2        bool
	apiKeys      map[string]bool
	noRequestLog bool
	chat         func(body []byte) []ChatEvent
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

// WithAPIKeys accepts further API keys. All see the same cards and webhooks,
// and each has idempotency keys of its own.
func WithAPIKeys(keys ...string) Option {
	return func(c *config) {
		for _, key := range keys {
			c.apiKeys[key] = true
		}
	}
}

// WithoutRequestLog leaves [Server.Requests] empty, to save memory in long runs.
func WithoutRequestLog() Option { return func(c *config) { c.noRequestLog = true } }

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
		config:      config{apiKeys: map[string]bool{APIKey: true}, chat: defaultChat},
		routes:      http.NewServeMux(),
		closed:      make(chan struct{}),
		keys:        map[scopedKey]*keyEntry{},
		executions:  map[string]int{},
		externalIDs: map[string]string{},
		documents:   map[string]string{},
		chats:       map[scopedKey]func() []byte{},
	}
	for _, opt := range opts {
		opt(&s.config)
	}
	var err error
	if s.listener, err = listen(s.config.address); err != nil {
		return nil, fmt.Errorf("sursatest: %w", err)
	}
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
