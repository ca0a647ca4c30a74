package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// upTo yields 0 to n-1 and counts what is taken.
func upTo(n int, taken *atomic.Int64) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			taken.Add(1)
			if !yield(i, nil) {
				return
			}
		}
	}
}

// runBatch checks that each record taken was reported once, and returns their errors.
func runBatch(ctx context.Context, t *testing.T, n int, id func(int) string, call func(context.Context, int) (*sursa.Card, error)) (map[int]error, sursa.BatchSummary, error) {
	t.Helper()
	var taken atomic.Int64
	reported := map[int]error{} // unguarded, so the race detector sees reports that overlap
	summary, err := sursa.Batch(ctx, upTo(n, &taken), id, call, func(i int, card *sursa.Card, err error) {
		if _, again := reported[i]; again || (card == nil) == (err == nil) {
			t.Errorf("record %d: reported again (%v), or with %v and %v", i, again, card, err)
		}
		reported[i] = err
	}, sursa.BatchLimits{Workers: 8})
	expect.Equal(t, "reported", len(reported), int(taken.Load()))
	expect.Equal(t, "total", summary.Total(), len(reported))
	expect.Equal(t, "unknown", errors.Is(err, sursa.ErrOutcomeUnknown), summary.Unknown > 0)
	expect.Equal(t, "no error", err == nil, summary.Done == n)
	return reported, summary, err
}

func creating(client *sursa.Client) func(context.Context, int) (*sursa.Card, error) {
	return func(ctx context.Context, i int) (*sursa.Card, error) {
		return client.Cards.CreateText(ctx, sursa.TextCardParams{Title: strconv.Itoa(i)}, sursa.WithDerivedKey(strconv.Itoa(i)))
	}
}

func TestBatchIsCanceledAndRestarted(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.SetLatency(20 * time.Millisecond)
		sim.Randomly(anyRequest, 1, sursatest.Rate{Share: 0.1, Fault: sursatest.DropAfterCommit()}, sursatest.Rate{Share: 0.1, Fault: sursatest.Status(503)})
		ctx, cancel := context.WithTimeout(t.Context(), 310*time.Millisecond)
		defer cancel()
		reported, summary, err := runBatch(ctx, t, 300, strconv.Itoa, creating(sim.Client(t)))
		expect.Matches(t, err, context.DeadlineExceeded)
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
		if summary.Done == 0 || summary.Unknown == 0 || summary.NotSent == 0 {
			t.Errorf("got %v", summary)
		}
		for _, r := range sim.Requests() {
			if i, _ := strconv.Atoi(r.IdempotencyKey); errors.Is(reported[i], sursa.ErrNotSent) {
				t.Errorf("record %d was sent", i)
			}
		}

		_, _, err = runBatch(t.Context(), t, 300, strconv.Itoa, creating(sim.Client(t)))
		expect.NoError(t, err)
		expect.Equal(t, "cards", len(sim.Cards()), 300)
	})
}

func TestBatchKeepsOrderAndBounds(t *testing.T) {
	for _, ids := range []int{1, 5, 1000} {
		synctest.Test(t, func(t *testing.T) {
			var taken, running atomic.Int64
			next, reported := make([]int, ids), int64(0)
			_, err := sursa.Batch(t.Context(), upTo(2000, &taken), func(i int) string { return strconv.Itoa(i % ids) },
				func(_ context.Context, i int) (int, error) {
					defer running.Add(-1)
					expect.Equal(t, "within the workers", running.Add(1) <= 8, true)
					time.Sleep(time.Duration(rand.New(rand.NewPCG(1, uint64(i))).IntN(1000)))
					expect.Equal(t, "turn", next[i%ids], i/ids)
					next[i%ids]++
					return i, nil
				},
				func(int, int, error) {
					reported++
					expect.Equal(t, "few records held", taken.Load()-reported <= 50, true)
				}, sursa.BatchLimits{Workers: 8})
			expect.NoError(t, err)
			expect.Equal(t, "reported", reported, 2000)
		})
	}
}

