package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/sursatest"
)

// remembering gives test a new client of one ledger at each call of restart.
func remembering(t *testing.T, test func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart func(...sursa.Option) *sursa.Client)) {
	t.Helper()
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		l := memledger.New()
		test(t, sim, l, func(opts ...sursa.Option) *sursa.Client { return sim.Client(t, append(opts, sursa.WithLedger(l))...) })
	}, sursatest.WithAPIKeys("rotated"))
}

// accountOf is what package sursasync's Adopt and mirror call.
func accountOf(client *sursa.Client, l *memledger.Ledger) *once.Account {
	return inner.Of(client).Account(fmt.Sprintf("%p", l), once.StoreOf(l))
}

type restarter = func(...sursa.Option) *sursa.Client

var rotated = sursa.WithAPIKey("rotated")

const year = 365 * 24 * time.Hour

func TestADoneCardIsRecalled(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		first, err := restart().Cards.CreateText(t.Context(), refunds, derived)
		expect.NoError(t, err)
		for _, later := range []time.Duration{0, year} {
			time.Sleep(later)
			var log bytes.Buffer
			card, err := restart(debugLogger(&log)).Cards.CreateText(t.Context(), refunds, derived)
			expect.NoError(t, err)
			expect.Equal(t, "card", [3]string{card.ID, card.Title, card.BodyMarkdown}, [3]string{first.ID, refunds.Title, refunds.BodyMarkdown})
			expect.Equal(t, "recalled", [3]bool{first.Response.Recalled, card.Response.Recalled, strings.Contains(log.String(), `"recalled":true`)}, [3]bool{false, true, true})
		}
		expect.Equal(t, "requests", len(sim.Requests()), 1)
	})
}

func TestOnlyCallersKeysAreInTheLedger(t *testing.T) {
	remembering(t, func(t *testing.T, _ *sursatest.Server, l *memledger.Ledger, restart restarter) {
		client := restart()
		mustCreate(t, client, "a")
		expect.NoError(t, upserting("a", "a")(t.Context(), client, sursa.WithTicket(client.NewTicket("k"))))
		_, err := client.Catalog.Resolve(t.Context(), question, nil, derived)
		expect.NoError(t, err)
		expect.Equal(t, "entries", len(l.Entries), 0)
	})
}

func TestAdviceAfterAnEditUnderADoneKey(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		mustCreate(t, restart(), "old", derived)
		time.Sleep(year)
		_, err := create(t, restart(), "new", derived)
		expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
		expect.Mentions(t, err, `the id "card_1"; the write was not applied; to edit what the earlier request made, call Update with that id`)
		expect.Equal(t, "retryable, and requests", fmt.Sprint(sursa.Retryable(err), len(sim.Requests())), "false 1")
		expect.NoError(t, updating(asError(t, err).RecordedID, "new")(t.Context(), restart()))
		expect.Equal(t, "cards", titles(sim), "new")
	})
}

func TestAKeyWithNoVerdict(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		mustCreate(t, restart(), "first", sursa.WithDerivedKey("first"))
		sim.Script(anyRequest, sursatest.CutBody(), sursatest.CutBody(), sursatest.Status(401))
		_, err := create(t, restart(), "a", derived, oneAttempt)
		expect.Mentions(t, err, "repeat the call within 24 hours")
		_, _ = create(t, restart(), "b", sursa.WithDerivedKey("b"), oneAttempt)

		_, err = create(t, restart(), "a", derived)
		expect.Equal(t, "a 401 leaves it", result(err), unknown)
		_, err = create(t, restart(), "edited", derived)
		expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
		expect.Mentions(t, err, "was not applied; send the earlier request again")
		expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
		_, err = create(t, restart(rotated), "a", derived)
		expect.Matches(t, err, sursa.ErrCredentialChanged, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "requests", len(sim.Requests()), 5)

		time.Sleep(23 * time.Hour)
		expect.Equal(t, "replayed", mustCreate(t, restart(), "a", derived).Response.Replayed, true)
		time.Sleep(time.Hour)
		before := l.Entries["b"]
		_, err = create(t, restart(), "b", sursa.WithDerivedKey("b"))
		expect.Matches(t, err, sursa.ErrKeyExpired, sursa.ErrOutcomeUnknown)
		expect.Mentions(t, err, `MarkDone or MarkNotDone with the key "b"`)
		expect.Equal(t, "entry", l.Entries["b"], before)
		expect.Equal(t, "cards", titles(sim), "first a b")
	})
}

