package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// These tests are about a card that one write names by id and another by external id.

var reads = sursatest.Match{Method: "GET"}

func countReads(sim *sursatest.Server) (n int) {
	for _, r := range sim.Requests() {
		if r.Method == "GET" {
			n++
		}
	}
	return n
}

// afterAnUnknownUpdate gives test a client whose update of card_1, which it has not seen, may yet arrive.
func afterAnUnknownUpdate(t *testing.T, test func(*testing.T, *sursatest.Server, *sursa.Client)) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		expect.NoError(t, upserting("a", "a")(t.Context(), sim.Client(t)))
		client := sim.Client(t)
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		expect.Equal(t, "the update", result(updating("card_1", "old")(t.Context(), client, oneAttempt)), unknown)
		test(t, sim, client)
	})
}

func TestACardIsReadOnceForAllWrites(t *testing.T) {
	afterAnUnknownUpdate(t, func(t *testing.T, sim *sursatest.Server, client *sursa.Client) {
		start := time.Now()
		for _, id := range []string{"b", "c", "d"} {
			expect.NoError(t, upserting(id, id)(t.Context(), client))
		}
		expect.Equal(t, "wait", time.Since(start), 0)
		expect.NoError(t, upserting("a", "new")(t.Context(), client))
		time.Sleep(time.Hour)
		expect.Equal(t, "reads", countReads(sim), 1)
		expect.Equal(t, "cards", titles(sim), "new b c d")
	})
}

func TestAWriteIsNotSentIfTheReadFails(t *testing.T) {
	for _, fault := range (faults{sursatest.Status(503), sursatest.Status(404), sursatest.Status(403), sursatest.NeverAnswer(), sursatest.CutBody()}) {
		afterAnUnknownUpdate(t, func(t *testing.T, sim *sursatest.Server, client *sursa.Client) {
			sim.Always(reads, fault)
			err := upserting("a", "new")(t.Context(), client, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: 5 * time.Second}))
			expect.Mentions(t, err, "the read to tell whether it is to the same card failed")
			expect.Equal(t, "error", fmt.Sprintln(result(err), sursa.Retryable(err), errors.Is(err, sursa.ErrNotFound)), "not_done true false\n")

			time.Sleep(sursa.RetryAfter(err))
			expect.NoError(t, upserting("a", "new")(t.Context(), client))
			time.Sleep(time.Hour)
			expect.Equal(t, "cards", titles(sim), "new")
		})
	}
}

func TestAReadLastsNoLongerThanTheHold(t *testing.T) {
	afterAnUnknownUpdate(t, func(t *testing.T, sim *sursatest.Server, client *sursa.Client) {
		sim.Always(reads, sursatest.NeverAnswer())
		start := time.Now()
		expect.NoError(t, upserting("a", "new")(t.Context(), client))
		expect.Equal(t, "wait", time.Since(start), time.Minute)
	})
}

func TestACardThatIsGoneHoldsNoUpsert(t *testing.T) {
	afterAnUnknownUpdate(t, func(t *testing.T, sim *sursatest.Server, client *sursa.Client) {
		expect.NoError(t, deleting("card_1")(t.Context(), sim.Client(t)))
		start := time.Now()
		expect.NoError(t, upserting("a", "new")(t.Context(), client))
		expect.Equal(t, "wait", time.Since(start), 0)
		time.Sleep(time.Hour)
		expect.Equal(t, "cards", titles(sim), "new")
	})
}

// A service writes to cards that it has not seen, under both of their names, with 5 s for each
// call. One request in a hundred never gets its answer, or takes half a minute to arrive.
func TestLostAnswersRefuseFewOfAServicesWrites(t *testing.T) {
	const callers, cardsEach, writesEach = 8, 500, 500
	for name, fault := range map[string]sursatest.Fault{"lost": sursatest.NeverAnswer(), "late": sursatest.Delay(30 * time.Second)} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			maker := sim.Client(t)
			for i := range callers * cardsEach {
				expect.NoError(t, upserting(strconv.Itoa(i), "0")(t.Context(), maker))
			}
			sim.SetLatency(20 * time.Millisecond)
			sim.Randomly(anyRequest, 1, sursatest.Rate{Share: 0.01, Fault: fault})

			client, newestDone := sim.Client(t), make([]int, callers*cardsEach)
			var failed atomic.Int64
			var running sync.WaitGroup
			for caller := range callers {
				running.Go(func() {
					random := rand.New(rand.NewPCG(uint64(caller), 0))
					for version := 1; version <= writesEach; version++ {
						card, title := caller*cardsEach+random.IntN(cardsEach), strconv.Itoa(version)
						write := pick(random, upserting(strconv.Itoa(card), title), updating(fmt.Sprint("card_", card+1), title))
						ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
						if write(ctx, client) == nil {
							newestDone[card] = version
						} else {
							failed.Add(1)
						}
						cancel()
					}
				})
			}
			running.Wait()
			time.Sleep(time.Hour)

			share := float64(failed.Load()) / (callers * writesEach)
			if t.Logf("%s: %.2f%% failed", name, 100*share); share > 0.02 {
				t.Error("that is too many")
			}
			for i, card := range sim.Cards() {
				if version, _ := strconv.Atoi(card.Title); version < newestDone[i] {
					t.Errorf("%s holds version %d, on top of %d", card.ID, version, newestDone[i])
				}
			}
		})
	}
}
