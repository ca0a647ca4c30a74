package sursasync_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func version(id, title string, v int64) sursasync.Record {
	r := record(id, title)
	r.Version = v
	return r
}

func put(t *testing.T, m sursasync.Mirror, r sursasync.Record) sursasync.Change {
	t.Helper()
	change, err := m.Put(t.Context(), r)
	expect.NoError(t, err)
	return change
}

func remove(t *testing.T, m sursasync.Mirror, id string, v int64) sursasync.Change {
	t.Helper()
	change, err := m.Remove(t.Context(), id, v)
	expect.NoError(t, err)
	return change
}

// A step is one call on the record "a". A title of "" removes it.
type step struct {
	title   string
	version int64
	want    sursasync.Action
}

func TestWhichIsNewer(t *testing.T) {
	const create, update, keep, skip, del = sursasync.Create, sursasync.Update, sursasync.Keep, sursasync.Skip, sursasync.Delete
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ledger := open(t, place)
		for name, c := range map[string]struct {
			steps []step
			holds string
		}{
			"a lower version":                  {[]step{{"2", 2, create}, {"1", 1, skip}, {"", 1, skip}}, "2"},
			"a higher one with no change":      {[]step{{"x", 1, create}, {"x", 3, keep}, {"y", 2, skip}}, "x"},
			"a tie":                            {[]step{{"x", 1, create}, {"y", 1, update}}, "y"},
			"a tie with a removal":             {[]step{{"x", 1, create}, {"", 1, del}, {"x", 1, skip}}, ""},
			"a removal that comes first":       {[]step{{"", 2, keep}, {"1", 1, skip}, {"", 2, keep}}, ""},
			"a record that comes back":         {[]step{{"1", 1, create}, {"", 2, del}, {"3", 3, create}, {"", 2, skip}}, "3"},
			"no version always applies":        {[]step{{"5", 5, create}, {"x", 0, update}, {"4", 4, skip}, {"", 0, del}, {"y", 0, create}}, "y"},
			"versions before the year of zero": {[]step{{"x", -5, create}, {"y", -6, skip}, {"z", -4, update}}, "z"},
		} {
			sim.Reset()
			m := mirrorOf(sim.Client(t), ledger.Account(name))
			for i, s := range c.steps {
				before := sim.Stats().Requests
				var change sursasync.Change
				if s.title == "" {
					change = remove(t, m, "a", s.version)
				} else {
					change = put(t, m, version("a", s.title, s.version))
				}
				expect.Equal(t, fmt.Sprint(name, ", step ", i), change.Action, s.want)
				expect.Equal(t, name+": a request", sim.Stats().Requests > before, s.want != keep && s.want != skip)
			}
			expect.Equal(t, name, held(sim)["a"], c.holds)
		}
	})
}

func TestTheIDOfACardComesFromTheLedger(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		cardID := func(m sursasync.Mirror) string {
			id, err := m.CardID(t.Context(), "a")
			expect.NoError(t, err)
			return id
		}
		expect.Equal(t, "before", cardID(m), "")
		for _, v := range []int64{2, 2, 1} {
			expect.Equal(t, "of a change", put(t, m, version("a", "A", v)).CardID, "card_1")
		}
		other := m
		other.Name = "other"
		expect.Equal(t, "ours and another mirror's", cardID(m)+","+cardID(other), "card_1,")
		expect.Equal(t, "another mirror removes nothing", remove(t, other, "a", 9).Action, sursasync.Keep)
		expect.Equal(t, "of its removal", remove(t, m, "a", 3).CardID, "card_1")
		expect.Equal(t, "after", cardID(m), "")
		expect.Equal(t, "requests", sim.Stats().Requests, 2)
	})
}

func TestARunGoesByVersionsToo(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for _, id := range []string{"stale", "same", "removed"} {
			put(t, m, version(id, "Live", 5))
		}
		remove(t, m, "removed", 6)
		listing := listOf(nil, version("stale", "Listed", 4), version("same", "Live", 7), version("removed", "Listed", 6))
		got, err := m.Run(t.Context(), listing)
		expect.NoError(t, err)
		expect.Equal(t, "summary", got, summary{Created: 1, Unchanged: 1, Superseded: 1})
		expect.Equal(t, "the higher version was recorded", put(t, m, version("same", "Old", 6)).Action, sursasync.Skip)

		m.Refresh = true // as after the source's versions have been reset
		_, err = m.Run(t.Context(), listing)
		expect.NoError(t, err)
		m.Refresh = false
		put(t, m, version("stale", "Edited", 5))
		wantHeld(t, sim, source{"stale": "Edited", "same": "Live", "removed": "Listed"})
	})
}