func TestAKeyThatIsNotDoneIsSentAgainOnAnyDay(t *testing.T) {
	for _, fault := range (faults{sursatest.Status(429), sursatest.Status(401), sursatest.Status(413)}) {
		remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
			sim.Script(anyRequest, fault)
			_, err := create(t, restart(), "a", derived, oneAttempt)
			expect.Equal(t, "result", result(err), notDone)
			time.Sleep(year)
			expect.Equal(t, "key", mustCreate(t, restart(rotated), "edited", derived).Response.IdempotencyKey, "article:7")
			expect.Equal(t, "cards", titles(sim), "edited")
		})
	}
}

// The keys of later generations are a stored format.
func TestACorrectedRecordMovesToItsNextKey(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.Fault{}, sursatest.Status(429), sursatest.Fault{}, sursatest.CutBody())
		_, err := create(t, restart(), "", derived)
		expect.Mentions(t, err, "correct the request and send it with the same derived key")
		_, _ = create(t, restart(), "", derived, oneAttempt) // a 429 must not make it forget the rejection
		_, _ = create(t, restart(), " ", derived)
		_, err = create(t, restart(), "corrected", derived, oneAttempt)
		mustCreate(t, sim.Client(t), "corrected", ticketOf(t, err))
		mustCreate(t, restart(), "corrected", ticketOf(t, err))
		time.Sleep(year)
		expect.Equal(t, "recalled", mustCreate(t, restart(), "corrected", derived).Response.Recalled, true)
		var keys []string
		for _, r := range sim.Requests() {
			keys = append(keys, r.IdempotencyKey)
		}
		expect.Equal(t, "keys", strings.Join(keys, " "), "article:7 article:7 article:7#g2 article:7#g3 article:7#g3 article:7#g3")
		expect.Equal(t, "cards", titles(sim), "corrected")

		long := sursa.WithDerivedKey(strings.Repeat("x", 255))
		_, _ = create(t, restart(), "", long)
		expect.Equal(t, "a long key", mustCreate(t, restart(), "b", long).Response.IdempotencyKey, strings.Repeat("x", 190)+"#5fd74f2f7c23bc8b51c99cce7a5bfa0ebb6885fbc0fd966d3d3c12a184db5bf4")
		expect.Equal(t, "a key that only looks like a later one", mustCreate(t, restart(), "c", sursa.WithIdempotencyKey("article:7#g9")).Response.Recalled, false)
	})
}

func TestAnExactKeyIsNeverChanged(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		exact := sursa.WithIdempotencyKey("k")
		_, err := create(t, restart(), "", exact)
		expect.Mentions(t, err, "give it a new key")
		_, err = create(t, restart(), "corrected", exact)
		expect.Mentions(t, err, "give this request a new key")
		expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
		time.Sleep(year)
		expect.Equal(t, "key", mustCreate(t, restart(), "corrected", exact).Response.IdempotencyKey, "k")

		for _, title := range []string{"", "derived"} {
			_, _ = create(t, restart(), title, sursa.WithIdempotencyKey("article:7"))
		}
		mustCreate(t, restart(), "derived", derived)
		expect.Equal(t, "cards", titles(sim), "corrected derived")
	})
}

func TestAMismatchFromBeforeTheLedgerIsRemembered(t *testing.T) {
	for _, later := range []time.Duration{time.Minute, 5 * time.Hour, year} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
			mustCreate(t, sim.Client(t), "old", derived)
			time.Sleep(20 * time.Hour)
			for _, title := range []string{"new", "newer"} {
				_, err := create(t, restart(), title, derived)
				expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
			}
			time.Sleep(later)
			_, err := create(t, restart(), "newer", derived)
			expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
			expect.Mentions(t, err, "never saw; the write was not applied; look in Sursa")
			_, err = create(t, restart(), "old", derived)
			expect.Equal(t, "the earlier request again", result(err), either(later > time.Minute, unknown, done))
			expect.Equal(t, "cards", titles(sim), "old")
		})
	}
}

func TestATicketBringsItsPastIntoTheLedger(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		ticket := storedTicket(t, sim)
		sim.Script(anyRequest, sursatest.Status(401))
		_, err := restart().Cards.CreateText(t.Context(), refunds, sursa.WithTicket(ticket))
		expect.Equal(t, "result", result(err), unknown)

		other, err := ticket.Derive("other")
		expect.NoError(t, err)
		_, err = create(t, restart(rotated), "b", sursa.WithTicket(other))
		expect.Matches(t, err, sursa.ErrCredentialChanged)
		mustCreate(t, restart(), "b", sursa.WithTicket(other))

		time.Sleep(year)
		expect.Equal(t, "an old ticket for what is done", mustCreate(t, restart(), "b", sursa.WithTicket(other)).Response.Recalled, true)
		other.Key = "late"
		_, err = create(t, restart(), "c", sursa.WithTicket(other))
		expect.Matches(t, err, sursa.ErrKeyExpired)
		expect.Equal(t, "it can be listed", l.Entries["late"].State, sursa.LedgerSent)
		expect.Equal(t, "cards", len(sim.Cards()), 2)
	})
}

