package scenarios_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// warmClient has seen operations take 20 ms.
func warmClient(t *testing.T, sim *sursatest.Server, opts ...sursa.Option) *sursa.Client {
	t.Helper()
	sim.SetLatency(20 * time.Millisecond)
	client := sim.Client(t, opts...)
	createConcurrently(t, client, 1, 1)
	return client
}

func TestProbes(t *testing.T) {
	const ms = time.Millisecond
	vanish, status, hold := sursatest.NeverAnswer(), sursatest.Status, sursatest.Hold
	for name, c := range map[string]struct {
		faults      faults
		least, most time.Duration
		requests    int
		replayed    bool
	}{
		"a vanished answer costs 100 ms":       {faults{vanish}, 100 * ms, 100 * ms, 2, true},
		"a probe can stall too":                {faults{vanish, vanish, vanish}, 400 * ms, 700 * ms, 4, true},
		"a late request is overtaken":          {faults{sursatest.Delay(time.Second)}, 120 * ms, 120 * ms, 2, false},
		"slow work is asked after once a sec":  {faults{hold(1500 * ms)}, 1500 * ms, 1500 * ms, 3, false},
		"Retry-After is obeyed":                {faults{vanish, status(429).WithRetryAfter("5")}, 5100 * ms, 5600 * ms, 3, true},
		"a cut probe does not win":             {faults{vanish, sursatest.CutBody()}, 200 * ms, 300 * ms, 3, true},
		"a failed probe ends no live attempt":  {faults{hold(160 * ms), status(401)}, 160 * ms, 160 * ms, 2, false},
		"a rejected probe ends no live one":    {faults{hold(160 * ms), status(400)}, 160 * ms, 160 * ms, 2, false},
		"an open probe does not hold the call": {faults{hold(160 * ms), vanish}, 160 * ms, 160 * ms, 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
				client := warmClient(t, sim)
				sim.Script(anyRequest, c.faults...)
				start := time.Now()
				card, err := client.Cards.CreateText(t.Context(), refunds)
				expect.NoError(t, err)
				between(t, "time", time.Since(start), c.least, c.most)
				expect.Equal(t, "replayed", card.Response.Replayed, c.replayed)
				expect.Equal(t, "attempts", card.Response.Attempts, c.requests)
				time.Sleep(time.Minute)
				wantOneRequestRepeated(t, sim.Requests()[1:], c.requests)
				expect.Equal(t, "executions", sim.Executions(card.Response.IdempotencyKey), 1)
			})
		})
	}
}

func TestTheFirstProbeFollowsHistory(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.SetLatency(300 * time.Millisecond)
		for _, want := range []time.Duration{time.Second, 1200 * time.Millisecond} {
			sim.Script(anyRequest, sursatest.NeverAnswer())
			start := time.Now()
			_, err := client.Webhooks.Create(t.Context(), hookParams)
			expect.NoError(t, err)
			expect.Equal(t, "time", time.Since(start), want)
			createConcurrently(t, client, 1, 1)
		}
	})
}

func TestOnlyHarmlessCopiesAreProbes(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := warmClient(t, sim), t.Context()
		sim.Handle("POST /stores", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		sim.SetLatency(500 * time.Millisecond)
		off := sursa.WithCallPolicy(sursa.RetryPolicy{DisableProbes: true})
		_, _ = client.Cards.CreateText(ctx, refunds, off)
		_, _ = client.Cards.Upsert(ctx, "a", refunds)
		_, _ = client.Cards.Update(ctx, "card_1", sursa.CardUpdateParams{})
		_, _ = client.Cards.Get(ctx, "card_1")
		_ = client.Cards.Delete(ctx, "card_1")
		_, _ = client.Catalog.Resolve(ctx, question, nil)
		_, _ = collect(client.Chat.Stream(ctx, question))
		_, _ = client.Do(ctx, "POST", "/stores", nil, nil)
		expect.Equal(t, "requests", len(sim.Requests()), 9)
		resp, err := client.Do(ctx, "POST", "/stores", nil, nil, sursa.WithStallProbes())
		expect.NoError(t, err)
		expect.Equal(t, "attempts with WithStallProbes", resp.Attempts, 2)
	})
}

func TestAProbeCountsTowardsDoubt(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		slowRefusal := func(r *http.Request) (*http.Response, error) {
			time.Sleep(1050 * time.Millisecond)
			return answering(401, "")(r)
		}
		sim.Script(anyRequest, sursatest.NeverAnswer())
		_, err := sim.Client(t, withBase(inTurn(slowRefusal, sim.Transport().RoundTrip))).Cards.CreateText(t.Context(), refunds)
		expect.Equal(t, "status", asError(t, err).StatusCode, 401)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
		expect.Equal(t, "result", result(err), unknown)
	})
}

