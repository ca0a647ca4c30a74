package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/sursa-go/sursa/sursatest"
)

func startFaultySimulator() (*sursatest.Server, error) {
	sim, err := sursatest.Start()
	if err != nil {
		return nil, err
	}
	sim.Randomly(sursatest.Match{}, 1,
		sursatest.Rate{Share: 0.05, Fault: sursatest.DropAfterCommit()},
		sursatest.Rate{Share: 0.03, Fault: sursatest.DropBeforeCommit()},
		sursatest.Rate{Share: 0.03, Fault: sursatest.CutBody()},
		sursatest.Rate{Share: 0.04, Fault: sursatest.Status(503)})
	return sim, nil
}

// countCards goes by the titles, of which each article has its own.
func countCards(sim *sursatest.Server, out io.Writer) error {
	titles := map[string]bool{}
	for _, card := range sim.Cards() {
		titles[card.Title] = true
	}
	stats := sim.Stats()
	duplicates, lost := stats.Cards-len(titles), sampleCount-len(titles)
	fmt.Fprintf(out, "\nCounted on the simulator:\n")
	fmt.Fprintf(out, "  articles             %d\n", sampleCount)
	fmt.Fprintf(out, "  cards on the server  %d\n", stats.Cards)
	fmt.Fprintf(out, "  duplicates           %d\n", duplicates)
	fmt.Fprintf(out, "  lost                 %d\n", lost)
	fmt.Fprintf(out, "  faults               %d\n", stats.Faults)
	fmt.Fprintf(out, "  replays              %d\n", stats.Replays)
	if duplicates > 0 || lost > 0 {
		return errors.New("the simulator does not hold one card for each article")
	}
	return nil
}
