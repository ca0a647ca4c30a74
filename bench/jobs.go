package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

const (
	workers       = 32
	jobRecords    = 3000
	operationTime = 20 * time.Millisecond
)

type scenario struct {
	name   string
	faults []sursatest.Rate
	seeds  uint64  // to take the median of, where a few unlucky records decide the time
	at     float64 // the share of the records at which midway is called
	midway func(*sursatest.Server)
	front  func(http.Handler) http.Handler // a gateway before the simulator
}

var scenarios = []scenario{
	{name: "10% of attempts fail", seeds: 5, faults: []sursatest.Rate{
		rate(0.1/3, sursatest.Status(503)), rate(0.1/3, sursatest.DropAfterCommit()), rate(0.1/3, sursatest.CutBody()),
	}},
	{name: "2% of answers never come", seeds: 5, faults: []sursatest.Rate{rate(0.02, sursatest.NeverAnswer())}},
	{name: "A 4 s outage", at: 0.25, midway: func(sim *sursatest.Server) {
		time.AfterFunc(4*time.Second, sim.Always(everything, sursatest.Status(503)))
	}},
	{name: "Calm"},
	{name: "2% of operations take 1.5 s", faults: []sursatest.Rate{rate(0.02, sursatest.Hold(1500*time.Millisecond))}},
	{name: "The server turns 20 times slower", at: 2.0 / 3, midway: func(sim *sursatest.Server) { sim.SetLatency(20 * operationTime) }},
	{name: "A steady limit of 300 a second", seeds: 3, midway: func(sim *sursatest.Server) { sim.SetRateLimit(300) }},
	{name: "A limit of 300 that resets every second", seeds: 3, front: limitEachSecond(300)},
	{name: "2% stray 429s", seeds: 3, faults: []sursatest.Rate{rate(0.02, sursatest.Status(429).WithRetryAfter("1"))}},
}

type jobResult struct {
	took               time.Duration
	capped             bool
	errors, extraCards int
}

func (r jobResult) String() string {
	switch {
	case r.capped:
		return "over 30 s"
	case r.extraCards != 0:
		return fmt.Sprintf("%+d CARDS", r.extraCards)
	case r.errors > 0:
		return fmt.Sprintf("%s (%d)", seconds(r.took), r.errors)
	}
	return seconds(r.took)
}

func numbers(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}

// pool is a bare worker pool over the numbers below n.
func pool(size, n int, work func(int)) {
	var next atomic.Int64
	var running sync.WaitGroup
	for range size {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	running.Wait()
}

// recordContent is encoded to the same bytes by every client, so that the
// simulator draws the same faults for each record and attempt.
func recordContent(id string) content {
	return content{"Article " + id, "Refunds are processed within 14 days of the request."}
}

func runJob(ctx context.Context, s scenario, client contender, records int, seed uint64) jobResult {
	sim := must(sursatest.Start(sursatest.OnLoopback(), sursatest.WithoutRequestLog()))
	defer sim.Close()
	sim.SetLatency(operationTime)
	sim.Randomly(everything, seed, s.faults...)
	url := sim.URL
	if s.front != nil {
		gateway := httptest.NewServer(s.front(proxyTo(sim)))
		defer gateway.Close()
		url = gateway.URL
	}
	create := client.make(url)

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var failures atomic.Int64
	took := timed(func() {
		pool(workers, records, func(i int) {
			if s.midway != nil && i == int(s.at*float64(records)) {
				s.midway(sim)
			}
			for id := strconv.Itoa(i); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) { // or the floor would spin through an outage
				if _, err := create(ctx, id, recordContent(id)); err == nil {
					return
				}
				failures.Add(1)
			}
		})
	})
	return jobResult{took, ctx.Err() != nil, int(failures.Load()), sim.Stats().Cards - records}
}

func medianJob(ctx context.Context, s scenario, client contender) jobResult {
	var results []jobResult
	for seed := range max(s.seeds, 1) {
		result := runJob(ctx, s, client, jobRecords, seed+1)
		if result.capped || result.extraCards != 0 {
			return result
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b jobResult) int { return cmp.Compare(a.took, b.took) })
	return results[len(results)/2]
}

func namesOf(first string, clients []contender) []string {
	names := []string{first}
	for _, client := range clients {
		names = append(names, client.name)
	}
	return names
}

func printJobs(ctx context.Context) {
	printHead(namesOf("Job", contenders)...)
	for _, s := range scenarios {
		if row := []string{s.name}; !skips(s.name) {
			for _, client := range contenders {
				row = append(row, medianJob(ctx, s, client).String())
			}
			printRow(row...)
		}
	}
}