func TestAProbeBringsAReplayedRejection(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.NeverAnswer())
		_, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{})
		expect.Equal(t, "result", result(err), notDone)
		expect.Equal(t, "attempts", asError(t, err).Attempts, 2)
	})
}

func TestARetryObeysAProbesRetryAfter(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.NeverAnswer(), sursatest.Status(429).WithRetryAfter("100"))
		start := time.Now()
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		between(t, "time", time.Since(start), 101*time.Second, 103*time.Second)
	})
}

func TestNoProbeGoesUnderAnExpiredKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		ticket := client.NewTicket("k")
		time.Sleep(23*time.Hour + 50*time.Minute - time.Millisecond)
		sim.SetLatency(3 * time.Second)
		_, err := client.Cards.CreateText(t.Context(), refunds, sursa.WithTicket(ticket))
		expect.NoError(t, err)
		expect.Equal(t, "requests", len(sim.Requests()), 1)
	})
}

func TestTheProbeBudget(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := warmClient(t, sim)
		sim.SetLatency(400 * time.Millisecond)
		createConcurrently(t, client, 32, 1)
		expect.Equal(t, "probes when the server slows down", sim.Stats().Requests-33, 10)
		createConcurrently(t, client, 32, 10)
		if probes := sim.Stats().Requests - 353; probes > 13 {
			t.Errorf("%d probes, so the client has not learnt the new speed", probes)
		}

		sim.SetLatency(0)
		sim.Always(anyRequest, sursatest.NeverAnswer())
		before := sim.Stats().Requests
		for range 100 {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			_, _ = client.Cards.CreateText(ctx, refunds)
			cancel()
		}
		if probes := sim.Stats().Requests - before - 100; probes < 10 || probes > 20 {
			t.Errorf("%d probes for 100 calls that all stall", probes)
		}
	})
}

func TestProbesAreObservedAndLeaveNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, during := goroutinesInBubble(), 0
		hang := func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}
		healthy := func(r *http.Request) (*http.Response, error) {
			during = goroutinesInBubble()
			return answering(200, "{}")(r)
		}
		var heard []string
		client := stubClient(t, inTurn(healthy, hang, hang, answering(200, "{}")), sursa.WithObserver(sursa.Observer{
			OnAttempt: func(_ context.Context, a sursa.Attempt) {
				heard = append(heard, fmt.Sprintf("%d %v %s", a.Number, a.Probe, a.Reason))
			},
		}))
		for range 2 {
			_, err := client.Cards.CreateText(t.Context(), refunds)
			expect.NoError(t, err)
		}
		expect.Equal(t, "heard", strings.Join(heard, ", "), "1 false ok, 2 true overtaken, 1 false overtaken, 3 true ok")
		expect.Equal(t, "goroutines in a healthy call", during, before)
		synctest.Wait()
		expect.Equal(t, "goroutines after probing", goroutinesInBubble(), before)
	})
}

// uplink makes requests share a link of a megabyte a second. As with socket
// buffers, nothing tells the client how far its upload has got.
func uplink(base http.RoundTripper) roundTripFunc {
	link := make(chan struct{}, 1)
	return func(r *http.Request) (*http.Response, error) {
		for left := r.ContentLength; left > 0 && r.Context().Err() == nil; left -= 10_000 {
			link <- struct{}{}
			time.Sleep(time.Duration(min(left, 10_000)) * time.Microsecond)
			<-link
		}
		return base.RoundTrip(r)
	}
}

func TestUploadsAreNotProbed(t *testing.T) {
	for _, c := range []struct{ warm, callers, calls, bytes int }{
		{0, 1, 1, 1e6}, {1, 1, 1, 4e6}, {20, 1, 3, 1e6}, {0, 32, 3, 1e5}, {20, 32, 3, 1e5}, {20, 32, 10, 1e4},
		{30, 1, 1, 2e6}, {30, 6, 1, 3e5}, {30, 24, 1, 7e4},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			client := sim.Client(t, withBase(uplink(sim.Transport())))
			createConcurrently(t, client, 1, c.warm) // with quick answers
			sim.SetLatency(20 * time.Millisecond)
			var callers sync.WaitGroup
			for range c.callers {
				callers.Go(func() {
					for range c.calls {
						card, err := client.Cards.CreateText(t.Context(), sursa.TextCardParams{Title: "t", BodyMarkdown: strings.Repeat("x", c.bytes)})
						if err != nil || card.Response.Attempts != 1 {
							t.Errorf("%+v: probed, or %v", c, err)
						}
					}
				})
			}
			callers.Wait()
			expect.Equal(t, "cards", len(sim.Cards()), c.warm+c.callers*c.calls)
		})
	}
}

