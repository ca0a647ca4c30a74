package store

import (
	"context"
	"sync"
)

const maxGroup = 256

// A group runs together the requests that come in while it is busy. A lone
// caller does not wait, and many share one statement and one flush to disk.
type group[In, Out any] struct {
	run func(context.Context, []In) ([]Out, error)

	mu      sync.Mutex
	waiting []*round[In, Out]
	busy    bool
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
	if n := len(g.waiting); n == 0 || len(g.waiting[n-1].ins) == maxGroup {
		g.waiting = append(g.waiting, &round[In, Out]{done: make(chan struct{})})
	}
	r := g.waiting[len(g.waiting)-1]
	place := len(r.ins)
	r.ins = append(r.ins, in)
	if !g.busy {
		g.busy = true
		go g.work()
	}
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

func (g *group[In, Out]) work() {
	for r := g.next(); r != nil; r = g.next() {
		r.outs, r.err = g.run(context.Background(), r.ins)
		close(r.done)
	}
}

func (g *group[In, Out]) next() (r *round[In, Out]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy = len(g.waiting) > 0
	if g.busy {
		r, g.waiting = g.waiting[0], g.waiting[1:]
	}
	return r
}
