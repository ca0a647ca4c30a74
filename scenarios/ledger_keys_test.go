package scenarios_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

// These tests are about when the ledger lets a key that it knows be sent again.

func TestAReplayLeavesADoneKeyUnsentForGood(t *testing.T) {
	for _, c := range []struct {
		ledgerBegins, later time.Duration
		faults              faults
	}{
		{12 * time.Hour, 13 * time.Hour, nil},
		{12 * time.Hour, 13 * time.Hour, faults{sursatest.Status(503)}},
		{12 * time.Hour, 13 * time.Hour, faults{sursatest.DropAfterCommit()}},
		{24*time.Hour - time.Minute, 2 * time.Minute, nil},
	} {
		for name, call := range versionedCalls {
			remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
				const version = "https://example.com"
				sim.Handle("POST /things", noContent)
				sim.Handle("PATCH /v1/cards/c", noContent)
				expect.NoError(t, call(t.Context(), sim.Client(t), version))
				time.Sleep(c.ledgerBegins)
				sim.Script(anyRequest, c.faults...)
				expect.NoError(t, call(t.Context(), restart(), version))
				time.Sleep(c.later)
				_ = call(t.Context(), restart(), version)
				expect.Equal(t, name, sim.Executions("article:7"), 1)
			})
		}
	}
}

func TestADoneKeyIsSentOnlyForAnAnswerThatIsNeeded(t *testing.T) {
	for name, want := range map[string]int{"CreateText": 1, "Update": 1, "Do": 1, "Do with an answer": 3, "Webhooks.Create": 3} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
			sim.Handle("POST /things", noContent)
			sim.Handle("PATCH /v1/cards/c", noContent)
			for range 3 {
				expect.NoError(t, versionedCalls[name](t.Context(), restart(), "https://example.com"))
			}
			expect.Equal(t, name, len(sim.Requests()), want)
		})
	}
}

func TestACardsReplayIsNotAskedForThroughDo(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		for _, client := range []*sursa.Client{sim.Client(t), restart()} {
			mustCreate(t, client, "a", derived)
			time.Sleep(13 * time.Hour)
		}
		_, err := restart().Do(t.Context(), "POST", "/v1/cards/text", sursa.TextCardParams{Title: "a"}, new(sursa.Card), derived)
		expect.Mentions(t, err, "do not send it again")
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestARecordThatIsEditedDuringAnOutageNeedsNoPerson(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		heal := sim.Always(anyRequest, sursatest.Status(503))
		for _, title := range []string{"first", "second"} {
			_, err := create(t, restart(), title, derived)
			expect.Equal(t, title, result(err), unknown)
			time.Sleep(time.Hour)
		}
		heal()
		mustCreate(t, restart(), "third", derived)
		time.Sleep(year)
		expect.Equal(t, "recalled", mustCreate(t, restart(), "third", derived).Response.Recalled, true)
		_, err := create(t, restart(), "first", derived)
		expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
		expect.Equal(t, "cards", titles(sim), "third")
	})
}

func TestAdviceAfterAnEditOfAWriteThatDidArrive(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		_, _ = create(t, restart(), "old", derived, oneAttempt)
		for range 2 {
			_, err := create(t, restart(), "new", derived)
			expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
			expect.Mentions(t, err, "was not applied; send the earlier request again to get its id, and then call Update")
			expect.Equal(t, "state", l.Entries["article:7"].State, sursa.LedgerSent)
		}
		expect.NoError(t, updating(mustCreate(t, restart(), "old", derived).ID, "new")(t.Context(), restart()))
		expect.Equal(t, "cards", titles(sim), "new")
	})
}

func TestAnEditIsNotSentUnderAKeyThatSursaCannotGuard(t *testing.T) {
	for name, c := range map[string]struct {
		call  versionedCall
		later time.Duration
		then  sursa.Option
	}{
		"a day later":           {call: versionedCalls["CreateText"], later: 24 * time.Hour},
		"under another API key": {call: versionedCalls["CreateText"], then: rotated},
		"Do with one attempt":   {call: versionedCalls["Do"], then: singleAttempts},
		"a chat": {call: func(ctx context.Context, c *sursa.Client, version string) error {
			_, err := collect(c.Chat.Stream(ctx, map[string]string{"message": version}, derived))
			return err
		}},
	} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
			mustCreate(t, restart(), "makes the ledger ours", sursa.WithDerivedKey("first"))
			expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
			sim.Script(anyRequest, sursatest.DropAfterCommit())
			expect.Equal(t, name, result(c.call(t.Context(), restart(singleAttempts), "old")), unknown)
			time.Sleep(c.later)
			expect.Matches(t, c.call(t.Context(), restart(c.then), "new"), sursa.ErrIdempotencyMismatch)
			expect.Equal(t, name+": requests", len(sim.Requests()), 2)
		})
	}
}

func TestAdviceAfterAStored403(t *testing.T) {
	for _, title := range []string{"a", "edited"} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
			for range 2 {
				sim.Script(anyRequest, sursatest.FailOperation(403))
				_, err := create(t, restart(), "a", derived)
				expect.Mentions(t, err, "the write was not applied; mend the API key's rights and repeat the call")
				expect.Equal(t, "retryable", sursa.Retryable(err), false)
			}
			mustCreate(t, restart(), title, derived)
			expect.Equal(t, "cards", titles(sim), title)
		})
	}
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.FailOperation(403))
		_, err := create(t, restart(), "a", sursa.WithIdempotencyKey("exact"))
		expect.Mentions(t, err, "mend the API key's rights and give the request a new key")
		mustCreate(t, restart(), "a", sursa.WithIdempotencyKey("new"))
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestA403ThatIsNotStoredKeepsItsKey(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		mend := sim.Always(anyRequest, sursatest.Status(403))
		_, err := create(t, restart(), "a", derived)
		expect.Equal(t, "error", fmt.Sprintln(result(err), sursa.Retryable(err)), "not_done false\n")
		mend()
		mustCreate(t, restart(), "a", derived)
		wantOneRequestRepeated(t, sim.Requests(), 3)
	})
}

func TestStored403sStopAJob(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Always(anyRequest, sursatest.FailOperation(403))
		_, _, err := runBatch(t.Context(), t, 500, strconv.Itoa, creating(restart()))
		expect.Mentions(t, err, "10 calls failed in a row")
	})
}

func TestAfterManyNewKeysTheLedgerIsNotReadFirst(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		mustCreate(t, restart(), "old", derived)
		time.Sleep(year)
		client, reads := restart(), 0
		l.Fails = func(_ string, writing sursa.LedgerState) bool {
			reads += either(writing == "", 1, 0)
			return false
		}
		for i := range 100 {
			mustCreate(t, client, "new", sursa.WithDerivedKey(strconv.Itoa(i)))
		}
		expect.Equal(t, "few reads", reads < 15, true)

		l.Fails = func(string, sursa.LedgerState) bool { return true }
		_, err := create(t, client, "old", derived)
		expect.Equal(t, "an old key, with the ledger down", result(err), unknown)
		l.Fails = nil
		expect.Equal(t, "an old key", mustCreate(t, client, "old", derived).Response.Recalled, true)
		expect.Equal(t, "cards", len(sim.Cards()), 101)
	})
}
