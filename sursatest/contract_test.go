package sursatest_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/internal/check"
	"github.com/sursa-go/sursa/sursatest"
)

// These tests speak plain HTTP, so that the client cannot hide a fault of the simulator.
// Each rule that `sursa check` can provoke is written once, in package check.

const cardJSON = `{"title": "Refund policy", "body_markdown": "Refunds are processed within 14 days."}`

type request struct{ method, path, key, apiKey, contentType, body string }

func createCard(key string) request {
	return request{"POST", "/v1/cards/text", key, sursatest.APIKey, "application/json", cardJSON}
}

type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (a answer) replayed() bool { return a.header.Get("Idempotency-Replayed") == "true" }

func send(t *testing.T, sim *sursatest.Server, r request) answer {
	req, err := http.NewRequestWithContext(t.Context(), r.method, sim.URL+r.path, strings.NewReader(r.body))
	if err != nil {
		return answer{err: err}
	}
	req.Header.Set("Authorization", "Bearer "+r.apiKey)
	req.Header.Set("Content-Type", r.contentType)
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	resp, err := sim.Transport().RoundTrip(req)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(body), err}
}

func want(t *testing.T, got answer, status int, inBody string) {
	t.Helper()
	if got.err != nil || got.status != status || !strings.Contains(got.body, inBody) {
		t.Fatalf("got %d %s (%v), want %d with %q", got.status, got.body, got.err, status, inBody)
	}
}

func wantCards(t *testing.T, sim *sursatest.Server, n int) {
	t.Helper()
	if got := len(sim.Cards()); got != n {
		t.Fatalf("the simulator holds %d cards, want %d", got, n)
	}
}

func inMemory(t *testing.T, test func(*testing.T, *sursatest.Server), opts ...sursatest.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, sursatest.New(t, opts...)) })
}

func TestTheChecksOfARealServerHold(t *testing.T) {
	// The tests below cover D1 and D8 to D10, and the client's tests the rest.
	cannotBeProvoked := []string{"D1", "D8", "D9", "D10", "D13", "D15", "D16", "retries", "bare-409", "chat-events", "chat-end"}
	for protocol, opts := range map[string][]sursatest.Option{"HTTP1": nil, "HTTP2": {sursatest.WithHTTP2()}} {
		t.Run(protocol, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				sim.SetLatency(50 * time.Millisecond) // so that copies meet
				report, err := check.Run(t.Context(), sim.Client(t), check.Options{WebhookURL: "https://hooks.example/sursa"})
				if err != nil {
					t.Fatal(err)
				}
				for _, row := range report.Rows {
					expected := check.Holds
					if slices.Contains(cannotBeProvoked, row.ID) {
						expected = check.NotChecked
					}
					if row.Result != expected {
						t.Errorf("%s: got %q (%s), want %q", row.ID, row.Result, row.Saw, expected)
					}
				}
				if stats := sim.Stats(); stats.Cards+stats.Webhooks+len(report.Left) != 0 {
					t.Errorf("the simulator holds %+v, and the report lists %v", stats, report.Left)
				}
			}, opts...)
		})
	}
}

func TestD1StoringEndpointsNeedAKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, route := range []string{"POST /v1/cards/text", "PATCH /v1/cards/card_1", "POST /v1/webhooks", "PATCH /v1/webhooks/hook_1"} {
			r := createCard("")
			r.method, r.path, _ = strings.Cut(route, " ")
			want(t, send(t, sim, r), 400, "sursatest.key_missing")
		}
		wantCards(t, sim, 0)
	})
}

// On a real server, a short key may belong to someone else, and a proxy may turn a tab into a space.
func TestD3AKeyMayBeShortAndHasNoTab(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		want(t, send(t, sim, createCard("a\tb")), 400, "api.idempotency_key_invalid")
		want(t, send(t, sim, createCard("k")), 200, "")
		wantCards(t, sim, 1)
	})
}

func TestD7AnotherMethodIsAMismatch(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Handle("PATCH /v1/cards/text", http.NotFoundHandler())
		r := createCard("k")
		send(t, sim, r)
		r.method = "PATCH"
		want(t, send(t, sim, r), 409, "api.idempotency_mismatch")
		want(t, send(t, sim, createCard("k")), 200, "card_1")
	})
}

func TestD8ServerErrorsReleaseTheKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(sursatest.Match{}, sursatest.FailOperation(500), sursatest.FailOperation(429))
		for _, status := range []int{500, 429, 200} {
			got := send(t, sim, createCard("k"))
			if want(t, got, status, ""); got.replayed() {
				t.Errorf("the %d was a replay", status)
			}
		}
		wantCards(t, sim, 1)
	})
}

func TestD9AKeyLasts24Hours(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		send(t, sim, createCard("k"))
		sim.Advance(24*time.Hour - time.Second)
		want(t, send(t, sim, createCard("k")), 200, "card_1")
		time.Sleep(time.Second)
		want(t, send(t, sim, createCard("k")), 200, "card_2")
	})
}

func TestD10APIKeysDoNotShareKeys(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		r := createCard("k")
		want(t, send(t, sim, r), 200, "card_1")
		r.apiKey = "second"
		want(t, send(t, sim, r), 200, "card_2")
		r.apiKey = "unknown"
		want(t, send(t, sim, r), 401, "sursatest.invalid_api_key")
	}, sursatest.WithAPIKeys("second"))
}

func TestValidation(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for i, c := range []struct {
			path, body string
			status     int
		}{
			{"/v1/cards/text", `[]`, 400},
			{"/v1/cards/text", `{"title":7}`, 400},
			{"/v1/cards/text", "{\"title\":\"\xff\"}", 400},
			{"/v1/webhooks", `{"url":"nowhere"}`, 422},
			{"/v1/chat", `{}`, 422},
			{sursatest.StandInDocumentsPath, `{}`, 422},
			{"/v1/unknown", `{}`, 404},
		} {
			r := createCard(fmt.Sprint(i))
			r.path, r.body = c.path, c.body
			want(t, send(t, sim, r), c.status, `"code"`)
		}
		if stats := sim.Stats(); stats.Cards+stats.Webhooks+stats.Chats != 0 {
			t.Errorf("the simulator holds %+v", stats)
		}
	})
}

func TestMountedEndpoints(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		runs := 0
		count := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			runs++
			body, _ := io.ReadAll(r.Body)
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, "run %d of %s with %d bytes", runs, r.PathValue("name"), len(body))
		})
		sim.Handle("POST /stores/{name}", count)
		sim.HandleReadOnly("POST /reads/{name}", count)
		sim.Handle("POST /panics", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("a bug") }))
		for _, c := range []struct {
			path   string
			status int
			body   string
		}{
			{"/panics", 500, "a bug"},
			{"/stores/a", 201, "run 1 of a with 84 bytes"},
			{"/stores/a", 201, "run 1 of a"},
			{"/reads/b", 201, "run 2 of b"},
			{"/reads/b", 201, "run 3 of b"},
		} {
			r := createCard("k")
			r.path = c.path
			want(t, send(t, sim, r), c.status, c.body)
		}
	})
}
