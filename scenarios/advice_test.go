package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

// Each test here does what an error or a page of the docs advises, and counts the cards.

func create(t *testing.T, client *sursa.Client, title string, opts ...sursa.CallOption) (*sursa.Card, error) {
	return client.Cards.CreateText(t.Context(), sursa.TextCardParams{Title: title}, opts...)
}

func mustCreate(t *testing.T, client *sursa.Client, title string, opts ...sursa.CallOption) *sursa.Card {
	t.Helper()
	card, err := create(t, client, title, opts...)
	expect.NoError(t, err)
	return card
}

func ticketOf(t *testing.T, err error) sursa.CallOption {
	t.Helper()
	return sursa.WithTicket(asError(t, err).Ticket())
}

var derived = sursa.WithDerivedKey("article", "7")

func TestAdviceAfterAMismatch(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		mustCreate(t, client, "old", derived)
		_, err := create(t, client, "new", derived)
		expect.Mentions(t, err, "send that request again within 24 hours of its first send to get the id, and then call Update")
		expect.NoError(t, updating(mustCreate(t, client, "old", derived).ID, "new")(t.Context(), client))
		expect.Equal(t, "cards", titles(sim), "new")
	})
}

func TestAdviceAfterARejection(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		_, err := create(t, client, "", derived)
		expect.Mentions(t, err, "correct the request and give it a new key")
		mustCreate(t, client, "corrected", sursa.WithDerivedKey("article", "7", "second try"))
		expect.Equal(t, "cards", titles(sim), "corrected")
	})
}

func TestAdviceAfterARefusalAtTheDoor(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		_, err := create(t, sim.Client(t, sursa.WithAPIKey("mistyped")), "a")
		expect.Mentions(t, err, "was not applied; fix the cause and repeat the call")
		mustCreate(t, sim.Client(t), "a")
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestAdviceAfterA429ThatHidesAProxysResend(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		base := sim.Transport()
		resending := func(r *http.Request) (*http.Response, error) {
			if resp, err := base.RoundTrip(r); err == nil {
				_ = resp.Body.Close()
			}
			return answering(429, "", "Retry-After", "30")(r)
		}
		client := sim.Client(t, withBase(inTurn(resending, base.RoundTrip)))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "a"})
		expect.Mentions(t, err, "repeat the call with this error's Ticket")
		mustCreate(t, client, "a", ticketOf(t, err))
		mustCreate(t, client, "a", sursa.WithIdempotencyKey(asError(t, err).IdempotencyKey))
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestAdviceAfterAnUnknownOutcome(t *testing.T) {
	for advice, script := range map[string]faults{
		"taken effect; repeat the call with this error's Ticket":                                                             {sursatest.CutBody(), sursatest.Status(503)},
		"taken effect; fix the cause, then repeat the call with this error's Ticket; another API key could make a duplicate": {sursatest.CutBody(), sursatest.Status(403)},
		"; fix the cause, then repeat the call":                                                                              {sursatest.CutBody(), sursatest.Status(404), sursatest.Status(404)},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(anyRequest, script...)
			_, err := create(t, sim.Client(t), "a", sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
			expect.Mentions(t, err, advice)
			mustCreate(t, sim.Client(t), "a", ticketOf(t, err))
			expect.Equal(t, "cards", titles(sim), "a")
		})
	}
}

func TestAdviceWhenThereWasNoAttemptLeftToAskOnceMore(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		_, err := create(t, client, "", oneAttempt, sursa.WithTicket(client.NewTicket("k")))
		expect.Mentions(t, err, "an earlier call may have applied the write; repeat the call with this error's Ticket")
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
		_, err = create(t, client, "", oneAttempt, ticketOf(t, err))
		expect.Equal(t, "result", result(err), notDone)
		expect.Equal(t, "cards", titles(sim), "")

		sim.Script(anyRequest, sursatest.Status(413))
		_, err = create(t, client, "a", oneAttempt, sursa.WithTicket(client.NewTicket("large")))
		expect.Equal(t, "a gateway's is retryable", sursa.Retryable(err), false)
	})
}

func TestAdviceForAKeyOfUnknownAge(t *testing.T) {
	for _, key := range []sursa.CallOption{sursa.WithIdempotencyKey("k"), sursa.WithTicket(sursa.Ticket{Key: "k"})} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			client := sim.Client(t)
			mustCreate(t, client, "a", key)
			time.Sleep(20 * time.Hour)
			sim.Script(anyRequest, sursatest.Status(503))
			_, err := create(t, client, "a", key, oneAttempt)
			expect.Mentions(t, err, "run it again with the same key and API key within 24 hours of the key's first send")
			ticket := ticketOf(t, err)

			time.Sleep(10*time.Minute - time.Second)
			mustCreate(t, client, "a", ticket)
			mustCreate(t, client, "a", key)
			for _, later := range []time.Duration{time.Second, 10 * time.Hour} {
				time.Sleep(later)
				_, err = create(t, client, "a", ticket)
				expect.Matches(t, err, sursa.ErrKeyExpired, sursa.ErrOutcomeUnknown)
				expect.Mentions(t, err, "could make a duplicate, so look in Sursa")
			}
			expect.Equal(t, "cards", titles(sim), "a")
		})
	}
}

