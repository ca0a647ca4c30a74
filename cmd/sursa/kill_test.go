//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const asCommand = "SURSA_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestKilledAtRandomMomentsItMakesEachCardOnce(t *testing.T) {
	const records = 600
	program, err := os.Executable()
	expect.NoError(t, err)
	for _, line := range []string{"upsert a", "import i a", "mirror m a"} {
		isolate(t)
		sim := sursatest.New(t, sursatest.OnLoopback())
		sim.SetLatency(10 * time.Millisecond)
		sim.Randomly(everything, 1, sursatest.Rate{Share: 0.05, Fault: sursatest.DropAfterCommit()},
			sursatest.Rate{Share: 0.05, Fault: sursatest.CutBody()}, sursatest.Rate{Share: 0.05, Fault: sursatest.Status(503)})
		t.Setenv("SURSA_BASE_URL", sim.URL)
		t.Setenv(asCommand, "yes")
		expect.NoError(t, os.WriteFile("a", []byte(articles(records)), 0o600))
		command := func() *exec.Cmd {
			args := strings.Fields(line + " --workers 16")
			if sim.Stats().Cards == 0 && args[0] != "upsert" {
				args = append(args, "--new")
			}
			return exec.CommandContext(t.Context(), program, args...)
		}

		// The moment is a number of cards, which falls mid-job on any machine.
		random, killed := rand.New(rand.NewPCG(1, 2)), 0
		for moment := 1; moment < records*3/4; moment += 1 + random.IntN(records/5) {
			job := command()
			expect.NoError(t, job.Start())
			ended := make(chan error, 1)
			go func() { ended <- job.Wait() }()
			for poll := time.Tick(time.Millisecond); sim.Stats().Cards < moment && len(ended) == 0; {
				<-poll
			}
			_ = job.Process.Kill()
			if <-ended != nil && sim.Stats().Cards < records {
				killed++
			}
		}
		if out, err := command().CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", line, err, out)
		}
		titles := map[string]bool{}
		for _, card := range sim.Cards() {
			titles[card.Title] = true
		}
		if cards := len(sim.Cards()); cards != records || len(titles) != records || killed < 3 {
			t.Errorf("%s: %d cards with %d titles for %d records, after %d kills mid-job", line, cards, len(titles), records, killed)
		}
	}
}
