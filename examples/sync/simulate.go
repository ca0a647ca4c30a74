package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// simulate runs the job against an embedded simulator with faults on, and checks
// what that ends up holding. A copy of this program does not need this file.
func simulate(ctx context.Context, j job) error {
	sim, err := sursatest.Start()
	if err != nil {
		return err
	}
	defer sim.Close()
	sim.SetLatency(10 * time.Millisecond)
	sim.Randomly(sursatest.Match{}, 1,
		sursatest.Rate{Share: 0.05, Fault: sursatest.DropAfterCommit()},
		sursatest.Rate{Share: 0.03, Fault: sursatest.DropBeforeCommit()},
		sursatest.Rate{Share: 0.03, Fault: sursatest.CutBody()},
		sursatest.Rate{Share: 0.04, Fault: sursatest.Status(503)})
	fmt.Fprintln(j.stdout, "Using an embedded simulator that fails 15% of requests. Nothing is sent to Sursa.")

	scratch, err := os.MkdirTemp("", "sursa-sync-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	j.ticketPath = filepath.Join(scratch, "ticket") // a rehearsal must not start a real import's 24 hours

	a := &audit{sim: sim}
	if j.path == "" {
		j.path, j.importName = filepath.Join(scratch, "articles.jsonl"), "import-2026-10-24"
		if err := a.interruptedRun(ctx, j); err != nil {
			return err
		}
	}
	jobErr := a.run(ctx, j)
	if len(sim.Requests()) == 0 {
		return jobErr
	}
	return errors.Join(jobErr, a.report(j.stdout))
}

// An audit compares what the last run was told with what the simulator holds.
type audit struct {
	sim     *sursatest.Server
	cardIDs map[string]string // by record id
	unknown map[string]bool
	retries int
}

func (a *audit) interruptedRun(ctx context.Context, j job) error {
	total, err := writeSamples(j.path)
	if err != nil {
		return err
	}
	out, done := j.stdout, 0
	fmt.Fprintf(out, "Importing %d sample articles with CreateText.\n", total)
	runCtx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	j.stdout, j.watch = io.Discard, func(_ record, _ *sursa.Card, err error) {
		if err == nil {
			if done++; done == total*2/5 {
				interrupt()
			}
		}
	}
	if err := a.run(runCtx, j); ctx.Err() != nil || !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the first run did not end as planned: %w", err)
	}
	fmt.Fprintf(out, "Interrupted with %d done and %d unknown. Starting again, with no memory of which.\n", done, len(a.unknown))
	return nil
}

func (a *audit) run(ctx context.Context, j job) (err error) {
	if j.client, err = sursa.NewClient(a.sim.ClientOptions()...); err != nil {
		return err
	}
	a.cardIDs, a.unknown = map[string]string{}, map[string]bool{}
	alsoWatch := j.watch
	j.watch = func(r record, card *sursa.Card, err error) {
		if err == nil {
			a.cardIDs[r.id] = card.ID
		} else if errors.Is(err, sursa.ErrOutcomeUnknown) {
			a.unknown[r.id] = true
		}
		if alsoWatch != nil {
			alsoWatch(r, card, err)
		}
	}
	earlier := len(a.sim.Requests())
	err = j.run(ctx)

	seen := map[[3]string]bool{}
	for _, r := range a.sim.Requests()[earlier:] {
		request := [3]string{r.Path, r.IdempotencyKey, string(r.Body)}
		if seen[request] {
			a.retries++
		}
		seen[request] = true
	}
	return err
}

func (a *audit) report(out io.Writer) error {
	cards, unclaimed := a.sim.Cards(), map[string]bool{}
	for _, card := range cards {
		unclaimed[card.ID] = true
	}
	lost := 0
	for _, id := range a.cardIDs {
		if !unclaimed[id] {
			lost++
		}
		delete(unclaimed, id)
	}
	duplicates := max(len(unclaimed)-len(a.unknown), 0) // an unknown write may have made a card
	fmt.Fprintf(out, "\nCounted on the simulator:\n")
	fmt.Fprintf(out, "  records done         %d\n", len(a.cardIDs))
	fmt.Fprintf(out, "  cards on the server  %d\n", len(cards))
	fmt.Fprintf(out, "  duplicates           %d\n", duplicates)
	fmt.Fprintf(out, "  lost                 %d\n", lost)
	fmt.Fprintf(out, "  retries              %d\n", a.retries)
	fmt.Fprintf(out, "  replays              %d\n", a.sim.Stats().Replays)
	if duplicates > 0 || lost > 0 {
		return errors.New("the simulator does not hold one card for each record")
	}
	return nil
}
