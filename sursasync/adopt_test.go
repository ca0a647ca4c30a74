package sursasync_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func takingOver(client *sursa.Client, ledger *sursasync.Ledger) sursasync.Mirror {
	return sursasync.Mirror{Client: client, Ledger: ledger, Name: "help", Prefix: "help/", ImportedAs: []string{"article"}, Delete: true}
}

func titlesByCardID(sim *sursatest.Server) source {
	titles := source{}
	for _, card := range sim.Cards() {
		titles[card.ID] = card.Title
	}
	return titles
}

func TestAMirrorTakesOverAnImport(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		const records = 1000
		ledger := open(t, place)
		someFaults(sim, 1)
		ids, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger)), records)
		expect.NoError(t, err)
		time.Sleep(30 * 24 * time.Hour)

		m, s := takingOver(sim.Client(t, sursa.WithLedger(ledger)), ledger), source{}
		remove(t, m, "0", 0) // which the mirror has never seen
		for i := 1; i < records; i++ {
			s[strconv.Itoa(i)] = fmt.Sprint("Edited ", i)
		}
		expect.Equal(t, "first", run(t, m, s), summary{Updated: records - 1})
		for i := 1; i <= 50; i++ {
			delete(s, strconv.Itoa(i))
		}
		s["999"] = "Edited again"
		expect.Equal(t, "second", run(t, m, s), summary{Updated: 1, Deleted: 50, Unchanged: records - 52})

		want := source{}
		for id, title := range s {
			i, _ := strconv.Atoi(id)
			want[ids[i]] = title
		}
		expect.Equal(t, "cards", fmt.Sprint(titlesByCardID(sim)), fmt.Sprint(want))
	})
}

func TestWhatAnImportLeftUnfinished(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger := t.Context(), open(t, place)
		importer := sim.Client(t, sursa.WithLedger(ledger), oneAttempt)
		sim.Script(everything, sursatest.Fault{}, sursatest.CutBody(), sursatest.FailOperation(422))
		for i := range 3 {
			_, _ = importer.Cards.CreateText(ctx, article(i), keyOf(i))
		}
		expect.NoError(t, importer.Cards.Delete(ctx, "card_1"))
		time.Sleep(year)

		m, s := takingOver(sim.Client(t), ledger), source{"0": "Gone", "1": "Unknown", "2": "Rejected", "3": "New"}
		got, err := m.Run(ctx, s.records())
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		expect.Mentions(t, err, `MarkDone or MarkNotDone with the key "article:1"`)
		expect.Equal(t, "summary", got, summary{Created: 2, Updated: 1, Unknown: 1})
		_, err = m.Remove(ctx, "1", 0)
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)

		expect.NoError(t, ledger.MarkDone(ctx, "article:1", "card_2"))
		run(t, m, s)
		wantHeld(t, sim, source{"help/0": "Gone", "": "Unknown", "help/2": "Rejected", "help/3": "New"})
		wantOneCardEach(t, sim.Cards(), 4)
	})
}

func TestAnAdoptedCardsLateUpdateIsWaitedFor(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ledger := open(t, place)
		_, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger)), 1)
		expect.NoError(t, err)
		sim.Script(everything, sursatest.GatewayTimeout(30*time.Second))
		m, start := takingOver(sim.Client(t, oneAttempt), ledger), time.Now()
		_, err = m.Put(t.Context(), record("0", "Old"))
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		put(t, m, record("0", "Old"))
		expect.Equal(t, "the wait of the same write", time.Since(start), 0)
		put(t, takingOver(sim.Client(t), ledger), record("0", "New"))
		time.Sleep(time.Hour)
		expect.Equal(t, "cards", fmt.Sprint(titlesByCardID(sim)), "map[card_1:New]")
	})
}
