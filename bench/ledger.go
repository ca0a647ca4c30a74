package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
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
	printHead("Ledger", "First run of 10,000", "Run again", "Restart at 90%", "One caller, 200 records")
	row := func(store string, open func() *sursasync.Ledger) {
		run := func(name string, records, workers int) string {
			return seconds(timeImport(ctx, url, store+name, open, records, workers, nil))
		}
		first, again := run("first", records, workers), run("first", records, workers)
		run("restart", records*9/10, workers)
		printRow(store, first, again, run("restart", records, workers), run("alone", 200, 1))
	}
	row("None", nil)
	eachStore(ctx, distances, func(s store) { row(s.name, s.open) })
	if skips("stock") {
		return
	}
	peer, took := fastestPeer(func(peer contender) time.Duration {
		timePeer(ctx, url, peer.name, peer, records*9/10, recordContent)
		return timePeer(ctx, url, peer.name, peer, records, recordContent)
	})
	printRow("None, with "+peer.name+", the fastest stock client", "", "", seconds(took), "")
}

// printSharing times single calls on a file that an import is busy with, through a ledger that is opened apart.
func printSharing(ctx context.Context) {
	url, stop := startServer(ctx, "steady")
	defer stop()
	printHead("Ledger", "A call beside an import: median", "Worst")
	eachStore(ctx, nil, func(s store) {
		ledger := s.open()
		defer ledger.Close()
		create := creatorOf(newClient(url, sursa.WithLedger(ledger)))
		var importing sync.WaitGroup
		var ended atomic.Bool
		importing.Go(func() {
			timeImport(ctx, url, "import", s.open, 5000, workers, nil)
			ended.Store(true)
		})
		var times []float64
		for !ended.Load() {
			times = append(times, timed(func() { must(create(ctx, newID(), recordContent("0"))) }).Seconds())
		}
		importing.Wait()
		printRow(s.name, fmt.Sprintf("%.2f s", median(times)), fmt.Sprintf("%.2f s", slices.Max(times)))
	})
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
