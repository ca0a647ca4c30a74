package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// timeImport includes opening the ledger, if there is one.
func timeImport(ctx context.Context, url, name string, open func() *sursasync.Ledger, records, workers int, report func(int, card, error)) time.Duration {
	return timed(func() {
		var opts []sursa.Option
		if open != nil {
			ledger := open()
			defer ledger.Close()
			opts = append(opts, sursa.WithLedger(ledger))
		}
		create := creatorOf(newClient(url, opts...))
		must(sursa.Batch(ctx, numbers(records), strconv.Itoa, func(ctx context.Context, i int) (card, error) {
			return create(ctx, name+strconv.Itoa(i), recordContent(strconv.Itoa(i)))
		}, report, sursa.BatchLimits{Workers: workers}))
	})
}

// timePeer sends every record through one client.
func timePeer(ctx context.Context, url, name string, peer contender, records int, of func(id string) content) time.Duration {
	create := peer.make(url)
	return timed(func() {
		pool(workers, records, func(i int) { must(create(ctx, name+strconv.Itoa(i), of(strconv.Itoa(i)))) })
	})
}

func fastestPeer(measure func(contender) time.Duration) (fastest contender, best time.Duration) {
	best = math.MaxInt64
	for _, peer := range stockPeers {
		if took := measure(peer); took < best {
			fastest, best = peer, took
		}
	}
	return fastest, best
}

func printLedger(ctx context.Context) {
	const records = 10_000
	url, stop := startServer(ctx, "steady")
	defer stop()
	printHead("Ledger", "First run of 10,000", "Restart at 90%", "One caller, 200 records")
	row := func(store string, open func() *sursasync.Ledger) {
		first := timeImport(ctx, url, store+" first", open, records, workers, nil)
		timeImport(ctx, url, store+" restart", open, records*9/10, workers, nil)
		printRow(store, seconds(first), seconds(timeImport(ctx, url, store+" restart", open, records, workers, nil)),
			seconds(timeImport(ctx, url, store+" alone", open, 200, 1, nil)))
	}
	row("None", nil)
	eachStore(ctx, distances, func(s store) { row(s.name, s.open) })
	peer, took := fastestPeer(func(peer contender) time.Duration {
		timePeer(ctx, url, peer.name, peer, records*9/10, recordContent)
		return timePeer(ctx, url, peer.name, peer, records, recordContent)
	})
	printRow("None, with "+peer.name+", the fastest stock client", "", seconds(took), "")
}

func printSoak(ctx context.Context) {
	const records, soakWorkers, stretch = 1_000_000, 256, 100_000
	printHead("Ledger", "Keys", "Time for the last 100,000", "Peak memory")
	eachStore(ctx, distances[:1], func(s store) {
		store, open := s.name, s.open
		url, stop := startServer(ctx, "faulty")
		defer stop()
		done, since := 0, time.Now()
		timeImport(ctx, url, "", open, records, soakWorkers, func(int, card, error) {
			if done++; done%stretch == 0 {
				if done == stretch || done%(5*stretch) == 0 {
					printRow(store, strconv.Itoa(done), seconds(time.Since(since)), peakMemory())
				}
				since = time.Now()
			}
		})
		stats := statsOf(ctx, url)
		again := timeImport(ctx, url, "", open, records, workers, nil)
		fmt.Printf("%d cards after %d requests and %d faults. Run again: %.0f records a second, %d requests.\n",
			stats.Cards, stats.Requests, stats.Faults, records/again.Seconds(), statsOf(ctx, url).Requests-stats.Requests)
	})
}