func TestOtherWritesAreReplayedWhileTheyCanBe(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		ctx, key := t.Context(), sursa.WithIdempotencyKey
		sim.HandleReadOnly("POST /stores-nothing", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		for round, later := range []time.Duration{0, time.Hour, year} {
			time.Sleep(later)
			client, young := restart(), later < year
			hook, err := client.Webhooks.Create(ctx, hookParams, key("hook"))
			expect.NoError(t, err)
			expect.Equal(t, "webhook", fmt.Sprintln(hook.ID, hook.Secret != "", hook.Response.Recalled), fmt.Sprintln("hook_1", young, !young))
			var out struct{ ID string }
			_, doErr := client.Do(ctx, "POST", "/v1/cards/text", refunds, &out, key("do"))
			_, chatErr := collect(client.Chat.Stream(ctx, question, key("chat")))
			for _, err := range []error{doErr, chatErr} {
				if expect.Equal(t, "done", err == nil, young); !young {
					expect.Matches(t, err, sursa.ErrOutcomeUnknown)
					expect.Mentions(t, err, "keeps no answers, and Sursa's could not be had; the write took effect in an earlier call, so do not send it again")
					expect.Equal(t, "retryable", sursa.Retryable(err), false)
				}
			}
			expect.NoError(t, updating("card_1", "1")(ctx, client, key("update")))
			resp, err := client.Do(ctx, "POST", "/stores-nothing", nil, nil, key("once"), oneAttempt)
			expect.NoError(t, err)
			expect.Equal(t, "recalled", resp.Recalled, round > 0)
		}
		for _, key := range []string{"hook", "do", "update", "once"} {
			expect.Equal(t, key, sim.Executions(key), 1)
		}
	})
}

func TestALedgerBelongsToTheFirstCallerThatWorks(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		_, err := create(t, restart(sursa.WithAPIKey("mistyped")), "a", derived)
		expect.Equal(t, "a mistyped key", result(err), notDone)
		mustCreate(t, restart(), "a", derived)
		for _, other := range []sursa.Option{rotated, sursa.WithBaseURL(sim.URL + "/sandbox")} {
			for _, key := range []sursa.CallOption{derived, sursa.WithDerivedKey("new")} {
				_, err := create(t, restart(other), "a", key)
				expect.Matches(t, err, sursa.ErrCredentialChanged)
				expect.Mentions(t, err, "call the ledger's Adopt")
				expect.Equal(t, "retryable", sursa.Retryable(err), false)
			}
		}
		_, summary, _ := runBatch(t.Context(), t, 500, func(i int) string { return fmt.Sprint(i) }, creating(restart(rotated)))
		expect.Equal(t, "a job stops", summary.Total() < 100, true)
		expect.Equal(t, "requests", len(sim.Requests()), 2)

		expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
		for _, client := range []*sursa.Client{restart(rotated), restart()} {
			expect.Equal(t, "recalled", mustCreate(t, client, "a", derived).Response.Recalled, true)
		}
	})
}

func TestTwoFirstRunsAtOnceDoNotVouchForEachOther(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.Hold(500*time.Millisecond))
		var sandbox sync.WaitGroup
		sandbox.Go(func() { mustCreate(t, restart(rotated), "a", derived) })
		time.Sleep(time.Millisecond)
		_, err := create(t, restart(), "a", derived)
		expect.Matches(t, err, sursa.ErrCredentialChanged)
		mustCreate(t, restart(), "b", sursa.WithDerivedKey("b"))
		sandbox.Wait()
		_, err = create(t, restart(), "a", derived)
		expect.Matches(t, err, sursa.ErrCredentialChanged, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "cards", titles(sim), "b a")
	})
}

