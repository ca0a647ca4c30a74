package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

const (
	workers       = 32
	operationTime = 20 * time.Millisecond
)

type scenario struct {
	name   string
	faults []sursatest.Rate
	// seeds is how many to take the median of, where a few unlucky records decide the time.
	seeds int
	// midway is called when this share of the records has been taken.
	at     float64
	midway func(*sursatest.Server)
	// The least speed against stock and the tuned peer, and the most requests a record.
	overStock, overTuned, maxRequests float64
}

const level = 1 / 1.1 // no more than 10% longer

func rate(share float64, fault sursatest.Fault) sursatest.Rate {
	return sursatest.Rate{Share: share, Fault: fault}
}

var scenarios = []scenario{
	{name: "10% of attempts fail", seeds: 5, overStock: 2, overTuned: 1, faults: []sursatest.Rate{
		rate(0.1/3, sursatest.Status(503)), rate(0.1/3, sursatest.DropAfterCommit()), rate(0.1/3, sursatest.CutBody()),
	}},
	{name: "2% of answers never come", seeds: 5, overStock: 4, overTuned: 1.1, faults: []sursatest.Rate{rate(0.02, sursatest.NeverAnswer())}},
	{name: "A 4 s outage", overStock: 1.1, at: 0.25, midway: func(sim *sursatest.Server) {
		time.AfterFunc(4*time.Second, sim.Always(sursatest.Match{}, sursatest.Status(503)))
	}},
	{name: "Calm", overStock: level, maxRequests: 1.2},
	{name: "2% of operations take 1.5 s", overStock: level, maxRequests: 1.2, faults: []sursatest.Rate{rate(0.02, sursatest.Hold(1500*time.Millisecond))}},
	{name: "The server turns 20 times slower", overStock: level, maxRequests: 1.2, at: 2.0 / 3, midway: func(sim *sursatest.Server) {
		sim.SetLatency(20 * operationTime)
	}},
	{name: "A limit of 300 a second", overStock: level, maxRequests: 1.2, midway: func(sim *sursatest.Server) { sim.SetRateLimit(300) }},
	{name: "2% stray 429s", overStock: level, maxRequests: 1.2, faults: []sursatest.Rate{rate(0.02, sursatest.Status(429).WithRetryAfter("1"))}},
}

type jobResult struct {
	took               time.Duration
	capped             bool
	errors, duplicates int
	requests           float64 // for each record
}

func (r jobResult) String() string {
	text := fmt.Sprintf("%.2f s", r.took.Seconds())
	if r.capped {
		text = "capped"
	}
	if r.errors > 0 {
		text += fmt.Sprintf(" (%d)", r.errors)
	}
	if r.duplicates > 0 {
		text += fmt.Sprintf(", %d DUPLICATES", r.duplicates)
	}
	return text
}

// pool is a bare worker pool over the numbers below n.
func pool(ctx context.Context, size, n int, work func(int)) {
	queue := make(chan int, size)
	var running sync.WaitGroup
	for range size {
		running.Go(func() {
			for i := range queue {
				work(i)
			}
		})
	}
	for i := 0; i < n && ctx.Err() == nil; i++ {
		queue <- i
	}
	close(queue)
	running.Wait()
}

// recordContent is encoded to the same bytes by every client, so that the
// simulator draws the same faults for each record and attempt.
func recordContent(id string) content {
	return content{"Article " + id, "Refunds are processed within 14 days of the request."}
}

func runJob(ctx context.Context, c config, s scenario, client contender) (jobResult, error) {
	sim, err := sursatest.Start(sursatest.OnLoopback(), sursatest.WithoutRequestLog())
	if err != nil {
		return jobResult{}, err
	}
	defer sim.Close()
	sim.SetLatency(operationTime)
	sim.Randomly(sursatest.Match{}, c.seed, s.faults...)
	create := client.make(&server{url: sim.URL})

	ctx, cancel := context.WithTimeout(ctx, c.jobCap)
	defer cancel()
	var failures atomic.Int64
	start := time.Now()
	pool(ctx, workers, c.records, func(i int) {
		if s.midway != nil && i == int(s.at*float64(c.records)) {
			s.midway(sim)
		}
		for id := strconv.Itoa(i); ; {
			if _, err := create(ctx, id, recordContent(id)); err == nil || ctx.Err() != nil {
				return
			}
			failures.Add(1)
			time.Sleep(10 * time.Millisecond) // or the floor would spin through an outage
		}
	})
	result := jobResult{took: time.Since(start), capped: ctx.Err() != nil, errors: int(failures.Load())}
	result.requests = float64(sim.Stats().Requests) / float64(c.records)
	var distinct int
	if distinct, result.duplicates = countTitles(sim.Cards()); !result.capped && distinct != c.records {
		return result, fmt.Errorf("%s lost %d records in %q", client.name, c.records-distinct, s.name)
	}
	return result, nil
}

