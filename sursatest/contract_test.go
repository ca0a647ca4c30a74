package sursatest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

// These tests speak plain HTTP, so that the client cannot hide a fault of the simulator.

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

func TestD2EachKeyIsOneOperation(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, key := range []string{"a", "b", "a", "b"} {
			want(t, send(t, sim, createCard(key)), 200, "Refund policy")
		}
		wantCards(t, sim, 2)
	})
}

func TestD3KeysAreShortPrintableASCII(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, key := range []string{strings.Repeat("k", 256), "é", "a\tb"} {
			want(t, send(t, sim, createCard(key)), 400, "api.idempotency_key_invalid")
		}
		for _, key := range []string{strings.Repeat("k", 255), "k", "a b~"} {
			want(t, send(t, sim, createCard(key)), 200, "")
		}
		wantCards(t, sim, 3)
	})
}

func TestD4ARepeatIsReplayed(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		first, second := send(t, sim, createCard("k")), send(t, sim, createCard("k"))
		want(t, second, 200, first.body)
		if first.replayed() || !second.replayed() || sim.Executions("k") != 1 {
			t.Errorf("replayed %v then %v, after %d executions", first.replayed(), second.replayed(), sim.Executions("k"))
		}
	})
}

func TestD5AReplayHasItsOwnRequestID(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ids := map[string]bool{"": true}
		for range 3 {
			ids[send(t, sim, createCard("k")).header.Get("X-Request-Id")] = true
		}
		if len(ids) != 4 {
			t.Errorf("request ids: %v", ids)
		}
	})
}

func TestD6ARunningKeyIsInProgress(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(sursatest.Match{}, sursatest.Hold(time.Minute))
		first := make(chan answer)
		go func() { first <- send(t, sim, createCard("k")) }()
		synctest.Wait()
		busy := send(t, sim, createCard("k"))
		want(t, busy, 409, "api.idempotency_in_progress")
		if got := busy.header.Get("Retry-After"); got != "1" {
			t.Errorf("Retry-After is %q", got)
		}
		want(t, <-first, 200, "")
		wantCards(t, sim, 1)
	})
}

func TestD7AnotherRequestIsAMismatch(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Handle("PATCH /v1/cards/text", http.NotFoundHandler())
		send(t, sim, createCard("k"))
		for _, change := range []func(*request){
			func(r *request) { r.method = "PATCH" },
			func(r *request) { r.path = "/v1/webhooks" },
			func(r *request) { r.contentType += "; charset=utf-8" },
			func(r *request) { r.body += " " },
		} {
			r := createCard("k")
			change(&r)
			want(t, send(t, sim, r), 409, "api.idempotency_mismatch")
		}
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

func TestD11RejectionsAreStored(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		bad := createCard("k")
		bad.body = `{"title":""}`
		want(t, send(t, sim, bad), 422, "title is required")
		again := send(t, sim, bad)
		if want(t, again, 422, "title is required"); !again.replayed() {
			t.Error("the rejection was not replayed")
		}
		want(t, send(t, sim, createCard("k")), 409, "api.idempotency_mismatch")
		want(t, send(t, sim, createCard("new")), 200, "")
	})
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