func TestARefusalDoesNotEraseAnotherCallsSend(t *testing.T) {
	for name, c := range map[string]struct {
		slow        roundTripFunc
		want, state string
	}{
		"a 401":             {answering(401, ""), unknown, "sent"},
		"a fresh rejection": {answering(422, `{"code":"a.b"}`, "X-Request-Id", "r"), notDone, "sent"},
		"a replay":          {answering(422, "", "Idempotency-Replayed", "true"), notDone, "not_done"},
		"a mismatch":        {answering(409, "api.idempotency_mismatch"), notDone, "taken"},
		"a success":         {answering(200, `{"id":"c"}`), done, "done"},
	} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
			_, err := create(t, restart(withBase(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				sim.Script(anyRequest, sursatest.CutBody())
				_, _ = create(t, restart(), "a", derived, oneAttempt) // another process, meanwhile
				return c.slow(r)
			}))), "a", derived)
			expect.Equal(t, name, result(err)+" "+string(l.Entries["article:7"].State), c.want+" "+c.state)
		})
	}
}

func TestALedgerThatFails(t *testing.T) {
	for failing, want := range map[sursa.LedgerState]string{"": unknown, sursa.LedgerSent: notDone, sursa.LedgerDone: done} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
			var log bytes.Buffer
			l.Fails = func(key string, writing sursa.LedgerState) bool { return key == "article:7" && writing == failing }
			_, err := create(t, restart(debugLogger(&log)), "a", derived)
			expect.Equal(t, "result", result(err), want)
			expect.Equal(t, "sent, and warned of", [2]bool{len(sim.Requests()) > 0, strings.Contains(log.String(), "ledger_error")}, [2]bool{want == done, want == done})
			if want != done {
				expect.Matches(t, err, memledger.ErrBroken)
				expect.Mentions(t, err, "repeat the call")
				expect.Equal(t, "retryable", sursa.Retryable(err), true)
			}
			l.Fails = nil
			mustCreate(t, restart(), "a", derived)
			expect.Equal(t, "cards", titles(sim), "a")
		})
	}
}

func TestAVerdictIsRecordedAfterACancellation(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.Status(429).WithRetryAfter("60"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := restart().Cards.CreateText(ctx, refunds, derived)
		expect.Equal(t, "result", result(err)+" "+string(l.Entries["article:7"].State), "not_done not_done")
		_, err = restart().Cards.CreateText(ctx, refunds, derived)
		expect.Equal(t, "canceled", errors.Is(err, context.Canceled) && !strings.Contains(err.Error(), "ledger failed"), true)
	})
}

func TestAWriteUnderTwoAPIKeysStaysUnknownInTheLedger(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.CutBody())
		client := restart(withBase(signing(sim.Transport(), sursatest.APIKey, "rotated")))
		for range 2 {
			_, err := create(t, client, "a", derived)
			expect.Matches(t, err, sursa.ErrCredentialChanged, sursa.ErrOutcomeUnknown)
		}
		expect.Equal(t, "cards", titles(sim), "a")
	})
}

func TestAVerdictDoesNotOverwriteWhatCameSince(t *testing.T) {
	replayedRejection := answering(422, "", "Idempotency-Replayed", "true")
	for name, c := range map[string]struct {
		change func(*sursa.LedgerEntry)
		answer roundTripFunc
	}{
		"marked done":        {func(e *sursa.LedgerEntry) { e.State, e.ID = sursa.LedgerDone, "theirs" }, answering(200, `{"id":"ours"}`)},
		"taken":              {func(e *sursa.LedgerEntry) { e.State = sursa.LedgerTaken }, replayedRejection},
		"another request":    {func(e *sursa.LedgerEntry) { e.Request = "other" }, replayedRejection},
		"another generation": {func(e *sursa.LedgerEntry) { e.Generation++ }, replayedRejection},
	} {
		remembering(t, func(t *testing.T, _ *sursatest.Server, l *memledger.Ledger, restart restarter) {
			var since sursa.LedgerEntry
			_, _ = create(t, restart(withBase(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				since = l.Entries["article:7"]
				since.Version++
				c.change(&since)
				l.Entries["article:7"] = since
				return c.answer(r)
			}))), "a", derived)
			expect.Equal(t, name, l.Entries["article:7"], since)
		})
	}
}

// Each call of the ledger fails in turn.
func TestNoFailureOfTheLedgerPassesInSilence(t *testing.T) {
	for _, key := range []sursa.CallOption{derived, sursa.WithIdempotencyKey("a#g2")} {
		for failing, reached := 0, true; reached; failing++ {
			remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
				calls, noticed := 0, false
				l.Fails = func(string, sursa.LedgerState) bool { calls++; return calls == failing+1 }
				observer := sursa.WithObserver(sursa.Observer{OnOutcome: func(_ context.Context, o sursa.Outcome) {
					noticed = noticed || errors.Is(o.Err, memledger.ErrBroken) || errors.Is(o.LedgerErr, memledger.ErrBroken)
				}})
				for range 3 {
					_, _ = create(t, restart(observer), "a", key)
				}
				reached = calls > failing
				expect.Equal(t, fmt.Sprint("noticed call ", failing), noticed, reached)
				expect.Equal(t, "cards", titles(sim), "a")
			})
		}
	}
}

