package sursasync_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// Each seed is a source with a few records that keep changing. Every change is
// delivered once or twice, after any delay, to a process that may die or freeze at
// any step, and is delivered again until it returns nil. Runs go on beside them.
func TestOnceAllIsQuietSursaHoldsTheNewestVersions(t *testing.T) {
	seeds := uint64(12)
	if more, err := strconv.ParseUint(os.Getenv("SURSA_TEST_SEEDS"), 10, 64); err == nil {
		seeds = more
	}
	onBothStores(t, func(t *testing.T, place string) {
		var mishaps atomic.Int64
		for seed := range seeds {
			synctest.Test(t, func(t *testing.T) {
				w := &world{t: t, seed: seed, place: place, sim: sursatest.New(t), mishaps: &mishaps, source: map[string]sursasync.Record{}}
				w.play(rand.New(rand.NewPCG(seed, 0)))
			})
		}
		if mishaps.Load() < 3*int64(seeds) {
			t.Errorf("too little was tried: %d", mishaps.Load())
		}
	})
}

type world struct {
	t         *testing.T
	seed      uint64
	place     string
	sim       *sursatest.Server
	mishaps   *atomic.Int64
	processes sync.WaitGroup

	mu     sync.Mutex
	source map[string]sursasync.Record
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func (w *world) play(random *rand.Rand) {
	var rates []sursatest.Rate
	for _, fault := range []sursatest.Fault{
		sursatest.DropBeforeCommit(), sursatest.DropAfterCommit(), sursatest.NeverAnswer(), sursatest.Delay(40 * time.Second), sursatest.Delay(59 * time.Second),
		sursatest.GatewayTimeout(55 * time.Second), sursatest.Status(503), sursatest.Status(429).WithRetryAfter("45"), sursatest.FailOperation(422),
	} {
		rates = append(rates, sursatest.Rate{Share: 0.04, Fault: fault})
	}
	w.sim.Randomly(everything, w.seed, rates...)
	w.sim.SetLatency(20 * time.Millisecond)

	for v := range int64(24) {
		change := version(pick(random, "a", "b", "c", "d"), pick(random, "", "x", "y", "z"), v+1) // edits are often reverts
		w.mu.Lock()
		w.source[change.ExternalID] = change
		if change.Params.Title == "" {
			delete(w.source, change.ExternalID)
		}
		w.mu.Unlock()
		for range 1 + random.IntN(2) {
			own := fork(random)
			w.processes.Go(func() { w.deliver(own, change) })
		}
		if random.IntN(3) == 0 {
			own := fork(random)
			w.processes.Go(func() { w.run(own) })
		}
		time.Sleep(pick(random, 0, 10*time.Millisecond, 5*time.Second, 40*time.Second, 4*time.Minute))
		if v%6 == 5 {
			w.check()
		}
	}
}

func (w *world) check() {
	w.processes.Wait()
	want := source{}
	for id, r := range w.source {
		want[id] = r.Params.Title
	}
	time.Sleep(3 * time.Minute)
	w.allowUnfinishedDeletes(want)
	for _, pause := range []time.Duration{0, time.Hour} {
		time.Sleep(pause)
		if got := held(w.sim); !maps.Equal(got, want) {
			w.t.Fatalf("seed %d: Sursa holds %v, and the source %v", w.seed, got, want)
		}
	}
}

// allowUnfinishedDeletes is for a run that failed between a placeholder and its delete. Runs
// are not repeated here, so that card may stay, but only while the ledger shows it as pending.
func (w *world) allowUnfinishedDeletes(want source) {
	ledger, closeAll, err := openAt(w.t.Context(), w.place)
	expect.NoError(w.t, err)
	defer closeAll()
	for _, r := range all(w.t, ledger.Account(fmt.Sprint(w.seed)).Records(w.t.Context(), mirrorOf(nil, nil).Name)) {
		if r.Pending && want[r.ExternalID] == "" && held(w.sim)[r.ExternalID] == "Deleted" {
			want[r.ExternalID] = "Deleted"
		}
	}
}

func (w *world) deliver(random *rand.Rand, change sursasync.Record) {
	time.Sleep(pick(random, 0, 0, 10*time.Millisecond, 20*time.Second, 5*time.Minute))
	for range 100 {
		timeout, viaApply := pick(random, 5*time.Second, time.Minute, time.Hour), random.IntN(3) == 0
		err := w.inProcess(random, timeout, func(ctx context.Context, m sursasync.Mirror, _ func()) (err error) {
			switch {
			case change.Params.Title == "":
				_, err = m.Remove(ctx, change.ExternalID, change.Version)
			case viaApply:
				_, err = m.Apply(ctx, listOf(nil, change))
			default:
				_, err = m.Put(ctx, change)
			}
			return err
		})
		if err == nil {
			return
		}
		time.Sleep(time.Second + sursa.RetryAfter(err))
	}
	w.t.Errorf("seed %d: %v was never done", w.seed, change)
}

func (w *world) run(random *rand.Rand) {
	slowness := pick(random, 0, time.Second, time.Minute)
	_ = w.inProcess(random, time.Hour, func(ctx context.Context, m sursasync.Mirror, step func()) error {
		m.MaxDeletes = 4
		_, err := m.Run(ctx, func(yield func(sursasync.Record, error) bool) {
			w.mu.Lock()
			listing := maps.Clone(w.source)
			w.mu.Unlock()
			time.Sleep(slowness)
			for _, r := range listing {
				step()
				if !yield(r, nil) {
					return
				}
			}
			step()
		})
		return err
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inProcess gives work a client and a ledger of its own. One of its steps may kill it, freeze it or lose its lock.
func (w *world) inProcess(random *rand.Rand, timeout time.Duration, work func(context.Context, sursasync.Mirror, func()) error) error {
	ledger, loseLock, closeAll := openFragile(w.t, w.place)
	defer closeAll()
	ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
	defer cancel()
	var dead atomic.Bool
	die := func() {
		dead.Store(true)
		expect.Equal(w.t, "closing", ledger.Close(), nil)
		cancel()
	}
	freeze := pick(random, 20*time.Second, 150*time.Second, 4*time.Minute)
	mishap := pick(random, nil, nil, die, func() { time.Sleep(freeze) }, func() { loseLock(freeze) })
	var stepsLeft atomic.Int64
	stepsLeft.Store(1 + random.Int64N(7))
	step := func() {
		if stepsLeft.Add(-1) == 0 && mishap != nil {
			w.mishaps.Add(1)
			mishap()
		}
	}

	base := w.sim.Transport()
	client := w.sim.Client(w.t,
		sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: random.IntN(3), MaxElapsed: time.Hour}),
		sursa.WithAPIKeySource(func(context.Context) (string, error) { step(); return sursatest.APIKey, nil }),
		sursa.WithHTTPClient(&http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			step()
			if dead.Load() {
				return nil, os.ErrProcessDone
			}
			return base.RoundTrip(r)
		})}),
		sursa.WithObserver(sursa.Observer{
			OnAttempt: func(context.Context, sursa.Attempt) { step() },
			OnWait:    func(context.Context, string, time.Duration) { step() },
			OnOutcome: func(context.Context, sursa.Outcome) { step() },
		}))
	err := work(ctx, mirrorOf(client, ledger.Account(fmt.Sprint(w.seed))), step)
	if dead.Load() {
		return os.ErrProcessDone
	}
	return err
}
