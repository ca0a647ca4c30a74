package scenarios_test

import (
	"context"
	"math"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func between(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

func TestRetryAfterIsAMinimum(t *testing.T) {
	const ms = time.Millisecond
	backoff := [2]time.Duration{25 * ms, 50 * ms}
	for value, want := range map[string][2]time.Duration{
		"2": {2000 * ms, 2200 * ms}, "1.5": {1500 * ms, 1650 * ms}, "0.00001": {50 * ms, 55 * ms},
		"Sat, 01 Jan 2000 00:00:30 GMT":   {30000 * ms, 31000 * ms},
		"Sat, 01 Jan 2000 01:00:30 +0100": {30000 * ms, 31000 * ms},
		"Fri, 31 Dec 1999 00:00:00 GMT":   backoff,
		"0":                               backoff, "-1": backoff, "soon": backoff, "Inf": backoff, "NaN": backoff, "1.2.3": backoff,
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(anyRequest, sursatest.Status(503).WithRetryAfter(value))
			start := time.Now()
			_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
			expect.NoError(t, err)
			between(t, value, time.Since(start), want[0], want[1])
			expect.Equal(t, "cards", len(sim.Cards()), 1)
		})
	}
}

func TestARetryAfterDateGoesByTheServersClock(t *testing.T) {
	served := time.Date(2031, 5, 1, 0, 0, 0, 0, time.UTC)
	client := stubClient(t, answering(429, "", "Date", served.Format(http.TimeFormat), "Retry-After", served.Add(9*time.Second).Format(http.TimeFormat)))
	_, err := client.Cards.CreateText(t.Context(), refunds, oneAttempt)
	expect.Equal(t, "RetryAfter", asError(t, err).RetryAfter, 9*time.Second)
}

func TestAWaitThatCannotFitReturnsAtOnce(t *testing.T) {
	for _, c := range []struct {
		value          string
		deadline, want time.Duration
	}{
		{"3600", 2 * time.Hour, time.Hour},
		{"99999999999999999999", time.Hour, math.MaxInt64},
		{"20", 10 * time.Second, 20 * time.Second},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Always(anyRequest, sursatest.Status(429).WithRetryAfter(c.value))
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			start := time.Now()
			_, err := sim.Client(t).Cards.CreateText(ctx, refunds)
			expect.Equal(t, "time", time.Since(start), 0)
			expect.Equal(t, "RetryAfter", asError(t, err).RetryAfter, c.want)
		})
	}
}

func TestCallersDoNotWakeTogether(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		time.AfterFunc(time.Second, sim.Always(anyRequest, sursatest.Status(429).WithRetryAfter("2")))
		createConcurrently(t, sim.Client(t), 100, 1)
		wakings := map[time.Time]bool{}
		for _, r := range sim.Requests()[100:] {
			wakings[r.Time.Round(time.Millisecond)] = true
		}
		expect.Equal(t, "spread over 50 instants or more", len(wakings) >= 50, true)
	})
}

func TestAnOutageStarvesNoCaller(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		time.AfterFunc(3*time.Second, sim.Always(anyRequest, sursatest.Status(503)))
		createConcurrently(t, sim.Client(t), 200, 1)
		expect.Equal(t, "cards", len(sim.Cards()), 200)
	})
}

func createConcurrently(t *testing.T, client *sursa.Client, callers, callsEach int) {
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for range callsEach {
				if _, err := client.Cards.CreateText(t.Context(), refunds); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.Status(503))
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 100, MaxElapsed: math.MaxInt64}))
		expect.Equal(t, "attempts", asError(t, err).Attempts, 100)
		requests, nominal := sim.Requests(), 50*time.Millisecond
		for i := 1; i < len(requests); i++ {
			between(t, "wait", requests[i].Time.Sub(requests[i-1].Time), nominal/2, nominal)
			nominal = min(2*nominal, 2*time.Second)
		}
	})
}

func TestOnlyTheFirstLostAnswerIsRetriedAtOnce(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.CutBody())
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		r := sim.Requests()
		expect.Equal(t, "first wait", r[1].Time.Sub(r[0].Time), 0)
		between(t, "second wait", r[2].Time.Sub(r[1].Time), 25*time.Millisecond, 50*time.Millisecond)
	})
}

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"2", "0", "-1", "1.5", ".", "1e9", "99999999999999999999", "Sat, 01 Jan 2000 00:00:30 GMT", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		synctest.Test(t, func(t *testing.T) {
			limited := answering(429, "", "Retry-After", value)
			_, err := stubClient(t, limited).Cards.CreateText(t.Context(), refunds, oneAttempt)
			asked := asError(t, err).RetryAfter
			between(t, "RetryAfter", asked, 0, math.MaxInt64)

			start := time.Now()
			if _, err = stubClient(t, inTurn(limited, answering(200, "{}"))).Cards.CreateText(t.Context(), refunds); err == nil {
				between(t, "wait", time.Since(start), max(asked, 25*time.Millisecond), 5*time.Minute)
			} else if asked < 5*time.Minute || time.Since(start) > 0 {
				t.Errorf("gave up after %v on a wait of %v", time.Since(start), asked)
			}
		})
	})
}

func TestACallerWhoIsAloneWaitsNoLongerThanItIsTold(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, start := sim.Client(t), time.Now()
		for range 5 {
			sim.Script(anyRequest, sursatest.Status(429).WithRetryAfter("1"))
			mustCreate(t, client, "a")
		}
		expect.Equal(t, "time", time.Since(start), 5*time.Second)
	})
}