func TestARunLeavesAloneWhatChangedSinceItBegan(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m, live := mirrorOf(sim.Client(t), open(t, place)), mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"edited": "0", "reverted": "0", "readded": "0", "removed": "0", "outranked": "0"})
		got, err := m.Run(t.Context(), func(yield func(sursasync.Record, error) bool) {
			put(t, live, record("edited", "Live"))
			put(t, live, record("reverted", "0"))
			put(t, live, version("outranked", "Live", 1))
			remove(t, live, "removed", 0)
			remove(t, live, "short-lived", 0)
			_, err := live.Apply(t.Context(), source{"readded": "0", "new": "Live"}.records())
			expect.NoError(t, err)
			listOf(nil, record("edited", "Listed"), record("reverted", "Listed"), record("removed", "Listed"), record("short-lived", "Listed"), version("outranked", "Listed", 2))(yield)
		})
		expect.NoError(t, err)
		expect.Equal(t, "summary", got, summary{Updated: 1, Superseded: 5})
		wantHeld(t, sim, source{"edited": "Live", "reverted": "0", "readded": "0", "new": "Live", "outranked": "Listed"})

		next := source{"edited": "Next", "reverted": "0", "new": "Live", "outranked": "Listed"}
		run(t, m, next)
		wantHeld(t, sim, next)
	})
}

func TestApplyDeletesNothingAndTakesAnIDTwice(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"a": "A", "b": "B"})
		got, err := m.Apply(t.Context(), listOf(nil, version("c", "2", 2), version("c", "1", 1), version("c", "3", 3), record("a", "A")))
		expect.NoError(t, err)
		expect.Equal(t, "summary", got, summary{Created: 1, Updated: 1, Unchanged: 1, Superseded: 1})
		wantHeld(t, sim, source{"a": "A", "b": "B", "c": "3"})
	})
}

func TestARemovedVersionIsKeptUntilPrune(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, source{"a": "A", "b": "B", "c": "C"})
		remove(t, m, "a", 5)
		time.Sleep(year)
		remove(t, m, "young", 5)
		run(t, m, source{"b": "B"})
		expect.Equal(t, "after a run", put(t, m, version("a", "Old", 4)).Action, sursasync.Skip)
		pruned, err := m.Ledger.Prune(t.Context(), time.Now().Add(-time.Hour))
		expect.Equal(t, "pruned", fmt.Sprint(pruned, err), "1 <nil>")
		expect.Equal(t, "a young one", put(t, m, version("young", "Old", 4)).Action, sursasync.Skip)
		expect.Equal(t, "after Prune", put(t, m, version("a", "Old", 4)).Action, sursasync.Create)
	})
}

func TestAWriteWithNoTimeToWaitSaysWhenToComeBack(t *testing.T) {
	for _, killed := range []bool{false, true} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
			sim.Script(everything, sursatest.GatewayTimeout(50*time.Second))
			_, err := failingOnce(t, sim, place, killed).Put(t.Context(), record("a", "Old"))
			expect.Mentions(t, err, "may have taken effect; run it again")

			var log bytes.Buffer
			m := mirrorOf(sim.Client(t, sursa.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))), open(t, place))
			short, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			_, err = m.Put(short, record("a", "New"))
			expect.Equal(t, "error", fmt.Sprintln(short.Err(), sursa.Retryable(err), errors.Is(err, sursa.ErrOutcomeUnknown)), "<nil> true false\n")
			expect.Equal(t, "within three timeouts", sursa.RetryAfter(err) <= 3*time.Minute, true)

			time.Sleep(sursa.RetryAfter(err) - time.Second)
			start := time.Now()
			put(t, m, record("a", "New"))
			expect.Equal(t, "the rest of the wait", time.Since(start), time.Second)
			expect.Equal(t, "logged", strings.Contains(log.String(), "waits for an earlier write"), true)
			time.Sleep(time.Hour)
			wantHeld(t, sim, source{"a": "New"})
		})
	}
}

func TestTheSameWriteDoesNotWaitAfterAKill(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.Script(everything, sursatest.GatewayTimeout(50*time.Second))
		_, _ = failingOnce(t, sim, place, true).Put(t.Context(), record("a", "Old"))
		m, start := mirrorOf(sim.Client(t), open(t, place)), time.Now()
		put(t, m, record("a", "Old"))
		expect.Equal(t, "wait", time.Since(start), 0)
		put(t, m, record("a", "New"))
		time.Sleep(time.Hour)
		wantHeld(t, sim, source{"a": "New"})
	})
}

