package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// simulate runs the job against an embedded simulator with faults on, and checks
// what that ends up holding. A copy of this program does not need this file.
func simulate(ctx context.Context, j job) error {
	sim, err := sursatest.Start(sursatest.WithoutRequestLog())
	if err != nil {
		return err
	}
	defer sim.Close()
	defer debug.SetGCPercent(debug.SetGCPercent(40)) // the cards are most of the heap, and by default it grows to twice that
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
	// A rehearsal must leave no trace in a real ledger, and has no server to be gentle with.
	j.ticketPath, j.ledgerPlace, j.rehearsal = filepath.Join(scratch, "ticket"), "", true
	j.clientOptions = append(sim.ClientOptions(), sursa.WithRetryPolicy(sursa.RetryPolicy{InitialBackoff: time.Millisecond}))

	a := &audit{sim: sim}
	if j.path == "" {
		j.path, j.importName = filepath.Join(scratch, "articles.jsonl"), "articles"
		err = a.demonstrate(ctx, j)
	} else {
		err = a.run(ctx, j)
	}
	if sim.Stats().Requests == 0 {
		return err
	}
	return errors.Join(err, a.report(j.stdout))
}

// An audit compares what the last run was told with what the simulator holds.
type audit struct {
	sim     *sursatest.Server
	cardIDs map[string]bool
	unknown int
}

func (a *audit) demonstrate(ctx context.Context, j job) error {
	total, err := writeSamples(j.path)
	if err != nil {
		return err
	}
	fmt.Fprintf(j.stdout, "\n1. Importing %d sample articles with CreateText and a ledger.\n", total)
	firstCtx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	first := j
	first.stdout, first.watch = io.Discard, func(string, error) {
		if len(a.cardIDs) == total/3 {
			interrupt()
		}
	}
	if err := a.run(firstCtx, first); ctx.Err() != nil || !errors.Is(err, context.Canceled) {
		return fmt.Errorf("the first run did not end as planned: %w", err)
	}
	fmt.Fprintf(j.stdout, "Interrupted with %d done.\n\n2. Running it again from the start.\n", len(a.cardIDs))
	if err := a.run(ctx, j); err != nil {
		return err
	}
	a.sim.Advance(25 * time.Hour)
	fmt.Fprintf(j.stdout, "\n3. Running it again 25 hours later, when the simulator has forgotten every key.\n")
	before := a.sim.Stats().Requests
	err = a.run(ctx, j)
	fmt.Fprintf(j.stdout, "That took %d requests.\n", a.sim.Stats().Requests-before)
	return err
}

func (a *audit) run(ctx context.Context, j job) error {
	a.cardIDs, a.unknown = map[string]bool{}, 0
	alsoWatch := j.watch
	j.watch = func(cardID string, err error) {
		if err == nil {
			a.cardIDs[cardID] = true
		} else if errors.Is(err, sursa.ErrOutcomeUnknown) {
			a.unknown++
		}
		if alsoWatch != nil {
			alsoWatch(cardID, err)
		}
	}
	return j.run(ctx)
}

func (a *audit) report(out io.Writer) error {
	stats, found := a.sim.Stats(), 0
	for _, card := range a.sim.Cards() {
		if a.cardIDs[card.ID] {
			found++
		}
	}
	duplicates, lost := max(stats.Cards-found-a.unknown, 0), len(a.cardIDs)-found // an unknown write may have made a card
	fmt.Fprintf(out, "\nCounted on the simulator:\n")
	fmt.Fprintf(out, "  records done         %d\n", len(a.cardIDs))
	fmt.Fprintf(out, "  cards on the server  %d\n", stats.Cards)
	fmt.Fprintf(out, "  duplicates           %d\n", duplicates)
	fmt.Fprintf(out, "  lost                 %d\n", lost)
	fmt.Fprintf(out, "  faults               %d\n", stats.Faults)
	fmt.Fprintf(out, "  replays              %d\n", stats.Replays)
	if duplicates > 0 || lost > 0 {
		return errors.New("the simulator does not hold one card for each record")
	}
	return nil
}