func TestBatchSendsNothingAfterAnUnknownWriteToAnID(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.Script(sursatest.Match{Path: "/v1/cards-by-external-id/0"}, sursatest.CutBody())
		id := func(i int) string { return strconv.Itoa(i % 100) }
		reported, summary, _ := runBatch(t.Context(), t, 300, id, func(ctx context.Context, i int) (*sursa.Card, error) {
			return client.Cards.Upsert(ctx, id(i), sursa.TextCardParams{Title: strconv.Itoa(i)}, oneAttempt)
		})
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 297, Unknown: 1, NotSent: 2})
		expect.Matches(t, reported[200], sursa.ErrNotSent)
		expect.Equal(t, "result of a record not sent", result(reported[200]), notDone)
		expect.Equal(t, "retryable", sursa.Retryable(reported[200]), true)
		expect.Equal(t, "requests", len(sim.Requests()), 298)
	})
}

func TestWhatStopsABatch(t *testing.T) {
	for name, c := range map[string]struct {
		fault sursatest.Fault
		cause string
	}{
		"rejections do not":   {sursatest.FailOperation(422), "0 done, 500 not done"},
		"a 401":               {sursatest.Status(401), "API key was refused"},
		"a 403":               {sursatest.Status(403), "10 calls failed in a row"},
		"nor do Sursa's 404s": {sursatest.FailOperation(404), "0 done, 500 not done"},
		"a wrong method":      {sursatest.Status(405), "10 calls failed in a row"},
		"a proxy":             {sursatest.Status(407), "10 calls failed in a row"},
		"a wrong route":       {sursatest.Status(404), "10 calls failed in a row"},
		"an outage":           {sursatest.Status(503), "10 calls failed in a row"},
		"a long rate limit":   {sursatest.Status(429).WithRetryAfter("3600"), "in a row"},
		"a redirect":          {sursatest.Status(302), "in a row"},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Always(anyRequest, c.fault)
				_, summary, err := runBatch(t.Context(), t, 500, strconv.Itoa, creating(sim.Client(t)))
				expect.Mentions(t, err, c.cause)
				if !strings.HasPrefix(c.cause, "0 done") && summary.NotDone+summary.Unknown > 18 {
					t.Errorf("it ground on: %v", summary)
				}
			})
		})
	}
}

func TestScatteredFailuresDoNotStopABatch(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.SetLatency(time.Millisecond)
		for i := 0; i < 300; i += 10 {
			sim.Script(sursatest.Match{IdempotencyKey: strconv.Itoa(i)}, sursatest.Status(501))
		}
		_, summary, _ := runBatch(t.Context(), t, 300, strconv.Itoa, creating(sim.Client(t)))
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 270, Unknown: 30})
	})
}

func TestBatchFinishesWhatItTookBeforeTheSourceFailed(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		source := func(yield func(int, error) bool) {
			_ = yield(1, nil) && yield(2, nil) && yield(0, errBrokenUp) && yield(3, nil)
		}
		summary, err := sursa.Batch(t.Context(), source, strconv.Itoa, creating(sim.Client(t)), nil, sursa.BatchLimits{})
		expect.Matches(t, err, errBrokenUp)
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 2})
		expect.Equal(t, "cards", len(sim.Cards()), 2)

		_, err = sursa.Batch(t.Context(), source, strconv.Itoa, creating(sim.Client(t)), nil, sursa.BatchLimits{Workers: -1})
		expect.Mentions(t, err, "negative")
	})
}

func TestASourceThatEndsOnCancellationIsNotComplete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		source := func(yield func(int, error) bool) {
			yield(1, nil)
			<-ctx.Done()
		}
		summary, err := sursa.Batch(ctx, source, strconv.Itoa, creating(sim.Client(t)), nil, sursa.BatchLimits{})
		expect.Matches(t, err, context.DeadlineExceeded)
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 1})
	})
}

func TestBatchMemoryDoesNotGrowWithTheJob(t *testing.T) {
	var taken atomic.Int64
	heap := map[int]int64{}
	_, err := sursa.Batch(t.Context(), upTo(200_000, &taken), strconv.Itoa,
		func(_ context.Context, i int) (string, error) { return fmt.Sprint(i), nil },
		func(i int, _ string, _ error) {
			if i == 20_000 || i == 199_000 {
				heap[i] = liveHeap()
			}
		}, sursa.BatchLimits{})
	expect.NoError(t, err)
	if heap[199_000]-heap[20_000] > 1<<19 {
		t.Errorf("heap by record: %v", heap)
	}
}