func TestWritersOfOneRecordWaitOnlyForEachOthersRequests(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		sim.SetLatency(100 * time.Millisecond)
		start := time.Now()
		var writers sync.WaitGroup
		for _, title := range []string{"First", "First", "First", "Second", "Last"} { // with no versions, the later call wins
			m := mirrorOf(sim.Client(t), open(t, place))
			writers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := m.Put(ctx, record("a", title))
				expect.Equal(t, title, err, nil)
			})
			time.Sleep(time.Millisecond)
		}
		writers.Wait()
		expect.Equal(t, "it was quick", time.Since(start) < 300*time.Millisecond, true)
		wantHeld(t, sim, source{"a": "Last"})
	})
}

func TestAFrozenWriterUndoesNothing(t *testing.T) {
	for name, newer := range map[string]source{"an edit": {"a": "New", "b": "B"}, "a removal, which is forgotten": {"b": "B"}} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				m := mirrorOf(sim.Client(t), open(t, place))
				run(t, m, source{"a": "First", "b": "B"})
				sim.Script(everything, sursatest.Status(429).WithRetryAfter("1"))
				freeze := sync.OnceFunc(func() { time.Sleep(4 * time.Minute) })
				frozen := mirrorOf(sim.Client(t, sursa.WithObserver(sursa.Observer{OnAttempt: func(context.Context, sursa.Attempt) { freeze() }})), open(t, place))
				var old sync.WaitGroup
				old.Go(func() { _, _ = frozen.Put(t.Context(), record("a", "Old")) })
				time.Sleep(time.Second)
				run(t, m, newer)
				old.Wait()
				wantHeld(t, sim, newer)
			})
		})
	}
}

// No check can stop a request that is frozen after it has left the client.
func TestAWriterThatFindsItsClaimTakenLeavesTheRecordMarked(t *testing.T) {
	for name, newer := range map[string]source{"an edit": {"a": "New", "b": "B"}, "a removal": {"b": "B"}} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				m := mirrorOf(sim.Client(t), open(t, place))
				run(t, m, source{"a": "First", "b": "B"})
				sim.Script(everything, sursatest.Delay(4*time.Minute))
				frozen := mirrorOf(sim.Client(t, oneAttempt, sursa.WithObserver(sursa.Observer{OnOutcome: func(context.Context, sursa.Outcome) { time.Sleep(5 * time.Minute) }})), open(t, place))
				var old sync.WaitGroup
				old.Go(func() { _, _ = frozen.Put(t.Context(), record("a", "Old")) })
				time.Sleep(time.Second)
				run(t, m, newer)
				old.Wait()
				expect.Equal(t, "it has landed on top", held(sim)["a"], "Old")
				run(t, m, newer)
				wantHeld(t, sim, newer)
			})
		})
	}
}

func TestAClockThatIsAheadCostsABoundedWait(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		_, _ = failingOnce(t, sim, place, true).Put(t.Context(), record("a", "Old"))
		const nineHours = "32400000000"
		_, err := direct(t, place).ExecContext(t.Context(), "UPDATE sursa_records SET changed_at = changed_at + "+nineHours+", claimed_until = claimed_until + "+nineHours)
		expect.NoError(t, err)
		m, start := mirrorOf(sim.Client(t), open(t, place)), time.Now()
		for err = errSource; err != nil && time.Since(start) < time.Hour; time.Sleep(sursa.RetryAfter(err)) {
			short, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err = m.Put(short, record("a", "New"))
			cancel()
		}
		expect.Equal(t, "wait", time.Since(start), 3*time.Minute)
		wantHeld(t, sim, source{"a": "New"})
	})
}

func TestAPrefixIsRemembered(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		client, ledger := sim.Client(t), open(t, place)
		var reported []string
		for _, name := range []string{"one", "two"} {
			m := sursasync.Mirror{Client: client, Ledger: ledger, Name: name, Prefix: name + "/", Delete: true}
			run(t, m, source{"README.md": name, "old.md": "Old"})
			m.Report = func(c sursasync.Change) { reported = append(reported, c.ExternalID) }
			run(t, m, source{"README.md": name})

			m.Prefix = ""
			_, runErr := m.Run(t.Context(), source{"README.md": name}.records())
			_, applyErr := m.Apply(t.Context(), source{"README.md": name}.records())
			_, putErr := m.Put(t.Context(), record("README.md", name))
			_, idErr := m.CardID(t.Context(), "README.md")
			for _, err := range []error{runErr, applyErr, putErr, idErr} {
				expect.Mentions(t, err, fmt.Sprintf("has the Prefix %q", name+"/"))
				expect.Equal(t, "retryable", sursa.Retryable(err), false)
			}
		}
		expect.Equal(t, "reported", fmt.Sprint(reported), "[old.md old.md]")
		wantHeld(t, sim, source{"one/README.md": "one", "two/README.md": "two"})
	})
}