func TestALargeCardIsProbedAsSoonAsHistoryAllows(t *testing.T) {
	large := sursa.TextCardParams{Title: "t", BodyMarkdown: strings.Repeat("x", 336<<10)}
	for _, c := range []struct {
		history           *sursa.TextCardParams
		latency, probedAt time.Duration
	}{
		{nil, 0, 11 * time.Second},                                  // as for a link of 32 KiB a second
		{&refunds, 20 * time.Millisecond, 10100 * time.Millisecond}, // small cards prove nothing of the link
		{&refunds, time.Second, 14 * time.Second},
		{&large, 20 * time.Millisecond, 100 * time.Millisecond},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			client := sim.Client(t)
			sim.SetLatency(c.latency)
			for i := 0; i < 3 && c.history != nil; i++ {
				_, err := client.Cards.CreateText(t.Context(), *c.history)
				expect.NoError(t, err)
			}
			sim.Script(anyRequest, sursatest.NeverAnswer())
			start := time.Now()
			_, err := client.Cards.CreateText(t.Context(), large)
			expect.NoError(t, err)
			expect.Equal(t, "time", time.Since(start).Round(10*time.Millisecond), c.probedAt)
		})
	}
}

func TestASlowRejectionThatWasProbedIsNotDone(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.SetLatency(3 * time.Second)
		_, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{})
		expect.Equal(t, "result", result(err), notDone)
		expect.Equal(t, "replayed", asError(t, err).Replayed, true)
	})
}

func TestOnlySuccessesTeachTheTypicalTime(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
		sim.Script(anyRequest, sursatest.Status(503), sursatest.CutBody(), sursatest.NeverAnswer())
		_, _ = create(t, client, "a")
		start := time.Now()
		mustCreate(t, client, "b")
		expect.Equal(t, "time", time.Since(start), time.Second)
	})
}

func TestHistoryFollowsTheSizeOfCards(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, large := warmClient(t, sim), strings.Repeat("x", 100<<10)
		for range 40 {
			mustCreate(t, client, large)
		}
		sim.Script(anyRequest, sursatest.NeverAnswer())
		start := time.Now()
		mustCreate(t, client, large)
		between(t, "time", time.Since(start), 100*time.Millisecond, 110*time.Millisecond)
	})
}

func TestWhatObserversHearOfProbesThatLose(t *testing.T) {
	after := func(d time.Duration, then roundTripFunc) roundTripFunc {
		return func(r *http.Request) (*http.Response, error) { time.Sleep(d); return then(r) }
	}
	hang := func(r *http.Request) (*http.Response, error) { <-r.Context().Done(); return nil, r.Context().Err() }
	lost := func(*http.Request) (*http.Response, error) { return nil, errBrokenUp }
	ok := answering(200, "{}")
	for want, base := range map[string]roundTripFunc{
		"2 ok, 1 ok":              inTurn(after(1100*time.Millisecond, ok), ok),
		"1 server_error, 2 ok":    inTurn(after(1100*time.Millisecond, answering(500, "")), ok),
		"2 connection_lost, 1 ok": inTurn(after(1100*time.Millisecond, ok), lost),
		"2 timeout, 1 timeout":    hang,
	} {
		synctest.Test(t, func(t *testing.T) {
			var heard []string
			client := stubClient(t, base, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxElapsed: 1500 * time.Millisecond}), sursa.WithObserver(sursa.Observer{
				OnAttempt: func(_ context.Context, a sursa.Attempt) { heard = append(heard, fmt.Sprint(a.Number, " ", a.Reason)) },
			}))
			_, _ = create(t, client, "a")
			expect.Equal(t, "heard", strings.Join(heard, ", "), want)
		})
	}
}

func TestAProbeThatBringsTheAnswerCostsNoBudget(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, start := warmClient(t, sim), time.Now()
		for range 30 {
			sim.Script(anyRequest, sursatest.NeverAnswer(), sursatest.Fault{})
			mustCreate(t, client, "a")
		}
		expect.Equal(t, "time", time.Since(start), 3*time.Second)
	})
}

func TestNoProbeGoesOnceTheTimeIsUp(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.NeverAnswer())
		for range 20 {
			_, err := create(t, sim.Client(t), "a", sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second}))
			expect.Equal(t, "attempts", asError(t, err).Attempts, 1)
		}
	})
}

func TestSmallCardsBesideAnUploadProveNothingOfTheLink(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t, withBase(uplink(sim.Transport())))
		var uploads sync.WaitGroup
		uploads.Go(func() {
			for range 2 {
				card, err := create(t, client, strings.Repeat("x", 2e6))
				expect.Equal(t, "sent once", err == nil && card.Response.Attempts == 1, true)
			}
		})
		createConcurrently(t, client, 1, 300)
		uploads.Wait()
	})
}
