package main

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"strconv"
	"time"

	"github.com/sursa-go/sursa"
)

func numbers(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}

func liveHeapKB() int {
	runtime.GC()
	runtime.GC() // empties the sync.Pools too
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 10)
}

func printBatch(ctx context.Context, _ config) error {
	s, err := startServer(ctx, serverSpec{})
	if err != nil {
		return err
	}
	defer s.stop()
	create := newOurs(s)
	createText := func(ctx context.Context, _ int) (card, error) {
		id := strconv.FormatInt(lastID.Add(1), 10)
		return create(ctx, id, recordContent(id))
	}
	nothing := func(context.Context, int) (card, error) { return card{}, nil }

	printHead("Batch beside a bare pool of 32 workers.", "Call", "Batch, µs a record", "Pool, µs a record", "Of the pool's time")
	for _, row := range []struct {
		name    string
		records int
		call    func(context.Context, int) (card, error)
	}{{"CreateText to a server with no latency", 5000, createText}, {"A call that does nothing", 200_000, nothing}} {
		var batchTimes, poolTimes, ratios []float64
		for range rounds {
			start := time.Now()
			if _, err := sursa.Batch(ctx, numbers(row.records), strconv.Itoa, row.call, func(int, card, error) {}, sursa.BatchLimits{}); err != nil {
				return err
			}
			batchTook := time.Since(start)
			start = time.Now()
			pool(ctx, workers, row.records, func(i int) { _, _ = row.call(ctx, i) })
			poolTook := time.Since(start)
			batchTimes, poolTimes = append(batchTimes, batchTook.Seconds()), append(poolTimes, poolTook.Seconds())
			ratios = append(ratios, batchTook.Seconds()/poolTook.Seconds())
		}
		each := 1e6 / float64(row.records)
		printRow(row.name, fmt.Sprintf("%.2f", median(batchTimes)*each), fmt.Sprintf("%.2f", median(poolTimes)*each), fmt.Sprintf("%.2f", median(ratios)))
	}

	printHead("Live heap during a Batch whose call does nothing.", "Records", "KB")
	reported := 0
	_, err = sursa.Batch(ctx, numbers(1_001_000), strconv.Itoa, nothing, func(int, card, error) {
		if reported++; reported == 100_000 || reported == 1_000_000 {
			printRow(strconv.Itoa(reported), strconv.Itoa(liveHeapKB()))
		}
	}, sursa.BatchLimits{})
	return err
}