func TestWhateverChangesARequestChangesTheHash(t *testing.T) {
	type embedding struct{ sursa.TextCardParams }
	nested := func(y int) sursa.TextCardParams { return sursa.TextCardParams{Extra: map[string]any{"y": y}} }
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for i, x := range []any{"1", json.Number("1"), embedding{nested(1)}, embedding{nested(2)}, sursa.CardUpdateParams{Extra: nested(1).Extra}, sursa.CardUpdateParams{Extra: nested(2).Extra}} {
			for range 2 {
				put(t, m, sursasync.Record{ExternalID: "a", Params: sursa.TextCardParams{Title: "A", Extra: map[string]any{"x": x}}})
			}
			expect.Equal(t, "requests", sim.Stats().Requests, i+1)
		}
	})
}

func TestBadInputToALiveCallSendsNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for cause, r := range map[string]sursasync.Record{
			"ExternalID is empty": record("", "A"),
			"over 2000 bytes":     record(strings.Repeat("x", 2001), "A"),
			"has no Target":       {ExternalID: "a", Document: "A"},
			"could not be read":   {ExternalID: "a", Err: errSource},
			"Extra":               {ExternalID: "a", Params: sursa.TextCardParams{Extra: map[string]any{"x": make(chan int)}}},
		} {
			change, err := m.Put(t.Context(), r)
			expect.Mentions(t, err, cause)
			expect.Equal(t, cause, errors.Is(change.Err, err) && !sursa.Retryable(err), true)
		}
		m.ImportedAs = []string{""}
		_, err := m.Remove(t.Context(), "a", 0)
		expect.Matches(t, err, sursa.ErrInvalidKey)
		_, err = sursasync.Mirror{}.CardID(t.Context(), "a")
		expect.Mentions(t, err, "needs a Client")
		expect.Equal(t, "requests", sim.Stats().Requests, 0)
	})
}

func TestADryRunOfALiveCallChangesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		put(t, m, record("a", "A"))
		m.DryRun = true
		stored := dump(t, place)
		expect.Equal(t, "actions", fmt.Sprint(put(t, m, record("a", "B")).Action, " ", remove(t, m, "a", 1).Action), "update delete")
		m.Name = "new"
		expect.Equal(t, "in a new mirror", put(t, m, record("b", "B")).Action, sursasync.Create)
		expect.Equal(t, "nothing has changed", dump(t, place) == stored && sim.Stats().Requests == 1, true)
	})
}

func TestARunThatDeletesNothingLeavesAFailedPutToItsRepeat(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t, oneAttempt), open(t, place))
		m.Delete = false
		sim.Script(everything, sursatest.Status(429))
		_, _ = m.Put(t.Context(), version("new", "New", 5))
		run(t, m, source{"a": "A"})
		put(t, m, version("new", "New", 5))
		wantHeld(t, sim, source{"a": "A", "new": "New"})
	})
}

func TestNeitherARefreshNorPruneUndoesALiveChangeDuringARun(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		live := mirrorOf(sim.Client(t), open(t, place))
		refreshing := live
		refreshing.Refresh = true
		_, err := refreshing.Run(t.Context(), func(yield func(sursasync.Record, error) bool) {
			put(t, live, version("a", "X", 3))
			remove(t, live, "b", 0)
			time.Sleep(time.Second)
			_, err := live.Ledger.Prune(t.Context(), time.Now())
			listOf(err, version("a", "X", 1), record("b", "B"))(yield)
		})
		expect.NoError(t, err)
		put(t, live, version("a", "Y", 2))
		wantHeld(t, sim, source{"a": "X"})
	})
}

func TestAnIDWithNoCardIsFreeForAnotherMirror(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		for _, id := range []string{"a", "b", "c"} {
			put(t, m, record(id, "Ours"))
			_, _ = failingOnce(t, sim, place, true).Remove(t.Context(), id, 1)
			remove(t, m, id, 1) // beside the claim of the one that was killed
		}
		time.Sleep(time.Hour)
		other := m
		other.Name = "other"
		put(t, other, record("a", "Theirs"))
		remove(t, other, "b", 9)
		put(t, other, version("b", "Old", 8))
		wantHeld(t, sim, source{"a": "Theirs"})
		pruned, err := m.Ledger.Prune(t.Context(), time.Now().Add(-time.Minute))
		expect.Equal(t, "pruned", fmt.Sprint(pruned, err), "1 <nil>")
	})
}
