package main

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestItMakesEachCardOnceAndStaysInTheSimulator(t *testing.T) {
	t.Setenv("SURSA_BASE_URL", "http://127.0.0.1:0")
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		expect.NoError(t, run(t.Context(), &out))
		for _, phrase := range []string{"100 done", "That took 0 requests", "cards on the server 300", "duplicates 0", "lost 0"} {
			if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), phrase) {
				t.Errorf("no %q in:\n%s", phrase, &out)
			}
		}
	})
}

func TestTheCountCatchesADuplicate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := sursatest.New(t)
		sim.Script(sursatest.Match{}, sursatest.CommitThen500())
		_, err := importArticles(t.Context(), sim.Client(t), samples(sampleCount))
		expect.NoError(t, err)
		expect.Mentions(t, countCards(sim, io.Discard), "does not hold one card")
	})
}

func TestAnOldCommandLineFailsWithAPointer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "run", ".", "-file", "a.jsonl", "-mirror", "a").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "CHANGELOG.md") {
		t.Errorf("%v: %s", err, out)
	}
}
