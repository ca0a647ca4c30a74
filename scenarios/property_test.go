package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// Random faults, policies, cancellations and restarts, with stall probes on
// for most calls. CommitThen500 is left out: no client can make it safe.
func TestPropertyEveryOutcomeIsTrue(t *testing.T) {
	results, probes := map[string]int{}, 0
	for seed := range uint64(120) {
		var opts []sursatest.Option
		if seed%4 == 0 {
			opts = append(opts, sursatest.WithHTTP2())
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				w := &world{t: t, sim: sim, outcomes: map[string][]string{}}
				w.play(seed)
				w.check()
				probes += w.probes
				for _, outcomes := range w.outcomes {
					for _, outcome := range outcomes {
						results[outcome]++
					}
				}
			}, append(opts, sursatest.WithAPIKeys("rotated"))...)
		})
	}
	if min(results[done], results[notDone], results[unknown], probes) < 50 {
		t.Errorf("too little was tried: %v and %d probes", results, probes)
	}
}

type world struct {
	t   *testing.T
	sim *sursatest.Server

	mu       sync.Mutex
	outcomes map[string][]string // of each call, by the card's title
	probes   int
}

func (w *world) play(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	span := func() time.Duration { return time.Duration(random.Int64N(int64(90 * time.Second))) }
	var rates []sursatest.Rate
	for _, fault := range (faults{
		sursatest.DropBeforeCommit(), sursatest.DropAfterCommit(), sursatest.CutBody(), sursatest.NeverAnswer(), sursatest.GoSilent(),
		sursatest.Delay(span()), sursatest.Hold(span()), sursatest.GatewayTimeout(span()),
		sursatest.Status(503), sursatest.Status(429).WithRetryAfter("3"), sursatest.Status(429).WithRetryAfter("3600"),
		sursatest.Status(401), sursatest.Status(408), sursatest.Status(302), sursatest.FailOperation(500), sursatest.FailOperation(422),
	}) {
		rates = append(rates, sursatest.Rate{Share: random.Float64() / 16, Fault: fault})
	}
	w.sim.Randomly(anyRequest, seed, rates...)
	w.sim.SetLatency(20 * time.Millisecond)

	shared := w.newClient(sursatest.APIKey)
	var records sync.WaitGroup
	for i := range uint64(12) {
		records.Go(func() { w.importRecord(fmt.Sprint("record ", i), shared, rand.New(rand.NewPCG(seed, i+1))) })
	}
	records.Wait()
	time.Sleep(time.Hour) // whatever is still on its way lands
}

func (w *world) newClient(apiKey string) *sursa.Client {
	return w.sim.Client(w.t, sursa.WithAPIKey(apiKey), sursa.WithObserver(sursa.Observer{OnAttempt: func(_ context.Context, a sursa.Attempt) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if a.Probe {
			w.probes++
		}
	}}))
}

// importRecord behaves as the docs tell a job to.
func (w *world) importRecord(title string, client *sursa.Client, random *rand.Rand) {
	var key sursa.CallOption
	derived := random.IntN(2) == 0
	if derived {
		key = sursa.WithDerivedKey("import", title)
	}
	for range 4 {
		ctx, cancel := context.WithCancel(w.t.Context())
		if random.IntN(3) == 0 {
			time.AfterFunc(1+time.Duration(random.Int64N(int64(time.Millisecond)<<random.IntN(16))), cancel)
		}
		policy := sursa.RetryPolicy{MaxAttempts: random.IntN(5), DisableProbes: random.IntN(4) == 0}
		_, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: title}, key, sursa.WithCallPolicy(policy))
		cancel()
		w.mu.Lock()
		w.outcomes[title] = append(w.outcomes[title], result(err))
		w.mu.Unlock()

		apiKey := sursatest.APIKey
		switch e, _ := errors.AsType[*sursa.Error](err); {
		case derived: // a restart with no memory, whatever the outcome was
		case result(err) == unknown:
			key = sursa.WithTicket(e.Ticket())
			switch random.IntN(8) {
			case 0:
				time.Sleep(25 * time.Hour)
			case 1:
				apiKey = "rotated"
			}
		default:
			return
		}
		if apiKey != sursatest.APIKey || random.IntN(2) == 0 {
			client = w.newClient(apiKey)
		}
	}
}

func (w *world) check() {
	cards, keys := map[string]int{}, map[string]string{}
	for _, card := range w.sim.Cards() {
		cards[card.Title]++
	}
	for _, r := range w.sim.Requests() {
		if key, seen := keys[string(r.Body)]; seen && key != r.IdempotencyKey {
			w.t.Errorf("%s went under two keys", r.Body)
		}
		keys[string(r.Body)] = r.IdempotencyKey
		if runs := w.sim.Executions(r.IdempotencyKey); runs > 1 {
			w.t.Errorf("key %s ran %d times", r.IdempotencyKey, runs)
		}
	}
	// A call is repeated after "not done" only under a derived key, where that
	// takes a stored rejection, so every outcome must still hold at the end.
	for title, outcomes := range w.outcomes {
		for _, outcome := range outcomes {
			if n := cards[title]; n > 1 || (outcome == done && n == 0) || (outcome == notDone && n == 1) {
				w.t.Errorf("%s has %d cards after %v", title, n, outcomes)
			}
		}
	}
}
