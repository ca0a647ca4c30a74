package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursatest"
)

// These follow the advice in docs/on-call.md and docs/ci.md that no other test does.

func TestGoingOnAfterTheLedgerIsLost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(2))
		w.write("docs/a.md", "Old")
		w.run("import i a --new --ledger live/sursa.db", exitDone)
		w.run("mirror m docs --new --ledger live/sursa.db", exitDone)
		w.run("ledger copy backup.db --ledger live/sursa.db", exitDone)
		w.run("ledger copy backup.db --ledger live/sursa.db", exitNeedsHelp, "not empty")
		time.Sleep(48 * time.Hour)
		w.write("a", articles(4))
		w.write("docs/a.md", "New")
		w.run("import i a --ledger live/sursa.db", exitDone)
		w.run("mirror m docs --ledger live/sursa.db", exitDone)
		w.write("docs/a.md", "Old")
		w.remove("live")
		time.Sleep(12 * time.Hour)

		w.run("ledger copy live/sursa.db --ledger backup.db", exitDone)
		w.run("import i a --ledger live/sursa.db", exitDone, "4 done")
		w.run("mirror m docs --refresh --ledger live/sursa.db", exitDone)
		expect.Equal(w, "the card", w.card("m/a.md").BodyMarkdown, "Old")

		w.remove("live") // and there is no backup
		time.Sleep(48 * time.Hour)
		w.run("mirror m docs --new --ledger live/sursa.db", exitDone)
		w.write("a", strings.TrimPrefix(articles(5), articles(4)))
		w.run("import i a --new --ledger live/sursa.db", exitDone, "1 done")
		w.wantCards(6)
	})
}

func TestStartingAgainAfterATakenOverImportsLedgerIsLost(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(1))
		w.run("import m a --new", exitDone)
		w.run("mirror m a --new", exitDone)
		w.remove(defaultFolder(w.T))
		expect.NoError(w, w.sim.Client(w).Cards.Delete(w.ctx, "card_1"))
		w.run("mirror m a --new", exitDone)
		w.wantIDs("0")
	})
}

func TestACardIsBroughtBackAndThenItsTenantLeaves(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(2))
		w.run("mirror m a --new --account t", exitDone)
		expect.NoError(w, w.sim.Client(w).Cards.Delete(w.ctx, "card_1"))
		w.run("mirror m a --refresh --account t", exitDone)
		w.wantIDs("0 1")
		w.run("mirror m - --delete --max-deletes 2 --account t", exitDone)
		w.run("ledger drop-account --account t", exitDone)
		w.run("status --json", exitDone, `"accounts":0`)
		w.wantCards(0)
	})
}

func TestAnAPIKeyIsReplacedInTheMiddleOfAnImport(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(3))
		mend := w.sim.Always(sursatest.Match{IdempotencyKey: "i:record:2"}, sursatest.DropAfterCommit())
		w.run("import i a --new", exitTryAgain, "1 unknown")
		mend()
		w.Setenv("SURSA_API_KEY", "rotated")
		w.run("ledger adopt", exitDone)
		printed := w.run("import i a", exitNeedsHelp, "2 done, 0 not done, 1 unknown")
		expect.Equal(w, "it advises adopting again", strings.Contains(printed, "ledger adopt"), false)
		made := slices.IndexFunc(w.sim.Cards(), func(c sursatest.Card) bool { return c.Title == "Article 2" })
		w.run(strings.Replace(w.advised(printed, "mark-done"), "CARD_ID", w.sim.Cards()[made].ID, 1), exitDone)
		w.run("import i a", exitDone)
		w.wantCards(3)
	})
}

func TestAPipelineWhoseDiskDoesNotLast(t *testing.T) {
	database := pgtest.NewPlainDatabase(t)
	inWorld(t, func(w *world) {
		w.Setenv("SURSA_LEDGER", database)
		checkOut := func(pages ...string) {
			w.remove("docs")
			w.remove(defaultFolder(w.T))
			for _, page := range pages {
				w.write("docs/"+page, page)
			}
		}
		const afterMerge = "mirror handbook docs --delete --wait 10m"
		checkOut("a.md", "b.md")
		w.run(afterMerge, exitNeedsHelp, "there is no ledger")
		w.run("mirror handbook docs --new", exitDone)

		checkOut("a.md", "c.md")
		w.Setenv("SURSA_API_KEY", "")
		w.run("mirror handbook docs --delete --dry-run", exitDone, `create "c.md"`, `delete "b.md"`)
		w.Setenv("SURSA_API_KEY", sursatest.APIKey)
		mend := w.sim.Always(everything, sursatest.Status(503))
		w.run(afterMerge, exitTryAgain)
		mend()
		w.run(afterMerge, exitDone)
		w.wantIDs("handbook/a.md handbook/c.md")
	})
}

func TestExcludingWhatASiteHides(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, page := range []string{"a.md", "a/_partial.mdx", "_includes/a.md", "internal/a/b.md"} {
			w.write("docs/"+page, "Text")
		}
		w.run("upsert docs --exclude '_*' --exclude 'internal/**'", exitDone)
		w.wantIDs("a.md")
	})
}
