package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const maxGroup = 256

// A group runs together the requests that come in while the store has no turn
// free. A lone caller does not wait, and many share one statement and one flush to disk.
type group[In, Out any] struct {
	store *Store
	run   func(context.Context, []In) ([]Out, error)

	mu        sync.Mutex
	gathering *round[In, Out]
	// patience is how long a round waits for company once it has its turn, in nanoseconds.
	patience atomic.Int64
}

type round[In, Out any] struct {
	ins  []In
	outs []Out
	err  error
	done chan struct{}
}

func (g *group[In, Out]) do(ctx context.Context, in In) (out Out, err error) {
	if err := ctx.Err(); err != nil {
		return out, err
	}
	g.mu.Lock()
	if g.gathering == nil || len(g.gathering.ins) == maxGroup {
		g.gathering = &round[In, Out]{done: make(chan struct{})}
		go g.play(g.gathering)
	}
	r := g.gathering
	place := len(r.ins)
	r.ins = append(r.ins, in)
	g.mu.Unlock()

	select {
	case <-ctx.Done():
		return out, ctx.Err()
	case <-r.done:
	}
	if r.err != nil {
		return out, r.err
	}
	return r.outs[place], nil
}

func (g *group[In, Out]) play(r *round[In, Out]) {
	defer close(r.done)
	defer g.seal(r) // also if it never gets its turn
	r.err = g.store.inTurn(context.Background(), func(ctx context.Context) (err error) {
		time.Sleep(time.Duration(g.patience.Load()))
		g.seal(r)
		start := time.Now()
		r.outs, err = g.run(ctx, r.ins)
		g.patience.Store(int64(patienceAfter(len(r.ins), len(g.store.turns), time.Since(start))))
		return err
	})
}

func (g *group[In, Out]) seal(r *round[In, Out]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathering == r {
		g.gathering = nil
	}
}

// patienceAfter keeps callers that were woken together from coming back one by one. The
// first few would use up the turns, and the rest would wait for a whole round trip.
func patienceAfter(callers, statementsUnderWay int, took time.Duration) time.Duration {
	const near = 3 * time.Millisecond // where a timer would cost more than it saves
	if took < near || (callers == 1 && statementsUnderWay == 1) {
		return 0
	}
	return min(took/16, time.Millisecond)
}
