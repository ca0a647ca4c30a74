package sursatest_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func control(t *testing.T, sim *sursatest.Server, route, body string) answer {
	r := createCard("")
	r.method, r.path, _ = strings.Cut(route, " ")
	r.path, r.body = "/_sim/"+r.path, body
	return send(t, sim, r)
}

func TestScriptListAndResetOverHTTP(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		want(t, control(t, sim, "POST script", `{"method":"post","faults":[{"fault":"status","code":429,"retry_after":"7"},{"fault":"none"},{"fault":"hold","duration":"2s"},{"fault":"cut"}]}`), 200, "")
		if got := send(t, sim, createCard("a")); got.status != 429 || got.header.Get("Retry-After") != "7" {
			t.Errorf("got %+v", got)
		}
		want(t, send(t, sim, createCard("b")), 200, "")
		want(t, send(t, sim, createCard("c")), 200, "")
		listed := control(t, sim, "GET requests", "").body
		if strings.Count(listed, `"status":200`) != 2 || strings.Contains(listed, `"idempotency_key":"a"`) || strings.Contains(listed, sursatest.APIKey) {
			t.Errorf("the latest two requests are %s", listed)
		}

		want(t, control(t, sim, "POST reset", ""), 200, "")
		if got := control(t, sim, "GET requests", "").body; got != "[]" || sim.Stats().Cards != 0 {
			t.Errorf("after a reset: %s and %+v", got, sim.Stats())
		}
		if got := send(t, sim, createCard("b")); got.err != nil || got.header.Get("Idempotency-Replayed") != "" {
			t.Errorf("a key or a fault outlived the reset: %+v", got)
		}
		wantCards(t, sim, 1)
	}, sursatest.WithRequestLog(2))
}

func TestABadScriptIsRefusedWhole(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for body, cause := range map[string]string{
			``: "must be like", `{"fault":"cut"}`: "unknown field", `{"faults":[{"fault":"cut"},{"fault":"drop"}]}`: "drop-after",
			`{"faults":[{"fault":"status"}]}`: "code", `{"faults":[{"fault":"delay","duration":"2"}]}`: "duration",
		} {
			want(t, control(t, sim, "POST script", body), 422, cause)
		}
		want(t, send(t, sim, createCard("a")), 200, "")
	})
}

func TestOrganisationsHaveTheirOwnCards(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, apiKey := range []string{sursatest.APIKey, "acme-1", "acme-2"} {
			if _, err := sim.Client(t, sursa.WithAPIKey(apiKey)).Cards.Upsert(t.Context(), "a", sursa.TextCardParams{Title: apiKey}); err != nil {
				t.Fatal(err)
			}
		}
		err := sim.Client(t, sursa.WithAPIKey("acme-1")).Cards.Delete(t.Context(), "card_1")
		if acme := sim.CardsOf("acme-1"); !errors.Is(err, sursa.ErrNotFound) || len(sim.Cards()) != 2 || len(acme) != 1 || acme[0].Title != "acme-2" {
			t.Errorf("%v, %v", sim.Cards(), err)
		}
	}, sursatest.WithOrganisation("acme-1", "acme-2"))
}

func TestErrorsForMocks(t *testing.T) {
	lost, _ := errors.AsType[*sursa.Error](sursatest.UnknownError())
	if !errors.Is(lost, sursa.ErrOutcomeUnknown) || !sursa.Retryable(lost) || lost.Ticket().Key == "" {
		t.Errorf("got %v", lost)
	}
	missing, _ := errors.AsType[*sursa.Error](sursatest.RejectedError(404, "card.missing"))
	if errors.Is(missing, sursa.ErrOutcomeUnknown) || sursa.Retryable(missing) || !errors.Is(missing, sursa.ErrNotFound) || missing.Code != "card.missing" {
		t.Errorf("got %v", missing)
	}
}
