package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// Users have ledgers and tickets like these. If a test here fails, mend the code and leave them.

func (w *world) createAsTheSyncProgramDid(ids ...string) {
	for _, id := range ids {
		_, err := w.sim.Client(w).Cards.CreateText(w.ctx, sursa.TextCardParams{Title: "Article " + id, BodyMarkdown: "Text"}, sursa.WithIdempotencyKey("a%2Fb:record:"+id))
		expect.NoError(w, err)
	}
}

// The sync program of format 2 made the sample, with -import a/b of three articles and -mirror help of these pages.
func TestJobsOfTheSyncProgramCarryOn(t *testing.T) {
	sample, err := os.ReadFile("testdata/sync-program.db")
	expect.NoError(t, err)
	inWorld(t, func(w *world) {
		w.Setenv("SURSA_BASE_URL", "http://127.0.0.1:36577") // the sample's; the simulator is in memory
		ledger := filepath.Join(defaultFolder(w.T), "sursa.db")
		w.write(ledger, string(sample))
		w.createAsTheSyncProgramDid("0", "1", "2")
		for _, page := range [][2]string{
			{"README.md", "# Welcome\n\nHello.\n"}, {"billing/refunds.md", "---\ntitle: Refunds\n---\n\nWithin 14 days.\n"}, {"notes.md", "Intro.\n\n## See also\n"},
		} {
			w.write("docs/"+page[0], page[1])
			_, err := w.sim.Client(w).Cards.Upsert(w.ctx, page[0], sursa.TextCardParams{Title: "As it was sent"})
			expect.NoError(w, err)
		}
		time.Sleep(48 * time.Hour)

		w.run("status", exitDone, "help 3 0")
		w.run("mirror help docs --dry-run", exitDone, "1 updated, 2 unchanged")
		w.run("ledger copy backup.db", exitDone)
		looked, _ := os.ReadFile(ledger)
		expect.Equal(w, "looking has not upgraded it", string(looked) == string(sample), true)

		w.write("a", articles(4))
		w.run("import a/b a", exitDone, "4 done", "The ledger had 3")
		w.remove("docs/README.md")
		w.run("mirror help docs --delete --json", exitDone, `"external_id":"notes.md","card_id":"card_6"`, `"created":0,"updated":1,"unchanged":1,"deleted":1`)
		var ids []string
		for _, card := range w.sim.Cards() {
			ids = append(ids, card.ID)
		}
		expect.Equal(w, "cards", fmt.Sprint(ids), "[card_1 card_2 card_3 card_5 card_6 card_7]")
		expect.Equal(w, "the title", w.card("notes.md").Title, "notes")
	})
}

func (w *world) saveTicket(path, key string) {
	date, err := json.Marshal(time.Now())
	expect.NoError(w, err)
	w.write(path, `{"Key":"`+key+`","FirstAttemptAt":`+string(date)+`,"Credential":"f02a9101fff6d01c55264b7928353766"}`+"\n")
}

func TestAnImportWithATicketIsHeldToIt(t *testing.T) {
	inWorld(t, func(w *world) {
		path := filepath.Join(defaultFolder(w.T), "a%2Fb.ticket")
		w.createAsTheSyncProgramDid("0", "2")
		w.write("two", articles(2))
		w.write("four", articles(4))
		w.write(path, "")
		w.run("import a/b two", exitNeedsHelp, "refusing", "damaged")
		w.saveTicket(path, "other")
		w.run("import a/b two", exitNeedsHelp, "refusing", `"other"`)
		w.saveTicket(path, "a%2Fb")
		w.run("import a/b two --new", exitNeedsHelp, "leave out --new")
		w.run("mirror a/b two --new", exitNeedsHelp, `run "sursa import" first`)
		w.run("import a/b two", exitDone, "2 done")
		w.wantCards(3)

		time.Sleep(25 * time.Hour)
		listed := w.run("import a/b four", exitNeedsHelp, "24 hours", "2 done, 0 not done, 2 unknown")
		w.wantCards(3)
		w.run("ledger mark-done a%2Fb:record:2 card_2", exitDone)
		w.run(w.advised(listed, "mark-not-done a%2Fb:record:3"), exitDone)
		w.run("import a/b four", exitDone, "4 done")
		w.wantCards(4)
	})
}

func TestTheLedgerIsBesideANamedTicket(t *testing.T) {
	inWorld(t, func(w *world) {
		w.createAsTheSyncProgramDid("0")
		w.write("a", articles(2))
		w.run("import a/b a --ticket state/ticket", exitNeedsHelp, "nothing was sent")
		w.saveTicket("state/ticket", "a%2Fb")
		w.run("import a/b a --ticket state/ticket --json", exitDone, `"external_id":"0","card_id":"card_1"`)
		w.run("status --ledger state/sursa.db", exitDone)
		w.wantCards(2)
	})
}
