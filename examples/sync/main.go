// Command sync imports sample articles with CreateText, derived keys and a ledger, into a
// simulator that fails 15% of requests. Copy importArticles; the rest only shows that it works.
// To send files of your own, use the command in cmd/sursa.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "sync: this example takes no flags. Its jobs have moved to the sursa command, and CHANGELOG.md has a table of the new command lines.")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "sync:", err)
		os.Exit(1)
	}
}

// importArticles may be stopped at any moment and run again on any day, if its client has a ledger.
func importArticles(ctx context.Context, client *sursa.Client, articles iter.Seq2[article, error]) (sursa.BatchSummary, error) {
	id := func(a article) string { return a.ID }
	create := func(ctx context.Context, a article) (*sursa.Card, error) {
		return client.Cards.CreateText(ctx, sursa.TextCardParams{Title: a.Title, BodyMarkdown: a.Body}, sursa.WithDerivedKey("article", a.ID))
	}
	return sursa.Batch(ctx, articles, id, create, nil, sursa.BatchLimits{})
}

func run(ctx context.Context, out io.Writer) error {
	sim, err := startFaultySimulator()
	if err != nil {
		return err
	}
	defer sim.Close()
	folder, err := os.MkdirTemp("", "sursa-example-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ledger, err := sursasync.OpenLedger(ctx, filepath.Join(folder, "sursa.db"))
	if err != nil {
		return err
	}
	defer ledger.Close()
	client, err := sursa.NewClient(append(sim.ClientOptions(), sursa.WithLedger(ledger))...)
	if err != nil {
		return err
	}

	fmt.Fprintln(out, "Using a simulator that fails 15% of requests. Nothing is sent to Sursa.")
	fmt.Fprintf(out, "\n1. Importing %d articles from a source that breaks off.\n", sampleCount)
	summary, err := importArticles(ctx, client, samples(sampleCount/3))
	if !errors.Is(err, errBrokeOff) {
		return fmt.Errorf("the first run did not end as planned: %w", err)
	}
	fmt.Fprintln(out, summary)

	fmt.Fprintln(out, "\n2. Running it again from the start.")
	if summary, err = importArticles(ctx, client, samples(sampleCount)); err != nil {
		return err
	}
	fmt.Fprintln(out, summary)

	fmt.Fprintln(out, "\n3. Running it again 25 hours later, when the simulator has forgotten every key.")
	sim.Advance(25 * time.Hour)
	before := sim.Stats().Requests
	if summary, err = importArticles(ctx, client, samples(sampleCount)); err != nil {
		return err
	}
	fmt.Fprintf(out, "%v\nThat took %d requests.\n", summary, sim.Stats().Requests-before)
	return countCards(sim, out)
}
