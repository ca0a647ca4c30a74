package sursasync_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// A source is titles by external id.
type source map[string]string

func sourceOf(n int) source {
	s := source{}
	for i := range n {
		s[strconv.Itoa(i)] = "Title"
	}
	return s
}

func record(id, title string) sursasync.Record {
	return sursasync.Record{ExternalID: id, Params: sursa.TextCardParams{Title: title}}
}

func listOf(end error, records ...sursasync.Record) iter.Seq2[sursasync.Record, error] {
	return func(yield func(sursasync.Record, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
		if end != nil {
			yield(sursasync.Record{}, end)
		}
	}
}

func (s source) list() (records []sursasync.Record) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		records = append(records, record(id, s[id]))
	}
	return records
}

func (s source) records() iter.Seq2[sursasync.Record, error] { return listOf(nil, s.list()...) }

func held(sim *sursatest.Server) source {
	s := source{}
	for _, card := range sim.CardsOf(sursatest.APIKey) {
		s[card.ExternalID] = card.Title
	}
	return s
}

func wantHeld(t *testing.T, sim *sursatest.Server, want source) {
	t.Helper()
	expect.Equal(t, "cards", fmt.Sprint(held(sim)), fmt.Sprint(want))
}

func mirrorOf(client *sursa.Client, ledger *sursasync.Ledger) sursasync.Mirror {
	return sursasync.Mirror{Client: client, Ledger: ledger, Name: "help", Delete: true}
}

func run(t *testing.T, m sursasync.Mirror, s source) sursasync.Summary {
	t.Helper()
	summary, err := m.Run(t.Context(), s.records())
	expect.NoError(t, err)
	return summary
}

type summary = sursasync.Summary

var errSource = errors.New("the source broke")

func TestOnlyChangesAreSent(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		odd := []string{"a/b", "é", "nul\x00", `"quoted"`, "a'--", " ", strings.Repeat("é", 1000)}
		s := sourceOf(2100) // more than a page
		for _, id := range odd {
			s[id] = "Odd"
		}
		expect.Equal(t, "first", run(t, m, s), summary{Created: 2107})
		time.Sleep(year)
		expect.Equal(t, "second", run(t, m, s), summary{Unchanged: 2107})
		s["1"], s["new"] = "Edited", "New"
		delete(s, "nul\x00")
		requests, stored := sim.Stats().Requests, dump(t, place)

		reports := map[bool][]string{}
		for _, m.DryRun = range []bool{true, false} {
			expect.Equal(t, "nothing has changed", sim.Stats().Requests == requests && dump(t, place) == stored, true)
			m.Report = func(c sursasync.Change) {
				reports[m.DryRun] = append(reports[m.DryRun], fmt.Sprintf("%s %q", c.Action, c.ExternalID))
			}
			expect.Equal(t, "third", run(t, m, s), summary{Created: 1, Updated: 1, Deleted: 1, Unchanged: 2105})
			expect.Equal(t, "reports", fmt.Sprint(slices.Sorted(slices.Values(reports[m.DryRun]))), `[create "new" delete "nul\x00" update "1"]`)
		}
		expect.Equal(t, "requests", sim.Stats().Requests-requests, 3)
		expect.Equal(t, "the ledger has let go", strings.Contains(dump(t, place), "nul"), false)
		wantHeld(t, sim, s)
	})
}

func TestEveryPartOfTheContentCounts(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for i, params := range []sursa.TextCardParams{
			{Title: "ab"}, {Title: "a", BodyMarkdown: "b"}, {Title: "a", BodyMarkdown: "b", Extra: map[string]any{"x": 1}}, {Title: "a", BodyMarkdown: "b", Extra: map[string]any{"x": 2}},
			{Title: "a", Extra: map[string]any{"x": sursa.TextCardParams{Extra: map[string]any{"y": 1}}}},
			{Title: "a", Extra: map[string]any{"x": &sursa.TextCardParams{Extra: map[string]any{"y": 2}}}},
		} {
			for range 2 {
				_, err := m.Run(t.Context(), listOf(nil, sursasync.Record{ExternalID: "a", Params: params}))
				expect.NoError(t, err)
			}
			expect.Equal(t, "requests", sim.Stats().Requests, i+1)
		}
	})
}

type noContent struct{ http.RoundTripper }

func (n noContent) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := n.RoundTripper.RoundTrip(r)
	if err == nil {
		resp.StatusCode, resp.ContentLength, resp.Body, err = http.StatusNoContent, 0, http.NoBody, resp.Body.Close()
	}
	return resp, err
}

