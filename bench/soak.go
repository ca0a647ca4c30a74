package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func printSoak(ctx context.Context, c config) error { return soak(ctx, cmp.Or(c.seed, 1), 1_000_000) }

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func countingTransport(open *atomic.Int64) *http.Transport {
	base := sursa.NewBaseTransport()
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	return base
}

func soak(ctx context.Context, seed uint64, operations int) error {
	const soakWorkers = 256
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	s, err := startServer(ctx, serverSpec{FaultSeed: seed})
	if err != nil {
		return err
	}
	defer s.stop()
	var connections atomic.Int64
	create := creatorOf(newClient(s, sursa.WithHTTPClient(&http.Client{Transport: countingTransport(&connections)})))

	printHead(fmt.Sprintf("Soak: %d workers, 20%% of requests meet a fault.", soakWorkers), "Operations", "Live heap, KB", "Goroutines", "Connections")
	start, reported, total := time.Now(), 0, operations+operations/100 // so that the last row is at full load
	summary, batchErr := sursa.Batch(ctx, numbers(total), strconv.Itoa,
		func(ctx context.Context, i int) (card, error) {
			id := strconv.Itoa(i)
			return create(ctx, id, recordContent(id))
		},
		func(int, card, error) {
			if reported++; reported%(operations/10) == 0 {
				goroutines, open := runtime.NumGoroutine(), connections.Load()
				printRow(strconv.Itoa(reported), strconv.Itoa(liveHeapKB()), strconv.Itoa(goroutines), strconv.FormatInt(open, 10))
			}
		}, sursa.BatchLimits{Workers: soakWorkers})
	took := time.Since(start)

	var cards []sursatest.Card
	var stats sursatest.Stats
	hand := newByHand(s)
	if err := errors.Join(hand.do(ctx, "GET", "/_sim/cards", "", nil, &cards), hand.do(ctx, "GET", "/_sim/stats", "", nil, &stats)); err != nil {
		return err
	}
	distinct, duplicates := countTitles(cards)
	fmt.Printf("\n%v in %v. The server saw %d requests and %d faults, and holds %d cards: %d duplicates, %d lost.\n",
		summary, took.Round(time.Second), stats.Requests, stats.Faults, len(cards), duplicates, total-distinct)
	if duplicates > 0 || distinct != total {
		return errors.Join(errors.New("the server does not hold one card for each record"), batchErr)
	}
	return batchErr
}