func TestRecordsTooLargeForAGatewayDoNotStopABatch(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for i := 20; i < 80; i++ {
			sim.Always(sursatest.Match{IdempotencyKey: strconv.Itoa(i)}, sursatest.Status(413))
		}
		_, summary, _ := runBatch(t.Context(), t, 200, strconv.Itoa, creating(sim.Client(t)))
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 140, Unknown: 60})
		expect.Equal(t, "cards", len(sim.Cards()), 140)
	})
}

func TestABatchIsRetryableIfARerunCanFinishIt(t *testing.T) {
	for _, rejected := range []string{"none", "0", "39"} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Always(sursatest.Match{IdempotencyKey: rejected}, sursatest.FailOperation(422))
			heal := sim.Always(sursatest.Match{IdempotencyKey: "20"}, sursatest.Status(500))
			_, _, err := runBatch(t.Context(), t, 40, strconv.Itoa, creating(sim.Client(t)))
			heal()
			_, _, again := runBatch(t.Context(), t, 40, strconv.Itoa, creating(sim.Client(t)))
			expect.Equal(t, "retryable", sursa.Retryable(err), again == nil)
			expect.Equal(t, "finished", len(sim.Cards()) == 40, rejected == "none")
		})
	}
}

func TestABatchOutlivesAnOutage(t *testing.T) {
	for _, status := range []int{502, 503, 504} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.SetLatency(20 * time.Millisecond)
			time.AfterFunc(110*time.Millisecond, func() { time.AfterFunc(4*time.Minute, sim.Always(anyRequest, sursatest.Status(status))) })
			_, _, err := runBatch(t.Context(), t, 200, strconv.Itoa, creating(sim.Client(t)))
			expect.NoError(t, err)
			expect.Equal(t, "cards", len(sim.Cards()), 200)
		})
	}
}

func TestGraceLetsCallsInFlightFinish(t *testing.T) {
	for grace, want := range map[time.Duration]sursa.BatchSummary{time.Second: {Done: 4, NotSent: 6}, 100 * time.Millisecond: {Unknown: 4, NotSent: 6}} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.SetLatency(500 * time.Millisecond)
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			summary, err := sursa.Batch(ctx, upTo(10, new(atomic.Int64)), strconv.Itoa, creating(sim.Client(t)), nil, sursa.BatchLimits{Workers: 4, Grace: grace})
			expect.Matches(t, err, context.DeadlineExceeded)
			expect.Equal(t, "summary", summary, want)
			expect.Equal(t, "retryable", sursa.Retryable(err), true)
			expect.Equal(t, "requests", len(sim.Requests()), 4)
		})
	}
}

func TestABatchsErrorNamesAndWrapsItsFirstFailure(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		old := client.NewTicket("k")
		time.Sleep(year)
		_, _, err := runBatch(t.Context(), t, 20, func(int) string { return "kb-1" }, func(context.Context, int) (*sursa.Card, error) {
			return create(t, client, "a", sursa.WithTicket(old))
		})
		expect.Matches(t, err, sursa.ErrKeyExpired)
		expect.Mentions(t, err, `the first record to fail was "kb-1"`)
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
	})
}

func TestABatchAsksForItsLongestWait(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for key, seconds := range map[string]string{"0": "600", "15": "900", "19": "700"} {
			sim.Script(sursatest.Match{IdempotencyKey: key}, sursatest.Status(429).WithRetryAfter(seconds))
		}
		_, _, err := runBatch(t.Context(), t, 20, strconv.Itoa, creating(sim.Client(t)))
		expect.Equal(t, "wait", sursa.RetryAfter(fmt.Errorf("importing: %w", err)), 900*time.Second)
		expect.Equal(t, "of a mock", sursa.RetryAfter(&sursa.Error{RetryAfter: time.Second}), time.Second)
		expect.Equal(t, "of other errors", sursa.RetryAfter(errBrokenUp)+sursa.RetryAfter(nil), 0)
	})
}