func TestAnUpdateWithNoContentKeepsTheCardsID(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"a": "A", "b": "B"})
		m.Client = sim.Client(t, sursa.WithHTTPClient(&http.Client{Transport: noContent{sim.Transport()}}))
		run(t, m, source{"a": "A", "b": "Edited"})
		run(t, m, source{"a": "A"})
		wantHeld(t, sim, source{"a": "A"})
	})
}

func TestRefreshUndoesEditsInSursa(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		client := sim.Client(t)
		m, s := mirrorOf(client, open(t, place)), sourceOf(3)
		run(t, m, s)
		expect.NoError(t, client.Cards.Delete(t.Context(), "card_1"))
		_, err := client.Cards.Update(t.Context(), "card_2", sursa.CardUpdateParams{Title: new("Edited")})
		expect.NoError(t, err)
		m.Refresh = true
		expect.Equal(t, "summary", run(t, m, s), summary{Updated: 3})
		wantHeld(t, sim, s)

		expect.NoError(t, client.Cards.Delete(t.Context(), "card_2"))
		m.MaxDeletes = 3
		expect.Equal(t, "a card that is gone counts", run(t, m, source{}), summary{Deleted: 3})
		wantHeld(t, sim, source{})
	})
}

func TestDeletesAreGuarded(t *testing.T) {
	for name, c := range map[string]struct {
		had, has, maxDeletes int
		end                  error
		noDelete             bool
		left                 int
		want                 error
	}{
		"ten":                       {had: 20, has: 10, left: 10},
		"eleven":                    {had: 20, has: 9, left: 20, want: sursasync.ErrTooManyDeletes},
		"a tenth":                   {had: 200, has: 180, left: 180},
		"over a tenth":              {had: 200, has: 179, left: 200, want: sursasync.ErrTooManyDeletes},
		"a higher limit":            {had: 40, has: 1, maxDeletes: 39, left: 1},
		"a lower limit":             {had: 20, has: 18, maxDeletes: 1, left: 20, want: sursasync.ErrTooManyDeletes},
		"empty":                     {had: 2, left: 2, want: sursasync.ErrTooManyDeletes},
		"empty, under a high limit": {had: 2, maxDeletes: 1000, left: 2, want: sursasync.ErrTooManyDeletes},
		"cut with an error":         {had: 5, has: 4, maxDeletes: 1000, end: errSource, left: 5, want: errSource},
		"not asked for":             {had: 20, has: 2, noDelete: true, left: 20},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				m := mirrorOf(sim.Client(t), open(t, place))
				run(t, m, sourceOf(c.had))
				m.MaxDeletes, m.Delete = c.maxDeletes, !c.noDelete
				got, err := m.Run(t.Context(), listOf(c.end, sourceOf(c.has).list()...))
				expect.Matches(t, err, c.want)
				expect.Equal(t, "retryable", sursa.Retryable(err), false)
				expect.Equal(t, "cards", len(sim.Cards()), c.left)
				if c.end == nil {
					expect.Equal(t, "summary", got, summary{Unchanged: c.has, Deleted: c.had - c.left, Withheld: c.left - c.has})
				}
				if errors.Is(err, sursasync.ErrTooManyDeletes) { // do as it says
					m.MaxDeletes, _ = strconv.Atoi(err.Error()[strings.LastIndex(err.Error(), " ")+1:])
					run(t, m, sourceOf(c.has))
					wantHeld(t, sim, sourceOf(c.has))
				}
			})
		})
	}
}

func TestASourceThatEndsWithItsContextDeletesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, sourceOf(3))
		ctx, cancel := context.WithCancel(t.Context())
		_, err := m.Run(ctx, func(yield func(sursasync.Record, error) bool) {
			yield(record("0", "Title"), nil)
			cancel()
		})
		expect.Matches(t, err, context.Canceled)
		wantHeld(t, sim, sourceOf(3))
	})
}