// medianJob returns the run of median time, or the first that was capped or
// made a duplicate. Its errors are the most that any run had.
func medianJob(ctx context.Context, c config, s scenario, client contender) (jobResult, error) {
	var results []jobResult
	mostErrors := 0
	for range max(s.seeds, 1) {
		result, err := runJob(ctx, c, s, client)
		if err != nil || result.capped || result.duplicates > 0 {
			return result, err
		}
		results, mostErrors = append(results, result), max(mostErrors, result.errors)
		c.seed++
	}
	slices.SortFunc(results, func(a, b jobResult) int { return cmp.Compare(a.took, b.took) })
	middle := results[len(results)/2]
	middle.errors = mostErrors
	return middle, nil
}

func countTitles(cards []sursatest.Card) (distinct, duplicates int) {
	titles := map[string]bool{}
	for _, card := range cards {
		titles[card.Title] = true
	}
	return len(titles), len(cards) - len(titles)
}

// stockOf is the fastest stock peer that gave its caller no error, else openai-go.
func stockOf(results map[string]jobResult) string {
	best := ""
	for _, peer := range stockPeers {
		if r := results[peer.name]; r.errors == 0 && !r.capped && (best == "" || r.took < results[best].took) {
			best = peer.name
		}
	}
	if best == "" {
		return "openai-go"
	}
	return best
}

func printJobs(ctx context.Context, c config) error {
	columns := []string{"Job"}
	for _, client := range contenders {
		columns = append(columns, client.name)
	}
	printHead(fmt.Sprintf("Job time for %d records, with errors in brackets. Capped is not done in %v.", c.records, c.jobCap), columns...)
	var comparisons [][]string
	for _, s := range scenarios {
		if c.skips(s.name) {
			continue
		}
		row, results := []string{s.name}, map[string]jobResult{}
		for _, client := range contenders {
			result, err := medianJob(ctx, c, s, client)
			if err != nil {
				return err
			}
			row, results[client.name] = append(row, result.String()), result
		}
		printRow(row...)
		comparisons = append(comparisons, compare(s, results))
	}
	printHead("Our speed, as their time over ours.", "Job", "Stock is", "Against stock", "Against tuned", "Requests a record", "Target")
	for _, row := range comparisons {
		printRow(row...)
	}
	return nil
}

func compare(s scenario, results map[string]jobResult) []string {
	us, stock := results[ours.name], stockOf(results)
	speed := func(name string) (float64, string) {
		ratio := results[name].took.Seconds() / us.took.Seconds()
		if results[name].capped {
			return ratio, fmt.Sprintf("over %.0f", math.Floor(ratio))
		}
		return ratio, fmt.Sprintf("%.2f", ratio)
	}
	overStock, stockText := speed(stock)
	overTuned, tunedText := speed(tuned.name)
	target := fmt.Sprintf("%.2g of stock", s.overStock)
	if s.overTuned > 0 {
		target += fmt.Sprintf(", %.2g of tuned", s.overTuned)
	}
	if s.maxRequests > 0 {
		target += fmt.Sprintf(", %.2g requests", s.maxRequests)
	}
	met := us.errors == 0 && us.duplicates == 0 && !us.capped &&
		overStock >= s.overStock && overTuned >= s.overTuned && (s.maxRequests == 0 || us.requests <= s.maxRequests)
	return []string{s.name, stock, stockText, tunedText, fmt.Sprintf("%.2f", us.requests), verdict(met, target)}
}
