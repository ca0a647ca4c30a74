package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// A world is a machine with no ledger yet, and a simulator that every request reaches, whatever its URL.
type world struct {
	*testing.T
	sim   *sursatest.Server
	ctx   context.Context
	stdin io.Reader
	// transport, if it is set, stands before the simulator.
	transport http.RoundTripper
}

// inWorld runs test on the fake clock.
func inWorld(t *testing.T, test func(w *world)) {
	isolate(t)
	synctest.Test(t, func(t *testing.T) {
		sim := sursatest.New(t, sursatest.WithAPIKeys("rotated"), sursatest.WithOrganisation("sandbox"))
		test(&world{T: t, sim: sim, ctx: t.Context(), stdin: strings.NewReader("")})
	})
}

func isolate(t *testing.T) {
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)
	t.Setenv("SURSA_BASE_URL", "http://127.0.0.1:0")
	t.Setenv("SURSA_LEDGER", "")
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Chdir(t.TempDir())
}

// try runs a command line, which is split as a shell would split it.
func (w *world) try(line string) (status int, stdout, stderr string) {
	var args []string
	for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1) {
		args = append(args, strings.Trim(word, "'"))
	}
	var out, errs strings.Builder
	a := &app{stdin: w.stdin, out: newOutput(&out, &errs), transport: cmp.Or[http.RoundTripper](w.transport, w.sim.Transport())}
	return a.run(w.ctx, args), out.String(), errs.String()
}

// run checks a command's exit status, and that what it prints has each phrase.
func (w *world) run(line string, want int, phrases ...string) (printed string) {
	w.Helper()
	status, stdout, stderr := w.try(line)
	printed = stdout + stderr
	if status != want {
		w.Errorf("%s: exit status %d, want %d:\n%s", line, status, want, printed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), phrase) {
			w.Errorf("%s: no %q in:\n%s", line, phrase, printed)
		}
	}
	if goName := regexp.MustCompile(`[\x1b\r]|MaxDeletes|MarkDone|Adopt|s Ticket|Apply|Prefix|WithAPIKey|call Update|DeriveKey`).FindString(printed); goName != "" && !strings.HasPrefix(line, "check") { // which speaks of the libraries too
		w.Errorf("%s: %q in:\n%s", line, goName, printed)
	}
	return printed
}

// advised returns the command that was printed with these words in it.
func (w *world) advised(printed, words string) string {
	w.Helper()
	for line := range strings.Lines(printed) {
		if command, ok := strings.CutPrefix(line, "    sursa "); ok && strings.Contains(command, words) {
			return command
		}
	}
	w.Fatalf("no command with %q in:\n%s", words, printed)
	return ""
}

func (w *world) write(name, content string) {
	w.Helper()
	expect.NoError(w, os.MkdirAll(filepath.Dir(name), 0o700))
	expect.NoError(w, os.WriteFile(name, []byte(content), 0o600))
}

func (w *world) remove(name string) {
	w.Helper()
	expect.NoError(w, os.RemoveAll(name))
}

func (w *world) wantCards(n int) {
	w.Helper()
	expect.Equal(w, "cards", len(w.sim.Cards()), n)
}

// wantIDs takes the external ids in order, with spaces between.
func (w *world) wantIDs(want string) {
	w.Helper()
	var ids []string
	for _, card := range w.sim.Cards() {
		ids = append(ids, card.ExternalID)
	}
	slices.Sort(ids)
	expect.Equal(w, "external ids", strings.Join(ids, " "), want)
}

func (w *world) card(externalID string) sursatest.Card {
	for _, card := range w.sim.Cards() {
		if card.ExternalID == externalID {
			return card
		}
	}
	return sursatest.Card{}
}

func defaultFolder(t *testing.T) string {
	folder, err := os.UserConfigDir()
	expect.NoError(t, err)
	return filepath.Join(folder, "sursa-sync")
}

func articles(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"id":%d,"title":"Article %d","body_markdown":"Text"}`+"\n", i, i)
	}
	return lines.String()
}

var everything = sursatest.Match{}