func TestARecordThatFailsIsNotMissing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		client := sim.Client(t)
		m := mirrorOf(client, open(t, place))
		_, err := client.Cards.Upsert(t.Context(), "theirs", sursa.TextCardParams{Title: "Theirs"})
		expect.NoError(t, err)
		run(t, m, source{"a": "A", "b": "B", "c": "C", "d": "D"})
		got, err := m.Run(t.Context(), source{"a": "", "b": "\xff", "c": "C", "theirs": ""}.records())
		expect.Mentions(t, err, "the first record to fail")
		expect.Equal(t, "summary", got, summary{NotDone: 3, Unchanged: 1, Deleted: 1})
		wantHeld(t, sim, source{"a": "A", "b": "B", "c": "C", "theirs": "Theirs"})

		for _, id := range []string{"", "caf\xe9", strings.Repeat("x", 2001)} {
			_, err = m.Run(t.Context(), source{"c": "C", id: "Which?"}.records())
			expect.Mentions(t, err, "deletes nothing")
		}
		expect.Equal(t, "reverted, and still marked", run(t, m, source{"a": "A", "b": "B", "c": "C"}), summary{Updated: 2, Unchanged: 1})
		wantHeld(t, sim, source{"a": "A", "b": "B", "c": "C", "theirs": "Theirs"})
	})
}

func TestDuplicateIDs(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for _, want := range []summary{{Created: 1, NotDone: 1}, {Unchanged: 1, NotDone: 1}} {
			got, err := m.Run(t.Context(), listOf(nil, record("a", "First"), record("a", "First"), record("a", "Second")))
			expect.Matches(t, err, sursasync.ErrDuplicateID)
			expect.Equal(t, "summary", got, want)
		}
		m.Name = "other"
		_, err := m.Run(t.Context(), source{"a": "Other", "b": "B"}.records())
		expect.Matches(t, err, sursasync.ErrDuplicateID)
		expect.Mentions(t, err, `the mirror "help"`)
		run(t, m, source{"c": "C"})
		wantHeld(t, sim, source{"a": "First", "c": "C"})
	})
}

func TestOneRunAtATime(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m, second := mirrorOf(sim.Client(t), open(t, place)), mirrorOf(sim.Client(t), open(t, place))
		_, err := m.Run(t.Context(), func(func(sursasync.Record, error) bool) {
			time.Sleep(2 * time.Minute)
			_, err := second.Run(t.Context(), sourceOf(1).records())
			expect.Matches(t, err, sursasync.ErrBusy)
			expect.Equal(t, "retryable", sursa.Retryable(err), true)
			run(t, mirrorOf(m.Client, m.Ledger.Account("another")), source{})
			run(t, sursasync.Mirror{Client: m.Client, Ledger: m.Ledger, Name: "another"}, source{})
		})
		expect.NoError(t, err)
		expect.Equal(t, "afterwards", run(t, second, sourceOf(1)), summary{Created: 1})
	})
}

func TestAMirrorBelongsToOneOrganisation(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ledger, s := open(t, place), sourceOf(50)
		_, err := mirrorOf(sim.Client(t, sursa.WithAPIKey("mistyped")), ledger).Run(t.Context(), s.records())
		expect.Mentions(t, err, "401")
		run(t, mirrorOf(sim.Client(t), ledger), s)
		for _, other := range []sursa.Option{sandbox, rotated} {
			_, err = mirrorOf(sim.Client(t, other), ledger).Run(t.Context(), s.records())
			expect.Matches(t, err, sursa.ErrCredentialChanged)
			expect.Equal(t, "retryable", sursa.Retryable(err), false)
		}
		expect.NoError(t, ledger.Adopt(t.Context(), sim.Client(t, rotated)))
		expect.Equal(t, "adopted", run(t, mirrorOf(sim.Client(t, rotated), ledger), s), summary{Unchanged: 50})
	})
}

func TestAnOutageFailsNoRecord(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(20 * time.Millisecond)
		time.AfterFunc(50*time.Millisecond, func() { time.AfterFunc(4*time.Minute, sim.Always(everything, sursatest.Status(503))) })
		expect.Equal(t, "summary", run(t, mirrorOf(sim.Client(t), open(t, place)), sourceOf(300)), summary{Created: 300})
		wantHeld(t, sim, sourceOf(300))
	})
}

func TestStoppingLeavesNoUnknownWrite(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(9 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		m := mirrorOf(sim.Client(t), open(t, place))
		got, err := m.Run(ctx, sourceOf(40).records())
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
		expect.Equal(t, "stopped", got, summary{Created: 32, NotSent: 8})
		expect.Equal(t, "run again", run(t, m, sourceOf(40)), summary{Created: 8, Unchanged: 32})
	})
}

