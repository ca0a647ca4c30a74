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
					_, err := failingOnce(t, sim, place, killed).Run(t.Context(), source{"a": "1", "b": "B"}.records())
					expect.Matches(t, err, sursa.ErrOutcomeUnknown)

					start := time.Now()
					run(t, mirrorOf(sim.Client(t), ledger), next)
					expect.Equal(t, "it waited, for three timeouts at most", time.Since(start) > 0 && time.Since(start).Round(time.Second) <= 3*time.Minute, true)
					time.Sleep(time.Hour)
					wantHeld(t, sim, next)
					expect.Equal(t, "at rest", run(t, mirrorOf(sim.Client(t), ledger), next), summary{Unchanged: len(next)})
				})
			})
		}
	}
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
					m := mirrorOf(client, ledger)
					m.MaxDeletes = 10
					_, err := m.Run(ctx, records)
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

func TestAnAPIKeyThatRotatesDuringARunIsRecordedAtOnce(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		sim.SetLatency(time.Second)
		rotation := time.Now().Add(1500 * time.Millisecond)
		time.AfterFunc(2500*time.Millisecond, stop)
		client := sim.Client(t, sursa.WithAPIKeySource(func(context.Context) (string, error) {
			if time.Now().Before(rotation) {
				return sursatest.APIKey, nil
			}
			return "rotated", nil
		}))
		_, err := mirrorOf(client, open(t, place)).Run(ctx, sourceOf(200).records())
		expect.Matches(t, err, context.Canceled)
		run(t, mirrorOf(sim.Client(t, rotated), open(t, place)), sourceOf(200))
		wantHeld(t, sim, sourceOf(200))
	})
}

func TestWorkersBoundRequests(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(time.Second)
		m, start := mirrorOf(sim.Client(t), open(t, place)), time.Now()
		m.Workers = 4
		run(t, m, sourceOf(40))
		expect.Equal(t, "time", time.Since(start), 10*time.Second)
	})
}