func TestAdviceAfterAnUnknownUpsert(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		err := upserting("a", "1")(t.Context(), client, oneAttempt)
		expect.Mentions(t, err, "it is safe to repeat with this error's Ticket")
		time.Sleep(48 * time.Hour)
		expect.NoError(t, upserting("a", "1")(t.Context(), client, ticketOf(t, err)))
		expect.Equal(t, "cards", titles(sim), "1")
	})
}

// Where a repeat cannot help, the error must not send anyone round in circles.
func TestAdviceToLookInSursa(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		var out struct{ ID int }
		_, undecodable := client.Do(t.Context(), "POST", "/v1/cards/text", sursa.TextCardParams{Title: "a"}, &out)
		expect.Equal(t, "the Body", string(asError(t, undecodable).Body[:14]), `{"id":"card_1"`)

		sim.HandleReadOnly("POST /stores-nothing", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"code":"a.b"}`, http.StatusBadRequest)
		}))
		_, unreplayed := client.Do(t.Context(), "POST", "/stores-nothing", nil, nil, sursa.WithTicket(client.NewTicket("k")))
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		_, _, keyless := post(t, &sursa.Transport{Base: sim.Transport()}, sim.URL, "", nil)

		for _, err := range []error{undecodable, unreplayed, keyless} {
			expect.Mentions(t, err, "look in Sursa")
			expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		}
		expect.Equal(t, "retryable", sursa.Retryable(undecodable) || sursa.Retryable(unreplayed), false)
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestATicketFromTheFutureIsRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for ahead, refused := range map[time.Duration]bool{5 * time.Minute: false, 5*time.Minute + 1: true} {
			_, err := create(t, sim.Client(t), "a", sursa.WithTicket(sursa.Ticket{Key: fmt.Sprint(ahead), FirstAttemptAt: time.Now().Add(ahead)}))
			expect.Equal(t, "refused", errors.Is(err, sursa.ErrKeyExpired) && errors.Is(err, sursa.ErrOutcomeUnknown), refused)
		}
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestAdviceForAnEndpointThatMayStoreNothing(t *testing.T) {
	_, err := stubClient(t, answering(503, "")).Do(t.Context(), "POST", "/x", nil, nil, oneAttempt)
	expect.Mentions(t, err, "look in Sursa to see whether it did; only if this endpoint stores its answers, repeat")
}

func TestAdviceAfterAMismatchWithARejectedRequest(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		_, _ = create(t, client, "", derived)
		_, err := create(t, client, "corrected", derived)
		expect.Mentions(t, err, "unless that request turns out to have been rejected")
		_, err = create(t, client, "", derived)
		expect.Equal(t, "the earlier request", result(err), notDone)
		mustCreate(t, client, "corrected", sursa.WithDerivedKey("article", "7", "2"))
		expect.Equal(t, "cards", titles(sim), "corrected")
	})
}

func TestAdviceAfterAnUpdateUnderAUsedKey(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		id := mustCreate(t, restart(), "old", derived).ID
		for _, client := range []*sursa.Client{restart(), sim.Client(t)} {
			expect.Mentions(t, updating(id, "new")(t.Context(), client, derived), "give each update a key of its own, or none")
		}
		expect.NoError(t, updating(id, "new")(t.Context(), restart()))
		expect.Equal(t, "cards", titles(sim), "new")
	})
}

// The page on the ledger says how to give one to an import that has run without.
func TestAdviceOnFillingANewLedger(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		mustCreate(t, sim.Client(t), "a", derived)
		for _, later := range []time.Duration{23 * time.Hour, year} {
			time.Sleep(later)
			mustCreate(t, restart(), "a", derived)
		}
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestAdviceAfterAMismatchFitsTheCall(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Handle("POST /things", noContent)
		do := versionedCalls["Do"]
		expect.NoError(t, do(t.Context(), restart(), "old"))
		for _, client := range []*sursa.Client{restart(), sim.Client(t)} {
			err := do(t.Context(), client, "new")
			expect.Mentions(t, err, "send the change as a call of its own")
			wantHidden(t, err.Error(), "Update", `""`)
		}
		_, err := collect(restart().Chat.Stream(t.Context(), question, derived))
		expect.Mentions(t, err, "give each call a key of its own, or none")
		_, err = collect(restart().Chat.Stream(t.Context(), question))
		expect.NoError(t, err)
		expect.Equal(t, "executions", sim.Executions("article:7"), 1)
	})
}
