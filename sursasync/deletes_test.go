package sursasync_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func upsertOf(id string) sursatest.Match {
	return sursatest.Match{Path: "/v1/cards-by-external-id/" + id}
}

// distinct is a source whose records all differ, under ids that sort by their numbers.
func distinct(n int, title string) source {
	s := source{}
	for i := range n {
		s[fmt.Sprintf("%04d", i)] = fmt.Sprint(title, i)
	}
	return s
}

func TestMovesDoNotCountAsDeletes(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m, s := mirrorOf(sim.Client(t), open(t, place)), distinct(42, "Page ")
		run(t, m, s)
		for id, title := range distinct(12, "Page ") {
			delete(s, id)
			s["moved-"+id] = title
		}
		for _, m.DryRun = range []bool{true, false} {
			expect.Equal(t, "summary", run(t, m, s), summary{Created: 12, Deleted: 12, Unchanged: 30})
		}
		wantHeld(t, sim, s)
	})
}

func TestOneCreationExcusesOneDelete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, sourceOf(42))
		_, err := m.Run(t.Context(), source{"new": "Title"}.records())
		expect.Mentions(t, err, "41 of 42 are missing")
		expect.Equal(t, "cards", len(sim.Cards()), 43)
	})
}

func TestACardStaysWhileItsMoveFails(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"old.md": "Page", "gone.md": "Gone", "a": "A", "b": "B"})
		heal := sim.Always(upsertOf("new.md"), sursatest.FailOperation(422))
		renamed := source{"new.md": "Page", "a": "A", "b": "B"}
		for range 2 {
			got, err := m.Run(t.Context(), renamed.records())
			expect.Mentions(t, err, `"new.md"`)
			expect.Equal(t, "withheld", got.Withheld, 1)
			wantHeld(t, sim, source{"old.md": "Page", "a": "A", "b": "B"})
		}
		heal()
		run(t, m, renamed)
		wantHeld(t, sim, renamed)
	})
}

func TestAnUnreadableRecordKeepsItsCardAndHoldsUpNoDelete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"a": "A", "b": "B", "c": "C"})
		got, err := m.Run(t.Context(), listOf(nil, record("a", "A"), sursasync.Record{ExternalID: "b", Err: errSource}))
		expect.Matches(t, err, errSource)
		expect.Equal(t, "summary", got, summary{Unchanged: 1, NotDone: 1, Deleted: 1})
		wantHeld(t, sim, source{"a": "A", "b": "B"})
	})
}

func TestRecordsThatAlwaysFailHoldUpNoDelete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, distinct(100, "Old "))
		s := distinct(95, "Old ")
		for id, title := range distinct(10, "New ") {
			s[id] = title
			sim.Always(upsertOf(id), sursatest.FailOperation(500))
		}
		got, err := m.Run(t.Context(), s.records())
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "summary", got, summary{Unchanged: 85, Unknown: 10, Deleted: 5})
		wantHeld(t, sim, distinct(95, "Old "))
	})
}

func TestRecordsThatAlwaysFailStarveNoOthers(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(20 * time.Millisecond)
		m, s := mirrorOf(sim.Client(t), open(t, place)), distinct(1000, "Page ")
		for id := range distinct(45, "") {
			sim.Always(upsertOf(id), sursatest.FailOperation(500))
		}
		for range 2 {
			_, err := m.Run(t.Context(), s.records())
			expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		}
		expect.Equal(t, "cards", len(sim.Cards()), 955)
	})
}

func TestAServiceThatFailsEverythingStopsARun(t *testing.T) {
	for _, fault := range []sursatest.Fault{sursatest.FailOperation(500), sursatest.Status(401)} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
			m := mirrorOf(sim.Client(t), open(t, place))
			run(t, m, source{"missing": "Missing"})
			sim.SetLatency(20 * time.Millisecond)
			sim.Always(everything, fault)
			for range 3 {
				got, err := m.Run(t.Context(), distinct(2000, "Page ").records())
				if err == nil || got.Unknown+got.NotDone > 300 {
					t.Errorf("it ground on: %v", got)
				}
			}
			for _, r := range sim.Requests() {
				expect.Equal(t, "method", r.Method, "PUT")
			}
		})
	}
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
		"a page of one":             {had: 11, has: 1, left: 11, want: sursasync.ErrTooManyDeletes},
		"over half":                 {had: 5, has: 2, left: 5, want: sursasync.ErrTooManyDeletes},
		"one of two":                {had: 2, has: 1, left: 1},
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
					expect.Equal(t, "it names Apply", strings.Contains(err.Error(), "Apply"), c.has > 0)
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