func TestARecallTakesOneReadOfTheLedger(t *testing.T) {
	remembering(t, func(t *testing.T, _ *sursatest.Server, l *memledger.Ledger, restart restarter) {
		mustCreate(t, restart(), "a", derived)
		expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
		account, client, calls := l.Entries[" account"], restart(rotated), 0
		mustCreate(t, client, "a", derived)
		l.Fails = func(string, sursa.LedgerState) bool { calls++; return false }
		mustCreate(t, client, "a", derived)
		expect.Equal(t, "reads", calls, 1)
		expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
		expect.Equal(t, "adopting again changes nothing", l.Entries[" account"], account)
	})
}

func TestTheSameAPIKeyAtAnotherHostIsAnotherCaller(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		elsewhere := sursa.WithBaseURL("http://localhost")
		sim.Script(anyRequest, sursatest.CutBody())
		_, _ = create(t, restart(), "a", derived, oneAttempt)
		_, err := create(t, restart(elsewhere), "a", derived)
		expect.Matches(t, err, sursa.ErrCredentialChanged)

		_, _ = restart().Webhooks.Create(t.Context(), hookParams, sursa.WithIdempotencyKey("hook"))
		expect.NoError(t, accountOf(restart(elsewhere), l).Adopt(t.Context()))
		hook, err := restart(elsewhere).Webhooks.Create(t.Context(), hookParams, sursa.WithIdempotencyKey("hook"))
		expect.Equal(t, "recalled, and not asked for there", err == nil && hook.Response.Recalled, true)
	})
}

func TestADoneWriteIsNeverReportedAsNotDone(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		for range 2 {
			hook, err := restart().Webhooks.Create(t.Context(), hookParams, derived, oneAttempt)
			expect.Equal(t, "the secret", err == nil && hook.Secret != "", true)
		}
		hook, err := restart(withBase(answering(409, "api.idempotency_mismatch"))).Webhooks.Create(t.Context(), hookParams, derived)
		expect.Equal(t, "recalled", err == nil && hook.ID == sim.Webhooks()[0].ID, true)

		var out struct{ ID string }
		key := sursa.WithIdempotencyKey("do")
		_, err = restart().Do(t.Context(), "POST", "/v1/cards/text", refunds, &out, key)
		expect.NoError(t, err)
		_, err = restart().Do(t.Context(), "POST", "/v1/cards/text", question, &out, key)
		expect.Equal(t, "the id of a Do", asError(t, err).RecordedID, out.ID)

		sim.Always(anyRequest, sursatest.Status(503).WithRetryAfter("9"))
		start := time.Now()
		resp, err := restart().Do(t.Context(), "POST", "/v1/cards/text", refunds, nil, key)
		expect.Equal(t, "in an outage", err == nil && resp.Recalled && time.Since(start) < 10*time.Second, true)
		_, err = restart().Do(t.Context(), "POST", "/v1/cards/text", refunds, &out, key)
		expect.Equal(t, "an answer is worth waiting for", sursa.Retryable(err) && time.Since(start) > time.Minute, true)
		start = time.Now()
		hook, err = restart().Webhooks.Create(t.Context(), hookParams, derived)
		expect.Equal(t, "and so is a secret", err == nil && hook.Response.Recalled && time.Since(start) > time.Minute, true)
	})
}

func TestOnlyAnAPIKeyThatHasWorkedJoinsALedger(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		client := sim.Client(t, keysInTurn(new(atomic.Int64), sursatest.APIKey, "mistyped"))
		mustCreate(t, client, "a")
		expect.NoError(t, accountOf(client, l).Join(t.Context()))
		expect.Matches(t, accountOf(restart(sursa.WithAPIKey("mistyped")), l).Check(t.Context()), sursa.ErrCredentialChanged)
		expect.NoError(t, accountOf(restart(), l).Check(t.Context()))

		failing := sim.Client(t, sursa.WithAPIKeySource(func(context.Context) (string, error) { return "", memledger.ErrBroken }))
		expect.Matches(t, accountOf(failing, l).Check(t.Context()), memledger.ErrBroken)
		expect.Matches(t, accountOf(failing, l).Adopt(t.Context()), memledger.ErrBroken)
	})
}

func TestTheSameRejectedRequestKeepsItsKey(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		for range 3 {
			_, _ = create(t, restart(), "", derived)
		}
		wantOneRequestRepeated(t, sim.Requests(), 3)
	})
}
