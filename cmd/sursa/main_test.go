package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestWrongUse(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a.jsonl", articles(1))
		for line, message := range map[string]string{
			"":                                          "name one of the commands",
			"miror a a.jsonl":                           "name one of the commands",
			"ledger":                                    "mark-done",
			"mirror a.jsonl":                            "mirror NAME SOURCE",
			"mirror '' a.jsonl --new":                   "empty",
			"upsert a.jsonl --delete":                   "unknown flag",
			"upsert a.jsonl --workers 0":                "--workers",
			"upsert a.jsonl --base-url ''":              "--base-url is empty",
			"upsert a.jsonl --base-url ftp://a":         "base URL",
			"upsert . --exclude [":                      "not a valid pattern",
			"upsert a.jsonl --exclude a":                "for a folder",
			"mirror a a.jsonl --new --ledger ''":        "--ledger is empty",
			"mirror a a.jsonl --new --ledger ~/a.db":    `without "~"`,
			"mirror a a.jsonl --max-deletes 5":          "goes with --delete",
			"mirror a a.jsonl --delete --max-deletes 0": "leave out --delete",
			"-file a.jsonl":                             "CHANGELOG.md",
			"-base-url http://127.0.0.1:0 -file a.jsonl -mirror a -delete": "CHANGELOG.md",
			"--file=a.jsonl --import=a":                                    "CHANGELOG.md",
			"-mark-not-done a":                                             "CHANGELOG.md",
		} {
			w.run(line, exitWrongUse, message)
		}
		w.run("upsert missing.jsonl", exitNeedsHelp, "missing.jsonl")
		w.run("help mirror", exitDone, "--max-deletes")
		w.run("completion bash", exitDone, "sursa")
		w.Setenv("SURSA_API_KEY", "")
		w.run("import a a.jsonl --new", exitWrongUse, "set SURSA_API_KEY")
		w.wantUntouched()
	})
}

func (w *world) wantUntouched() {
	w.Helper()
	_, err := os.Stat(defaultFolder(w.T))
	expect.Matches(w, err, os.ErrNotExist)
	expect.Equal(w, "requests", w.sim.Stats().Requests, 0)
}

func TestASimulationAndADryRunTouchNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a.jsonl", articles(40))
		w.Setenv("SURSA_API_KEY", "")
		w.run("upsert a.jsonl --simulate", exitDone, "Simulated, so nothing was sent to Sursa: 40 done")
		w.run("import a a.jsonl --simulate", exitDone, "Simulated", "40 done")
		w.run("mirror a a.jsonl --simulate --new --json", exitDone, `"simulated":true`, `"created":40`)
		w.run("mirror a a.jsonl --dry-run", exitDone, `create "7"`, "changed nothing: 40 created", "needs --new")
		w.run("status", exitNeedsHelp, "no ledger")
		w.run("ledger forget a", exitNeedsHelp, "no ledger")
		w.run("ledger copy b.db", exitNeedsHelp, "no ledger")
		w.wantUntouched()
	})
}

func TestNoPartOfAPasswordIsPrinted(t *testing.T) {
	isolate(t)
	w := &world{T: t, sim: sursatest.New(t), ctx: t.Context()}
	w.write("a.jsonl", articles(1))
	for _, place := range []string{
		"postgres://me:hunter@horse:battery@127.0.0.1:0/db", "postgres://me:hunter/horse@127.0.0.1:0/db", "postgres://me:hunter%zzhorse@127.0.0.1:0/db",
		"postgres://me:hunter@horse@127.0.0.1:1/db", "postgres://127.0.0.1:1/horse@127.0.0.1:1/db",
		"postgres://me:hunter@127.0.0.1:0/db?sslmode=horse", "postgres://127.0.0.1:0/db?password=hunter",
		"mysql://me:hunter@127.0.0.1:0", "host=127.0.0.1 password=hunter", "postgres:/me:hunter@127.0.0.1:0",
	} {
		for _, line := range []string{"import a a.jsonl --new --json --ledger ", "status --ledger ", "status ", "ledger ", ""} {
			status, stdout, stderr := w.try(line + "'" + place + "'")
			if printed := stdout + stderr; status == exitDone || strings.Contains(printed, "hunter") || strings.Contains(printed, "horse") || strings.Contains(printed, "battery") {
				t.Errorf("%s%s: exit status %d:\n%s", line, place, status, printed)
			}
		}
	}
}

