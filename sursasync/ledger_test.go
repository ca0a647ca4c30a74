package sursasync_test

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const year = 365 * 24 * time.Hour

func TestAnImportIsRunAgainOnAnyDay(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		someFaults(sim, 1)
		first, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(open(t, place))), 200)
		expect.NoError(t, err)
		requests := sim.Stats().Requests
		for _, later := range []time.Duration{time.Hour, 25 * time.Hour, year, 0} {
			time.Sleep(later)
			ledger := open(t, place)
			client := sim.Client(t, sursa.WithLedger(ledger))
			if later == 0 {
				client = sim.Client(t, sursa.WithLedger(ledger), rotated)
				_, _, err := importAll(t.Context(), client, 200)
				expect.Matches(t, err, sursa.ErrCredentialChanged)
				expect.NoError(t, ledger.Adopt(t.Context(), client))
			}
			again, _, err := importAll(t.Context(), client, 200)
			expect.NoError(t, err)
			expect.Equal(t, "the same ids", maps.Equal(again, first), true)
		}
		expect.Equal(t, "requests", sim.Stats().Requests, requests)
		wantOneCardEach(t, sim.Cards(), 200)
	})
}

func TestASandboxNeverMakesTheRealImportSkipARecord(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ledger := open(t, place)
		_, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger), sandbox), 50)
		expect.NoError(t, err)
		ids, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger)), 50)
		expect.Mentions(t, err, "otherwise use another Account")
		expect.Equal(t, "records taken for done", len(ids), 0)
		_, _, err = importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger.Account("real"))), 50)
		expect.NoError(t, err)
		wantOneCardEach(t, sim.CardsOf(sursatest.APIKey), 50)
	})
}

func TestAccountsNeverSeeEachOther(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		store, long := open(t, place), strings.Repeat("é", 5000)
		names := []string{"", "a", "A", "a ", "a\x00", `"a\x00"`, "\xff", "'; DROP TABLE sursa_keys; --", "%", "?", long, long + "x"}
		for i, name := range names {
			ledger := store.Account(name)
			empty, err := ledger.IsEmpty(t.Context())
			expect.Equal(t, "empty", empty && err == nil, true)
			sim.Advance(25 * time.Hour) // so that only the ledger could take one's key for another's
			sim.Script(sursatest.Match{IdempotencyKey: "article:1"}, sursatest.CutBody())
			_, _, _ = importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger), oneAttempt), 2)
			expect.Equal(t, "cards", len(sim.Cards()), 2*(i+1))
			expect.Equal(t, "unknown", fmt.Sprint(unknownKeys(t, ledger)), "[article:1]")
			expect.NoError(t, ledger.Close())
		}
		for _, name := range names {
			pruned, err := store.Account(name).Prune(t.Context(), time.Now().Add(1e3))
			expect.Equal(t, "pruned", fmt.Sprint(pruned, err), "1 <nil>")
		}
	})
}

func TestGoroutinesRaceOnOneKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(10 * time.Millisecond)
		client := sim.Client(t, sursa.WithLedger(open(t, place)))
		var racers sync.WaitGroup
		for range 40 {
			racers.Go(func() {
				card, err := client.Cards.CreateText(t.Context(), article(1), keyOf(1))
				expect.Equal(t, "done", err == nil && card.ID == "card_1", true)
			})
		}
		racers.Wait()
		wantOneCardEach(t, sim.Cards(), 1)
	})
}

