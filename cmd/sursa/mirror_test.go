package main

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestAMirrorsFlags(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("all", articles(30))
		w.write("few", articles(5))
		w.write("none", "")
		w.write("cut", articles(28)+`{"id":28,"ti`)
		w.run("mirror m all --new", exitDone, "30 created")
		w.run("mirror m all", exitDone, "30 unchanged")
		w.run("mirror m all --refresh", exitDone, "30 updated")
		w.run("mirror m all --prefix a/", exitNeedsHelp, "would make every card again")
		w.run("mirror m few --delete", exitNeedsHelp, "25 withheld", "give --max-deletes 25")
		w.run("mirror m none --delete --max-deletes 99", exitNeedsHelp, "the source is empty", "give --max-deletes 30")
		w.run("mirror m cut --delete", exitNeedsHelp, "line 29", "deletes nothing")

		ledger := filepath.Join(defaultFolder(w.T), "sursa.db")
		before, _ := os.ReadFile(ledger)
		w.Setenv("SURSA_API_KEY", "")
		w.run("mirror m few --delete --max-deletes 25 --dry-run", exitDone, `delete "29"`)
		w.run("status", exitDone, "m 30 0")
		after, _ := os.ReadFile(ledger)
		expect.Equal(w, "the ledger is as it was", len(before) > 0 && string(after) == string(before), true)
		w.wantCards(30)

		w.Setenv("SURSA_API_KEY", sursatest.APIKey)
		w.run("mirror m few --delete --max-deletes 25", exitDone, "25 deleted")
		w.wantCards(5)
	})
}

func TestALostLedgerOrAMistypedNameStopsTheJob(t *testing.T) {
	for _, kind := range []string{"mirror", "import"} {
		inWorld(t, func(w *world) {
			w.write("docs/a.md", "A")
			w.run(kind+" help docs", exitNeedsHelp, "give --new")
			w.wantUntouched()
			w.run(kind+" help docs --new", exitDone)
			time.Sleep(25 * time.Hour)
			w.run(kind+" help docs --new", exitNeedsHelp, "leave out --new")
			for _, mistake := range []string{" hel docs", " help docs --account a", " help docs --ledger other.db"} {
				w.run(kind+mistake, exitNeedsHelp, "does not have the "+kind, "nothing was sent")
			}
			w.run(kind+" help docs", exitDone)
			w.remove(defaultFolder(w.T))
			w.run(kind+" help docs", exitNeedsHelp, "there is no ledger")
			expect.Equal(w, "requests", w.sim.Stats().Requests, 1)
		})
	}
}

func TestTwoRepositoriesKeepTheirOwnREADME(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a/README.md", "A")
		w.write("b/README.md", "B")
		for _, first := range []string{" --new", ""} {
			w.run("mirror a a --ledger a.db"+first, exitDone)
			w.Setenv("SURSA_LEDGER", "b.db\r\n")
			w.run("mirror b b"+first, exitDone)
		}
		w.wantIDs("a/README.md b/README.md")
		w.run("status --ledger b.db", exitDone, " b 1 0")
	})
}

func TestAMirrorTakesOverTheImportOfItsName(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, page := range []string{"a.md", "draft.md", "private.md"} {
			w.write("docs/"+page, "A")
		}
		const importing = "import help docs --ticket state/ticket --exclude priv* --workers 1"
		w.run(importing+" --new", exitDone)
		time.Sleep(25 * time.Hour)
		w.write("docs/a.md", "Edited")
		w.write("docs/draft.md", "---\ndraft: true\n---\n")
		mirroring := w.advised(w.run(importing, exitNeedsHelp), "mirror")
		w.write("docs/b.md", "B")
		w.run(mirroring, exitDone, "1 created, 1 updated", "the card card_2 for help:record:draft.md")
		w.run(importing, exitNeedsHelp, "b.md: the mirror")
		w.wantCards(3)
		expect.Equal(w, "the imported card", w.sim.Cards()[0].ID+" "+w.sim.Cards()[0].BodyMarkdown, "card_1 Edited")
	})
}

func TestAMirrorTakesOverUpsertsWithAnEmptyPrefix(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a.md", "A")
		w.run("upsert docs", exitDone)
		w.run("mirror m docs --new --prefix=", exitDone)
		w.run("mirror m docs --refresh", exitDone)
		w.wantIDs("a.md")
	})
}

func TestASecondRunExits75OrWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(1))
		w.write("b", articles(2))
		w.sim.Script(everything, sursatest.Hold(30*time.Second))
		var first sync.WaitGroup
		first.Go(func() { w.run("mirror m a --new", exitDone) })
		time.Sleep(1100 * time.Millisecond)
		w.run("mirror m b", exitTryAgain, "another run")
		w.run("mirror m b --wait 2s", exitTryAgain, "another run")
		w.run("mirror m b --wait 10m", exitDone, "Waiting up to 10m0s for another run", "1 created, 0 updated, 1 unchanged")
		first.Wait()
		w.wantCards(2)
	})
}

func TestARunSaysThatItWaitsForALateWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a.md", "Old")
		w.sim.Script(everything, sursatest.GatewayTimeout(30*time.Second))
		w.run("mirror m docs --new", exitDone)
		w.write("docs/a.md", "New")
		w.run("mirror m docs", exitDone, "because an earlier write to the same card may still arrive")
		time.Sleep(time.Hour)
		expect.Equal(w, "the card", w.card("m/a.md").BodyMarkdown, "New")
	})
}