func TestALateWriteOfAnEarlierRun(t *testing.T) {
	for name, next := range map[string]source{"an edit": {"a": "2", "b": "B"}, "a removal": {"b": "B"}} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", killed: ", killed), func(t *testing.T) {
				inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
					ledger := open(t, place)
					run(t, mirrorOf(sim.Client(t), ledger), source{"b": "B"})
					sim.Script(everything, sursatest.GatewayTimeout(50*time.Second))
					dying := open(t, place)
					_, err := mirrorOf(sim.Client(t, oneAttempt, sursa.WithObserver(sursa.Observer{OnOutcome: func(context.Context, sursa.Outcome) {
						if killed {
							_ = dying.Close() // so it records nothing more
						}
					}})), dying).Run(t.Context(), source{"a": "1", "b": "B"}.records())
					expect.Matches(t, err, sursa.ErrOutcomeUnknown)

					start := time.Now()
					run(t, mirrorOf(sim.Client(t), ledger), next)
					expect.Equal(t, "it waited", time.Since(start) > 0, !killed)
					wantHeld(t, sim, next)
					time.Sleep(time.Hour)
					expect.Equal(t, "the late write is on top", maps.Equal(held(sim), next), !killed)
					run(t, mirrorOf(sim.Client(t), ledger), next)
					wantHeld(t, sim, next)
					expect.Equal(t, "at rest", run(t, mirrorOf(sim.Client(t), ledger), next), summary{Unchanged: len(next)})
				})
			})
		}
	}
}

func TestDeletesThatWereAllowedGoOnUnderTheUsualLimit(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t, oneAttempt), open(t, place))
		run(t, m, sourceOf(21))
		sim.SetLatency(time.Second)
		heal := sim.Always(everything, sursatest.FailOperation(500))
		m.MaxDeletes = 20
		_, err := m.Run(t.Context(), sourceOf(1).records())
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		heal()
		m.MaxDeletes = 0
		expect.Equal(t, "summary", run(t, m, sourceOf(1)), summary{Unchanged: 1, Deleted: 20})
	})
}

// Each run has a new client, meets faults, and may be stopped or lose its source.
func TestPropertyAfterARunThatEndsWellSursaHoldsTheSource(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		results := map[bool]int{}
		for seed := range uint64(6) {
			synctest.Test(t, func(t *testing.T) {
				random, sim, ledger := rand.New(rand.NewPCG(seed, 0)), sursatest.New(t), open(t, place).Account(fmt.Sprint(seed))
				theirs, err := sim.Client(t).Cards.Upsert(t.Context(), "theirs", sursa.TextCardParams{Title: "Theirs"})
				expect.NoError(t, err)
				var rates []sursatest.Rate
				for _, fault := range []sursatest.Fault{
					sursatest.DropBeforeCommit(), sursatest.DropAfterCommit(), sursatest.CutBody(), sursatest.NeverAnswer(), sursatest.Delay(40 * time.Second),
					sursatest.GatewayTimeout(45 * time.Second), sursatest.Status(503), sursatest.Status(429), sursatest.Status(404), sursatest.FailOperation(422),
				} {
					rates = append(rates, sursatest.Rate{Share: 0.025, Fault: fault})
				}
				sim.Randomly(everything, seed, rates...)
				sim.SetLatency(20 * time.Millisecond)

				s := source{"kept": "Kept"}
				for range 40 {
					for range random.IntN(6) {
						if id := strconv.Itoa(random.IntN(10)); random.IntN(3) == 0 {
							delete(s, id)
						} else {
							s[id] = strconv.Itoa(random.IntN(3)) // so that edits are often reverts
						}
					}
					ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond<<random.IntN(24))
					records := s.records()
					if random.IntN(8) == 0 {
						records = listOf(errSource, s.list()[:random.IntN(len(s))]...)
					}
					client := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: random.IntN(4)}))
					_, err := mirrorOf(client, ledger).Run(ctx, records)
					cancel()
					for _, pause := range []time.Duration{0, time.Duration(random.IntN(2)) * time.Hour} {
						if time.Sleep(pause); err == nil {
							want := maps.Clone(s)
							want["theirs"] = "Theirs"
							wantHeld(t, sim, want)
						}
					}
					results[err == nil]++
				}
				expect.Equal(t, "their card", sim.Cards()[0], sursatest.Card{ID: theirs.ID, ExternalID: "theirs", Title: "Theirs", Revision: 1})
			})
		}
		if min(results[true], results[false]) < 30 {
			t.Errorf("too little was tried: %v", results)
		}
	})
}
