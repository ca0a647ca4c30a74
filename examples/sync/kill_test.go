//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestKilledAtRandomMomentsItMakesEachCardOnce(t *testing.T) {
	const records = 600
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, ".", "github.com/sursa-go/sursa/cmd/sursa-sim").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)

	for name, flags := range map[string][]string{"upsert": nil, "import": {"-import", "once", "-ticket", filepath.Join(bin, "ticket")}, "mirror": {"-mirror", "m", "-ledger", filepath.Join(bin, "mirror.db")}} {
		t.Run(name, func(t *testing.T) {
			url := startSimulator(t, filepath.Join(bin, "sursa-sim"))
			control, err := sursa.NewClient(sursa.WithBaseURL(url))
			expect.NoError(t, err)
			var stats sursatest.Stats
			args := append([]string{"-base-url", url, "-workers", "16", "-file", fileOf(t, articles(records))}, flags...)

			// The moment is a number of cards, which falls mid-job on any machine.
			random, killed := rand.New(rand.NewPCG(1, 2)), 0
			for moment := 0; moment < records*3/4; moment += 1 + random.IntN(records/5) {
				job := exec.CommandContext(t.Context(), filepath.Join(bin, "sync"), args...)
				expect.NoError(t, job.Start())
				ended := make(chan error, 1)
				go func() { ended <- job.Wait() }()
				for stats.Cards < moment && len(ended) == 0 {
					_, err := control.Do(t.Context(), "GET", "/_sim/stats", nil, &stats)
					expect.NoError(t, err)
				}
				_ = job.Process.Kill() // SIGKILL
				if <-ended != nil && stats.Cards > 0 && stats.Cards < records {
					killed++
				}
			}
			if out, err := exec.CommandContext(t.Context(), filepath.Join(bin, "sync"), args...).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}

			var cards []sursatest.Card
			_, err = control.Do(t.Context(), "GET", "/_sim/cards", nil, &cards)
			expect.NoError(t, err)
			titles := map[string]bool{}
			for _, card := range cards {
				titles[card.Title] = true
			}
			if len(cards) != records || len(titles) != records || killed < 3 {
				t.Errorf("%d cards with %d titles for %d records, after %d kills mid-job", len(cards), len(titles), records, killed)
			}
		})
	}
}

func startSimulator(t *testing.T, program string) (url string) {
	sim := exec.CommandContext(t.Context(), program, "-addr", "127.0.0.1:0", "-latency", "10ms", "-drop-after", "0.05", "-cut", "0.05", "-status", "0.05")
	stdout, err := sim.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, sim.Start())
	t.Cleanup(func() { _ = sim.Wait() }) // the end of the test's context kills it
	url, err = bufio.NewReader(stdout).ReadString('\n')
	expect.NoError(t, err)
	return strings.TrimSpace(url)
}

func TestAnInterruptEndsAJobThatReadsAnIdlePipe(t *testing.T) {
	sim, path := newServer(t), filepath.Join(t.TempDir(), "pipe")
	expect.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	expect.NoError(t, err)
	defer pipe.Close()
	_, err = pipe.WriteString(articles(3))
	expect.NoError(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for poll := time.Tick(time.Millisecond); sim.Stats().Cards < 3 && ctx.Err() == nil; {
			<-poll
		}
	}()
	var out bytes.Buffer
	if status := run(ctx, []string{"-base-url", sim.URL, "-file", path}, &out, &out); status != 1 || !strings.Contains(out.String(), "3 records: 3 done") {
		t.Errorf("exit status %d:\n%s", status, &out)
	}
}
