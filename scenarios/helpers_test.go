package scenarios_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

var (
	refunds     = sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "Refunds are processed within 14 days."}
	hookParams  = sursa.WebhookParams{URL: "https://example.com/hook", Events: []string{"card.created"}}
	anyRequest  = sursatest.Match{}
	oneAttempt  = sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 1})
	noProbes    = sursa.WithRetryPolicy(sursa.RetryPolicy{DisableProbes: true})
	noContent   = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	errBrokenUp = errors.New("the connection broke")
)

// inMemory runs test on the fake clock, against a simulator.
func inMemory(t *testing.T, test func(*testing.T, *sursatest.Server), opts ...sursatest.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, sursatest.New(t, opts...)) })
}

func onBothProtocols(t *testing.T, test func(*testing.T, *sursatest.Server)) {
	t.Helper()
	t.Run("HTTP1", func(t *testing.T) { inMemory(t, test) })
	t.Run("HTTP2", func(t *testing.T) { inMemory(t, test, sursatest.WithHTTP2()) })
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func withBase(base http.RoundTripper) sursa.Option {
	return sursa.WithHTTPClient(&http.Client{Transport: base})
}

// stubClient is for answers that the simulator would never give.
func stubClient(t *testing.T, base roundTripFunc, opts ...sursa.Option) *sursa.Client {
	t.Helper()
	return newClient(t, "http://127.0.0.1:0", append(opts, withBase(base))...)
}

func newClient(t *testing.T, baseURL string, opts ...sursa.Option) *sursa.Client {
	t.Helper()
	client, err := sursa.NewClient(append([]sursa.Option{sursa.WithAPIKey(sursatest.APIKey), sursa.WithBaseURL(baseURL)}, opts...)...)
	expect.NoError(t, err)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// answering always gives one answer; headers is names and values in turn.
func answering(status int, body string, headers ...string) roundTripFunc {
	return func(*http.Request) (*http.Response, error) {
		header := http.Header{}
		for i := 0; i < len(headers); i += 2 {
			header.Set(headers[i], headers[i+1])
		}
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

// inTurn uses each step once, and the last one from then on.
func inTurn(steps ...roundTripFunc) roundTripFunc {
	var mu sync.Mutex
	return func(r *http.Request) (*http.Response, error) {
		mu.Lock()
		step := steps[0]
		if len(steps) > 1 {
			steps = steps[1:]
		}
		mu.Unlock()
		return step(r)
	}
}

func asError(t *testing.T, err error) *sursa.Error {
	t.Helper()
	e, ok := errors.AsType[*sursa.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *sursa.Error", err)
	}
	return e
}

const (
	done    = "done"
	notDone = "not_done"
	unknown = "unknown"
)

func result(err error) string { return sursa.Outcome{Err: err}.Result() }

// wantOneRequestRepeated checks that all requests had the same key and bytes.
func wantOneRequestRepeated(t *testing.T, requests []sursatest.Request, times int) {
	t.Helper()
	expect.Equal(t, "requests", len(requests), times)
	for _, r := range requests {
		expect.Equal(t, "key", r.IdempotencyKey, requests[0].IdempotencyKey)
		expect.Equal(t, "body", string(r.Body), string(requests[0].Body))
	}
}

func either[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}