func TestMarking(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger := t.Context(), open(t, place)
		client := sim.Client(t, sursa.WithLedger(ledger), oneAttempt)
		_, err := sim.Client(t).Cards.CreateText(ctx, sursa.TextCardParams{}, keyOf(2)) // rejected, before there was a ledger
		expect.Mentions(t, err, "422")
		sim.Script(sursatest.Match{IdempotencyKey: "article:0"}, sursatest.CutBody())
		sim.Script(sursatest.Match{IdempotencyKey: "article:1"}, sursatest.Status(503))
		_, summary, _ := importAll(ctx, client, 3)
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Unknown: 2, NotDone: 1})
		expect.Equal(t, "unknown", fmt.Sprint(unknownKeys(t, ledger)), "[article:0 article:1 article:2]")
		for entry, err := range ledger.Unknown(ctx) {
			expect.Equal(t, "the first entry", fmt.Sprint(entry.Operation, entry.FirstAttemptAt.Equal(time.Now()), err), "cards.create_texttrue <nil>")
			break
		}

		expect.Mentions(t, ledger.MarkDone(ctx, "article:9", "card_1"), "no key")
		expect.Mentions(t, ledger.MarkDone(ctx, "article:0", ""), "needs the id")
		expect.NoError(t, ledger.MarkDone(ctx, "article:0", "mistyped"))
		expect.NoError(t, ledger.MarkDone(ctx, "article:0", "card_1"))
		expect.NoError(t, ledger.MarkNotDone(ctx, "article:1"))
		expect.NoError(t, ledger.MarkNotDone(ctx, "article:2"))
		ids, _, err := importAll(ctx, client, 3)
		expect.NoError(t, err)
		expect.Equal(t, "the id", ids[0], "card_1")
		expect.Mentions(t, ledger.MarkNotDone(ctx, "article:1"), "already has")
		expect.Mentions(t, ledger.MarkDone(ctx, "article:1", "another"), "already has")
		wantOneCardEach(t, sim.Cards(), 3)

		_, err = sim.Client(t).Cards.CreateText(ctx, article(3), keyOf(4)) // made before there was a ledger, and edited since
		expect.NoError(t, err)
		_, err = client.Cards.CreateText(ctx, article(4), keyOf(4))
		expect.Mentions(t, err, "MarkDone")
		expect.NoError(t, ledger.MarkDone(ctx, "article:4", "card_4"))
		_, err = client.Cards.CreateText(ctx, article(4), keyOf(4))
		expect.Mentions(t, err, `the id "card_4"; the write was not applied`)
	})
}

func TestPruneForgetsOnlyOldSettledKeys(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		const old = 2100 // more than a page
		ctx, ledger := t.Context(), open(t, place)
		client := sim.Client(t, sursa.WithLedger(ledger), oneAttempt)
		hook := sursa.WebhookParams{URL: "https://example.com"}
		_, err := client.Webhooks.Ensure(ctx, "orders", hook)
		expect.NoError(t, err)
		sim.Script(sursatest.Match{IdempotencyKey: "article:5"}, sursatest.CutBody())
		_, _, _ = importAll(ctx, client, old)
		time.Sleep(year)
		_, err = client.Cards.CreateText(ctx, article(old), keyOf(old))
		expect.NoError(t, err)

		pruned, err := ledger.Prune(ctx, time.Now())
		expect.Equal(t, "pruned", fmt.Sprint(pruned, err), fmt.Sprint(old-1, nil))
		expect.Equal(t, "unknown", fmt.Sprint(unknownKeys(t, ledger)), "[article:5]")
		card, err := client.Cards.CreateText(ctx, article(old), keyOf(old))
		expect.Equal(t, "a young key is recalled", err == nil && card.Response.Recalled, true)
		_, err = client.Webhooks.Ensure(ctx, "orders", hook)
		expect.Equal(t, "the webhook is", err == nil && len(sim.Webhooks()) == 1, true)
		_, _, err = importAll(ctx, sim.Client(t, sursa.WithLedger(ledger), sandbox), 1)
		expect.Matches(t, err, sursa.ErrCredentialChanged)
	})
}

func TestTheStoreHoldsNoContentOrSecret(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ledger := open(t, place)
		client := sim.Client(t, sursa.WithLedger(ledger))
		_, _, err := importAll(t.Context(), client, 3)
		expect.NoError(t, err)
		hook, err := client.Webhooks.Ensure(t.Context(), "orders", sursa.WebhookParams{URL: "https://example.com/token"})
		expect.NoError(t, err)
		run(t, mirrorOf(client, ledger), source{"a": "Article"})
		stored := dump(t, place)
		for _, private := range []string{"Article", "Private", sursatest.APIKey, hook.Secret, "example.com"} {
			expect.Equal(t, private+" is stored", strings.Contains(stored, private), false)
		}
		expect.Equal(t, "the ids are", strings.Contains(stored, "card_4") && strings.Contains(stored, hook.ID), true)
	})
}
