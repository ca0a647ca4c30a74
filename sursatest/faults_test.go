package sursatest_test

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

func TestEachFault(t *testing.T) {
	for name, c := range map[string]struct {
		fault                sursatest.Fault
		status               int
		broken               bool
		takes                time.Duration
		cardsNow, cardsLater int
	}{
		"none":            {sursatest.Fault{}, 200, false, 0, 1, 1},
		"drop before":     {sursatest.DropBeforeCommit(), 0, true, 0, 0, 0},
		"drop after":      {sursatest.DropAfterCommit(), 0, true, 0, 1, 1},
		"cut":             {sursatest.CutBody(), 200, true, 0, 1, 1},
		"delay":           {sursatest.Delay(time.Second), 200, false, time.Second, 1, 1},
		"hold":            {sursatest.Hold(time.Second), 200, false, time.Second, 1, 1},
		"gateway timeout": {sursatest.GatewayTimeout(time.Second), 504, false, 0, 0, 1},
		"status":          {sursatest.Status(503), 503, false, 0, 0, 0},
		"fail operation":  {sursatest.FailOperation(422), 422, false, 0, 0, 0},
		"commit then 500": {sursatest.CommitThen500(), 500, false, 0, 1, 1},
	} {
		for protocol, opts := range map[string][]sursatest.Option{"HTTP/1.1": nil, "HTTP/2.0": {sursatest.WithHTTP2()}} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				inMemory(t, func(t *testing.T, sim *sursatest.Server) {
					sim.Script(sursatest.Match{}, c.fault)
					start := time.Now()
					got := send(t, sim, createCard("k"))
					if got.status != c.status || (got.err != nil) != c.broken || time.Since(start) != c.takes {
						t.Errorf("got %d, %v after %v", got.status, got.err, time.Since(start))
					}
					wantCards(t, sim, c.cardsNow)
					time.Sleep(time.Minute)
					wantCards(t, sim, c.cardsLater)
					if got := sim.Requests()[0].Proto; got != protocol {
						t.Errorf("it came over %s", got)
					}
				}, opts...)
			})
		}
	}
}

func TestNeverAnswerHoldsUntilClose(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(sursatest.Match{}, sursatest.NeverAnswer())
		got := make(chan answer, 1)
		go func() { got <- send(t, sim, createCard("k")) }()
		time.Sleep(time.Hour)
		if wantCards(t, sim, 1); len(got) > 0 {
			t.Fatal("it answered")
		}
		sim.Close()
		if (<-got).err == nil {
			t.Error("closing gave an answer")
		}
	})
}

func TestRulesApplyOnlyToMatchingRequests(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(sursatest.Match{Method: "PUT"}, sursatest.Status(500))
		sim.Script(sursatest.Match{Path: "/v1/webhooks"}, sursatest.Status(501))
		sim.Script(sursatest.Match{IdempotencyKey: "b"}, sursatest.Fault{}, sursatest.Status(502).WithRetryAfter("7"))
		want(t, send(t, sim, createCard("a")), 200, "")
		want(t, send(t, sim, createCard("b")), 200, "")
		if got := send(t, sim, createCard("b")); got.status != 502 || got.header.Get("Retry-After") != "7" {
			t.Errorf("got %+v", got)
		}
		stop := sim.Always(sursatest.Match{}, sursatest.Status(503))
		want(t, send(t, sim, createCard("b")), 503, "")
		want(t, send(t, sim, createCard("b")), 503, "")
		stop()
		want(t, send(t, sim, createCard("b")), 200, "")
	})
}

func TestSeededFaultsDoNotDependOnOrder(t *testing.T) {
	draw := func(seed uint64) (failed map[string]bool) {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Randomly(sursatest.Match{}, seed, sursatest.Rate{Share: 0.25, Fault: sursatest.Status(503)})
			var senders sync.WaitGroup
			for i := range 400 {
				r := createCard(fmt.Sprint(i))
				r.body = fmt.Sprintf(`{"title":"%d"}`, i)
				senders.Go(func() { send(t, sim, r) })
			}
			senders.Wait()
			failed = map[string]bool{}
			for _, r := range sim.Requests() {
				if r.Status == 503 {
					failed[r.IdempotencyKey] = true
				}
			}
		})
		return failed
	}
	first := draw(1)
	if len(first) < 70 || len(first) > 130 {
		t.Errorf("%d of 400 failed at a rate of 25%%", len(first))
	}
	if !maps.Equal(first, draw(1)) || maps.Equal(first, draw(2)) {
		t.Error("the seed does not decide the faults")
	}
}

func TestRateLimitAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := sursatest.New(t)
		sim.SetRateLimit(2)
		for i, status := range []int{200, 200, 429} {
			want(t, send(t, sim, createCard(fmt.Sprint(i))), status, "")
		}
		time.Sleep(time.Second)
		sim.SetLatency(time.Second)
		start := time.Now()
		want(t, send(t, sim, createCard("2")), 200, "")
		want(t, send(t, sim, createCard("2")), 200, "")
		if took := time.Since(start); took != time.Second {
			t.Errorf("an operation and its replay took %v", took)
		}
	})
}

func TestStatusSoundsLikeAGateway(t *testing.T) {
	for status, fromSursa := range map[int]bool{401: true, 403: true, 429: true, 404: false, 413: false, 503: false} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(sursatest.Match{}, sursatest.Status(status))
			got := send(t, sim, createCard("k")).header
			if (got.Get("X-Request-Id") != "") != fromSursa || (got.Get("Content-Type") == "application/json") != fromSursa {
				t.Errorf("%d came with %v", status, got)
			}
		})
	}
}