func TestJSONIsEachChangeAndThenASummary(t *testing.T) {
	inWorld(t, func(w *world) {
		w.stdin = strings.NewReader(articles(1) + `{"id":"\u009b\u001b[2J","title":"","body_markdown":""}`)
		status, stdout, _ := w.try("mirror a - --new --json")
		expect.Equal(w, "exit status", status, exitNeedsHelp)
		expect.Equal(w, "control codes", strings.ContainsAny(stdout, "\u009b\x1b"), false)
		type line struct {
			Type, Action, Outcome string
			ID                    string `json:"external_id"`
			CardID                string `json:"card_id"`
			Created               int
			NotDone               int `json:"not_done"`
			ExitStatus            int `json:"exit_status"`
		}
		var last line
		changes := map[line]bool{}
		for text := range strings.Lines(stdout) {
			last = line{}
			expect.NoError(w, json.Unmarshal([]byte(text), &last))
			changes[last] = true
		}
		expect.Equal(w, "the card", changes[line{Type: "change", Action: "create", Outcome: "done", ID: "0", CardID: w.card("0").ID}], true)
		expect.Equal(w, "the failure", changes[line{Type: "change", Action: "create", Outcome: "not_done", ID: "\u009b\x1b[2J"}], true)
		expect.Equal(w, "the summary", last, line{Type: "summary", Created: 1, NotDone: 1, ExitStatus: 1})
		expect.Equal(w, "lines", len(changes), 3)
		w.run("mirror b - --json", exitNeedsHelp, `{"type":"summary"`, `"exit_status":1`)
	})
}

func TestAnOutageExits75AndTheAdviceFinishesTheJob(t *testing.T) {
	for _, job := range []string{"mirror a a.jsonl", "import a a.jsonl", "upsert a.jsonl"} {
		inWorld(t, func(w *world) {
			w.write("a.jsonl", articles(50))
			mend := w.sim.Always(everything, sursatest.GatewayTimeout(time.Hour))
			if strings.HasPrefix(job, "upsert") {
				w.run(job, exitTryAgain, "outcome unknown", "Run it again", "Waiting up to")
			} else {
				w.run(job+" --new", exitTryAgain, "outcome unknown", "without --new")
				w.run("status", exitNeedsHelp)
			}
			mend()
			time.Sleep(2 * time.Hour)
			w.run(job, exitDone)
			w.wantCards(50)
		})
	}
}

func TestAnInterruptEndsAJobThatReadsAnIdlePipe(t *testing.T) {
	for _, job := range []string{"mirror a - --new --delete", "import a - --new", "upsert -"} {
		inWorld(t, func(w *world) {
			reader, writer := io.Pipe()
			defer writer.Close()
			go func() { _, _ = io.WriteString(writer, articles(3)) }()
			ctx, interrupt := context.WithCancel(w.ctx)
			time.AfterFunc(time.Minute, interrupt)
			w.ctx, w.stdin = ctx, reader
			w.run(job, exitTryAgain, "3 read, 3 done, 0 failed (10s)", "Run it again")
			w.wantCards(3)
		})
	}
}

func TestUpsertsAreSafeOnAnyDayUnderAnyAPIKey(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a.jsonl", articles(20))
		w.run("upsert a.jsonl", exitDone, "20 done")
		time.Sleep(48 * time.Hour)
		w.Setenv("SURSA_API_KEY", "rotated")
		w.write("a.jsonl", articles(30))
		w.run("upsert a.jsonl", exitDone, "30 done")
		w.wantCards(30)
	})
}

func TestALateUpsertDoesNotLandOnTheNextRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a.md", "Old")
		w.sim.Script(everything, sursatest.GatewayTimeout(30*time.Second))
		w.run("upsert docs", exitDone, "may still arrive")
		w.write("docs/a.md", "New")
		w.run("upsert docs", exitDone)
		time.Sleep(time.Hour)
		expect.Equal(w, "the card", w.card("a.md").BodyMarkdown, "New")
	})
}

func TestEachPhraseThatWeRewordIsStillInTheLibraries(t *testing.T) {
	var libraries strings.Builder
	for _, pattern := range []string{"../../*.go", "../../internal/*/*.go", "../../sursasync/*.go"} {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			if code, _ := os.ReadFile(name); !strings.HasSuffix(name, "_test.go") {
				libraries.Write(code)
			}
		}
	}
	for pair := range slices.Chunk(rewordings, 2) {
		expect.Equal(t, pair[0], strings.Contains(libraries.String(), pair[0]), true)
	}
}
