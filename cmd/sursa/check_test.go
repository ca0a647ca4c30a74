package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestCheckAsksFirstAndLeavesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, answer := range []string{"", "n\n", "maybe\n"} {
			w.stdin = strings.NewReader(answer)
			w.run("check", exitWrongUse, "Go on?", "nothing was sent")
		}
		w.run("check --simulate", exitDone, "says nothing of Sursa")
		w.wantUntouched()

		w.stdin = strings.NewReader("Yes\r\n")
		w.run("check", exitDone, "holds D4", "not checked webhooks", "That differ: 0")
		report := w.run("check --yes --json --webhook-url https://example.com/private", exitDone, `"id":"webhooks"`, `"differs":0`)
		expect.Equal(w, "a secret", strings.Contains(report, sursatest.APIKey), false)
		expect.Equal(w, "what is left", len(w.sim.Cards())+len(w.sim.Webhooks()), 0)
	})
}

type withoutKeys struct{ http.RoundTripper }

func (w withoutKeys) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Idempotency-Key", sursa.NewKey())
	return w.RoundTripper.RoundTrip(r)
}

func TestCheckFailsIfARuleDiffersOrNothingCanBeChecked(t *testing.T) {
	inWorld(t, func(w *world) {
		w.transport = withoutKeys{w.sim.Transport()}
		w.run("check --yes", exitNeedsHelp, "differs D4", "What rests on it")
		w.wantCards(0)
		w.transport = nil
		w.Setenv("SURSA_API_KEY", "mistyped")
		w.run("check --yes", exitNeedsHelp, "Rules that hold: 0")
		w.sim.Always(everything, sursatest.DropBeforeCommit())
		w.run("check --yes", exitTryAgain, "Rules that hold: 0")
	})
}
