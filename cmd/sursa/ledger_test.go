package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/internal/servertest"
	"github.com/sursa-go/sursa/sursatest"
)

func TestAnImportIsRunAgainOnAnyDayAndUnderANewAPIKey(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", strings.Replace(articles(20), "Article 1", "", 1))
		w.Setenv("SURSA_API_KEY", "mistyped")
		w.run("import a/b a --new", exitNeedsHelp, "401", "without --new")
		w.Setenv("SURSA_API_KEY", sursatest.APIKey)
		w.run("import a/b a", exitNeedsHelp, "19 done, 1 not done", "correct the record and run it again")
		w.write("a", articles(20))
		w.run("import a/b a", exitDone, "20 done")
		time.Sleep(25 * time.Hour)
		w.run("import a/b a", exitDone, "The ledger had 20")

		w.Setenv("SURSA_API_KEY", "rotated")
		w.run(w.advised(w.run("import a/b a", exitNeedsHelp), "adopt"), exitDone)
		w.run("import a/b a", exitDone, "The ledger had 20")
		w.wantCards(20)

		w.Setenv("SURSA_API_KEY", "sandbox")
		w.run("ledger adopt --account sandbox", exitNeedsHelp, "there is nothing in")
		w.run("import a/b a --account sandbox --new", exitDone, "20 done")
		expect.Equal(w, "the sandbox's cards", len(w.sim.CardsOf("sandbox")), 20)
	})
}

func TestEachRunUnderAQuotaGoesOnWhereTheLastStopped(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(180))
		for hour, line := range []string{"import a a --new", "import a a"} {
			w.sim.Script(everything, make([]sursatest.Fault, 60)...)
			nextHour := w.sim.Always(everything, sursatest.Status(429).WithRetryAfter("3600"))
			w.run(line, exitTryAgain, "Run it again in 1h0m0s")
			nextHour()
			w.wantCards(60 * (hour + 1))
		}
		w.run("import a a", exitDone)
		w.wantCards(180)
	})
}

func TestATrialNeitherBlocksNorPollutesAnotherServersImport(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(3))
		w.run("import a a --new", exitDone)
		w.sim.Reset()
		w.run("import a a --new --base-url http://localhost:0", exitDone)
		w.wantCards(3)
	})
}

func TestStatusGivesTheCommandsThatMendWhatItLists(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(2))
		w.write("docs/a.md", "A")
		w.sim.Script(everything, sursatest.FailOperation(422))
		w.run("mirror m docs --new --account 'a tenant'", exitNeedsHelp)
		stopFirst := w.sim.Always(sursatest.Match{IdempotencyKey: "-a:record:0"}, sursatest.DropAfterCommit())
		stopSecond := w.sim.Always(everything, sursatest.DropBeforeCommit())
		w.run("import --new -- -a a", exitTryAgain, "2 unknown")
		w.run("status", exitNeedsHelp, "Running its job again before")
		stopFirst()
		stopSecond()
		time.Sleep(25 * time.Hour)
		w.advised(w.run("import -- -a a", exitNeedsHelp, "2 unknown"), "mark-not-done")
		w.run("status --json", exitNeedsHelp, `"type":"unknown"`, `"external_id":"a.md","reason":"rejected","status_code":422`, `"accounts":2,"mirrors":1,"pending":1,"unknown":2`)
		w.run("status --account 'a tenant'", exitNeedsHelp, "unknown writes: 0")
		w.run("status --account mistyped", exitNeedsHelp, "there is nothing in")

		listed := w.run("status", exitNeedsHelp, "ACCOUNT UNKNOWN MIRROR RECORDS PENDING LAST RUN LAST SUCCESS", "a tenant 0 m 1 1", "rejected (status 422)")
		found := w.advised(listed, "-a:record:0 CARD_ID")
		w.run(found, exitWrongUse, "in place of CARD_ID")
		w.run(strings.Replace(found, "CARD_ID", w.sim.Cards()[0].ID, 1), exitDone)
		w.run(w.advised(listed, "-a:record:1\n"), exitDone)
		w.run("import -- -a a", exitDone, "2 done")
		w.run(strings.Replace(w.advised(listed, "mirror m"), "SOURCE", "docs", 1), exitDone, "1 created")
		w.run("status", exitDone)
		w.wantCards(3)
	})
}

func TestForgetPruneAndDropAccount(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", articles(2))
		w.run("import a a --new --workers 1", exitDone)
		expect.NoError(w, w.sim.Client(w).Cards.Delete(w.ctx, "card_1"))
		w.run("ledger forget 0", exitNeedsHelp, "NAME:record:ID")
		w.run("ledger forget a:record:0", exitDone)
		w.run("import a a", exitDone, "The ledger had 1")
		w.wantCards(2)

		w.Setenv("SURSA_API_KEY", "sandbox")
		w.run("mirror m a --new --account left", exitDone)
		w.run("ledger drop-account --account lefty", exitNeedsHelp, "there is nothing in")
		w.run("ledger drop-account --base-url https://sursa.invalid", exitWrongUse, "--account")
		w.run("ledger drop-account --account left", exitDone)
		w.run("mirror m a --account left", exitNeedsHelp, "does not have the mirror")
		w.run("status --json", exitDone, `"accounts":1`)

		w.Setenv("SURSA_API_KEY", sursatest.APIKey)
		time.Sleep(72 * time.Hour)
		w.run("ledger prune 2999-01-01", exitWrongUse, "in the past")
		w.run("ledger prune "+time.Now().Format(time.DateOnly), exitDone, "Forgot 2")
		w.run("import a a", exitNeedsHelp, "does not have the import")
		w.wantCards(4)
	})
}

func TestJobsMoveToPostgreSQLBehindPgBouncer(t *testing.T) {
	database := pgtest.ThroughPgBouncer(t, pgtest.NewPlainDatabase(t))
	down := "postgres://me:hunter@" + servertest.FreeAddress(t) + "/db"
	inWorld(t, func(w *world) {
		w.write("a", articles(100))
		w.run("import i a --new", exitDone)
		w.run("mirror m a --new", exitDone)
		w.run("status --ledger "+database, exitNeedsHelp, "no ledger")
		w.run("ledger copy "+database, exitDone)
		time.Sleep(25 * time.Hour)
		w.Setenv("SURSA_LEDGER", database)
		w.write("a", articles(200))
		w.run("import i a", exitDone, "The ledger had 100")
		w.run("mirror m a", exitDone, "100 created, 0 updated, 100 unchanged")
		w.run("status", exitDone, "m 200 0")
		w.wantCards(400)
		w.Setenv("SURSA_API_KEY", "rotated")
		advice := w.run("mirror m a --ledger "+strings.Replace(database, "anyone@", "anyone:hunter@", 1), exitNeedsHelp, "adopt --ledger LEDGER_URL")
		expect.Equal(w, "the password", strings.Contains(advice, "hunter"), false)
		expect.Equal(w, "the password", strings.Contains(w.run("mirror m a --ledger "+down, exitTryAgain), "hunter"), false)
	})
}
