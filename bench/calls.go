package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	rounds    = 15
	roundTime = 120 * time.Millisecond
)

// A cost is for one call, in this process alone.
type cost struct{ micros, allocations, kilobytes float64 }

var lastID atomic.Int64

func processorTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func measure(ctx context.Context, call healthyCall, callers, n int) (cost, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	once := func(int) {
		if err := call(ctx, strconv.FormatInt(lastID.Add(1), 10)); err != nil {
			fail(err)
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := processorTime()
	if callers > 1 {
		pool(ctx, callers, n, once)
	} else {
		for i := range n {
			once(i)
		}
	}
	used := processorTime() - start
	runtime.ReadMemStats(&after)
	calls := float64(n)
	return cost{
		micros:      float64(used) / float64(time.Microsecond) / calls,
		allocations: float64(after.Mallocs-before.Mallocs) / calls,
		kilobytes:   float64(after.TotalAlloc-before.TotalAlloc) / 1024 / calls,
	}, context.Cause(ctx)
}

// A comparison is one client's medians over the rounds.
type comparison struct {
	cost
	ofFloor float64
}

// compareCalls runs the clients in turn, round after round, so that a busy
// moment on the machine falls on all of them.
func compareCalls(ctx context.Context, c callCase) ([]comparison, error) {
	s, err := startServer(ctx, serverSpec{HTTP2: c.http2})
	if err != nil {
		return nil, err
	}
	defer s.stop()
	calls, err := c.calls(ctx, s)
	if err != nil {
		return nil, err
	}
	n := 4
	for warmUp := time.Duration(0); warmUp < roundTime*time.Duration(len(calls))*2/3; n *= 2 {
		start := time.Now()
		for _, call := range calls {
			if _, err := measure(ctx, call, c.callers, n); err != nil {
				return nil, err
			}
		}
		warmUp = time.Since(start)
	}

	costs := make([][rounds]cost, len(calls))
	for round := range rounds {
		for turn := range calls {
			i := (turn + round) % len(calls)
			if costs[i][round], err = measure(ctx, calls[i], c.callers, n); err != nil {
				return nil, err
			}
		}
	}
	results := make([]comparison, len(calls))
	for i := range calls {
		var micros, allocations, kilobytes, ofFloor []float64
		for round, c := range costs[i] {
			micros, allocations, kilobytes = append(micros, c.micros), append(allocations, c.allocations), append(kilobytes, c.kilobytes)
			ofFloor = append(ofFloor, c.micros/costs[1][round].micros)
		}
		results[i] = comparison{cost{median(micros), median(allocations), median(kilobytes)}, median(ofFloor)}
	}
	return results, nil
}

func printCalls(ctx context.Context, c config) error {
	columns := []string{"Call", "Ours, µs", "Of the floor", "Allocations, ours / floor", "KB allocated, ours / floor", "Target"}
	withPeers := slices.Clone(columns)
	for _, peer := range peers {
		withPeers = append(withPeers, peer.name)
	}
	printHead("Processor time of a healthy call. Peers are shown as a share of the floor.", withPeers...)
	if err := printCases(ctx, c, createCases(c)); err != nil {
		return err
	}
	printHead("Processor time of the other calls.", columns...)
	return printCases(ctx, c, otherCases(c))
}

func printCases(ctx context.Context, c config, cases []callCase) error {
	for _, row := range cases {
		if c.skips(row.name) {
			continue
		}
		results, err := compareCalls(ctx, row)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		us, hand := results[0], results[1]
		cells := []string{
			row.name, fmt.Sprintf("%.0f", us.micros), fmt.Sprintf("%.2f", us.ofFloor),
			fmt.Sprintf("%.0f / %.0f", us.allocations, hand.allocations), fmt.Sprintf("%.0f / %.0f", us.kilobytes, hand.kilobytes),
			verdict(us.ofFloor <= row.limit, fmt.Sprint(row.limit)),
		}
		for _, peer := range results[2:] {
			cells = append(cells, fmt.Sprintf("%.2f", peer.ofFloor))
		}
		printRow(cells...)
	}
	return nil
}