func TestWhatHoldsUpTheDeletes(t *testing.T) {
	for name, c := range map[string]struct {
		troubled func(*testing.T, *sursatest.Server, string) sursasync.Record
		deleted  int
	}{
		"not a record with no time to wait": {func(t *testing.T, sim *sursatest.Server, place string) sursasync.Record {
			sim.Script(everything, sursatest.GatewayTimeout(50*time.Second))
			_, _ = failingOnce(t, sim, place, false).Put(t.Context(), record("a", "Late"))
			return record("a", "New")
		}, 1},
		"not a record that another call could not read": {func(t *testing.T, sim *sursatest.Server, _ string) sursasync.Record {
			_, err := sim.Client(t, sursa.WithAPIKey("mistyped")).Cards.Get(t.Context(), "x")
			return sursasync.Record{ExternalID: "a", Err: errors.Join(err, sursatest.UnknownError())}
		}, 1},
		"a 401": {func(_ *testing.T, sim *sursatest.Server, _ string) sursasync.Record {
			sim.Script(everything, sursatest.Status(401))
			return record("a", "New")
		}, 0},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
			m := mirrorOf(sim.Client(t), open(t, place))
			run(t, m, source{"a": "A", "b": "B", "gone": "Gone"})
			troubled := c.troubled(t, sim, place)
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			got, err := m.Run(ctx, listOf(nil, record("b", "B"), troubled))
			expect.Equal(t, name, fmt.Sprint(got.Deleted, got.Unknown, err != nil), fmt.Sprint(c.deleted, 0, true))
		})
	}
}

func TestARunThatStopsBeforeItHasTriedAllDeletesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"gone": "Gone"})
		sim.Always(sursatest.Match{Method: "PUT"}, sursatest.FailOperation(500))
		got, _ := m.Run(t.Context(), distinct(100, "Page ").records())
		expect.Equal(t, "some were not sent", got.NotSent > 0, true)
		wantHeld(t, sim, source{"gone": "Gone"})
	})
}

func TestEachRunGetsFurtherPastRecordsThatAlwaysFail(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t, oneAttempt), open(t, place))
		m.Workers = 1
		for id := range distinct(45, "") {
			sim.Always(upsertOf(id), sursatest.FailOperation(500))
		}
		for range 5 {
			_, _ = m.Run(t.Context(), distinct(100, "Page ").records())
		}
		expect.Equal(t, "cards", len(sim.Cards()), 55)
	})
}

func TestRecordsThatWereTouchedDoNotCountAsDeletes(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, sourceOf(20))
		got, err := m.Run(t.Context(), func(yield func(sursasync.Record, error) bool) {
			_, err := m.Apply(t.Context(), sourceOf(19).records())
			yield(record("0", "Title"), err)
		})
		expect.NoError(t, err)
		expect.Equal(t, "summary", got, summary{Unchanged: 1, Superseded: 18, Deleted: 1})
	})
}

func TestACardWhoseUpsertsAllFailCanBeDeleted(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		put(t, m, record("a", "A"))
		sim.Always(upsertOf("a"), sursatest.FailOperation(500))
		_, _ = m.Put(t.Context(), record("a", "Edited"))
		remove(t, m, "a", 0)
		wantHeld(t, sim, source{})
	})
}

func TestACardThatWasMadeAnewWithNoAnswerIsDeleted(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t, oneAttempt), open(t, place))
		expect.NoError(t, m.Client.Cards.Delete(t.Context(), put(t, m, record("a", "A")).CardID))
		sim.Script(everything, sursatest.CutBody())
		_, _ = m.Put(t.Context(), record("a", "Edited"))
		remove(t, m, "a", 0)
		wantHeld(t, sim, source{})
	})
}
