package scenarios_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

type faults = []sursatest.Fault

// Each case meets its faults in turn, and the last one from then on.
func TestDecisionTable(t *testing.T) {
	status, lost, healthy := sursatest.Status, sursatest.DropAfterCommit(), sursatest.Fault{}
	for name, c := range map[string]struct {
		faults               faults
		requests             int
		randomKey, callerKey string // the result with each
		retryable            bool
	}{
		"2xx":                      {faults{healthy}, 1, done, done, false},
		"lost connection":          {faults{lost}, 3, unknown, unknown, true},
		"timeout":                  {faults{sursatest.NeverAnswer()}, 3, unknown, unknown, true},
		"cut body":                 {faults{sursatest.CutBody()}, 3, unknown, unknown, true},
		"429 costs no attempt":     {faults{status(429), status(429), status(429), status(429), healthy}, 5, done, done, false},
		"429 too long":             {faults{status(429).WithRetryAfter("3600")}, 1, notDone, unknown, true},
		"501":                      {faults{status(501)}, 1, unknown, unknown, false},
		"505":                      {faults{status(505)}, 1, unknown, unknown, false},
		"302":                      {faults{status(302)}, 1, unknown, unknown, false},
		"307":                      {faults{status(307)}, 1, unknown, unknown, false},
		"408":                      {faults{status(408)}, 3, unknown, unknown, true},
		"500":                      {faults{status(500)}, 3, unknown, unknown, true},
		"401":                      {faults{status(401)}, 1, notDone, unknown, false},
		"403":                      {faults{status(403)}, 1, notDone, unknown, false},
		"other 4xx":                {faults{sursatest.FailOperation(422)}, 1, notDone, notDone, false},
		"doubt sticks through 429": {faults{lost, status(429).WithRetryAfter("3600")}, 2, unknown, unknown, true},
		"doubt sticks through 401": {faults{lost, status(401)}, 2, unknown, unknown, false},
		"a 4xx is asked after":     {faults{status(503), sursatest.FailOperation(422)}, 3, notDone, notDone, false},
		"a gateway's 4xx":          {faults{status(404)}, 1, notDone, unknown, false},
		"a gateway's 4xx, twice":   {faults{status(503), status(404)}, 3, unknown, unknown, false},
		"2xx clears doubt":         {faults{lost, status(503), healthy}, 3, done, done, false},
	} {
		for _, keyed := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
					sim.Script(anyRequest, c.faults...)
					sim.Always(anyRequest, c.faults[len(c.faults)-1])
					opts, want := []sursa.CallOption{sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 3})}, c.randomKey
					if keyed {
						opts, want = append(opts, sursa.WithIdempotencyKey("k")), c.callerKey
					}
					_, err := sim.Client(t, noProbes).Cards.CreateText(t.Context(), refunds, opts...)
					expect.Equal(t, "result", result(err), want)
					expect.Equal(t, "retryable", sursa.Retryable(err), c.retryable)
					wantOneRequestRepeated(t, sim.Requests(), c.requests)
					if cards := len(sim.Cards()); cards > 1 || (want == done && cards == 0) || (want == notDone && cards == 1) {
						t.Errorf("%d cards after %v", cards, err)
					}
				})
			})
		}
	}
}

func TestAReplayedRejectionClearsDoubt(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		_, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{})
		expect.Equal(t, "result", result(err), notDone)
		expect.Equal(t, "replayed", asError(t, err).Replayed, true)
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
	})
}

func TestInProgressUntilTimeRunsOut(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.GatewayTimeout(time.Hour))
		start := time.Now()
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.Matches(t, err, sursa.ErrIdempotencyInProgress, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
		expect.Equal(t, "time", time.Since(start).Round(10*time.Second), 5*time.Minute)
	})
}

func TestMaxElapsedCutsTheLastAttemptShort(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.NeverAnswer())
		start := time.Now()
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: 90 * time.Second}))
		expect.Equal(t, "time", time.Since(start), 90*time.Second)
		expect.Equal(t, "result", result(err), unknown)
		expect.Equal(t, "taken for the caller's deadline", errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled), false)
	})
}

func TestRunningOutOfTimeOn429sIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := stubClient(t, func(r *http.Request) (*http.Response, error) {
			time.Sleep(700 * time.Millisecond)
			if err := r.Context().Err(); err != nil {
				return nil, err
			}
			return answering(429, "")(r)
		})
		for range 30 {
			_, err := client.Cards.CreateText(t.Context(), refunds)
			expect.Equal(t, "result", result(err), notDone)
		}
	})
}

func TestAnUpgradeIsNotRead(t *testing.T) {
	client := stubClient(t, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 101, Body: io.NopCloser(endless{})}, nil
	})
	_, err := client.Cards.CreateText(t.Context(), refunds)
	expect.Equal(t, "cause", asError(t, err).Err, nil)
	expect.Equal(t, "result", result(err), unknown)
}

func TestOneAttemptMeansNoRetryWaitOrProbe(t *testing.T) {
	for _, fault := range (faults{sursatest.Status(429), sursatest.Status(503), sursatest.DropAfterCommit(), sursatest.NeverAnswer()}) {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(anyRequest, fault)
			_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, oneAttempt)
			expect.Equal(t, "retryable", sursa.Retryable(err), true)
			expect.Equal(t, "requests", len(sim.Requests()), 1)
		})
	}
}

func TestOneAttemptIsNotResentByNetHTTP(t *testing.T) {
	for _, body := range []any{nil, refunds} {
		onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
			sim.HandleReadOnly("POST /stores-nothing", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			client := sim.Client(t)
			createConcurrently(t, client, 1, 1) // leaves a connection to reuse
			sim.Script(anyRequest, sursatest.DropAfterCommit())
			_, err := client.Do(t.Context(), "POST", "/stores-nothing", body, nil, oneAttempt, sursa.WithIdempotencyKey("k"))
			expect.Equal(t, "result", result(err), unknown)
			expect.Equal(t, "executions", sim.Executions("k"), 1)
		})
	}
}

func TestCancellation(t *testing.T) {
	cause := errors.New("shutting down")
	for name, c := range map[string]struct {
		fault sursatest.Fault
		after time.Duration
		want  string
	}{
		"before sending":         {sursatest.Fault{}, 0, notDone},
		"in flight":              {sursatest.NeverAnswer(), time.Millisecond, unknown},
		"waiting after a 429":    {sursatest.Status(429).WithRetryAfter("60"), time.Second, notDone},
		"waiting while in doubt": {sursatest.Status(503).WithRetryAfter("60"), time.Second, unknown},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Always(anyRequest, c.fault)
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				time.AfterFunc(c.after, func() { cancel(cause) })
				synctest.Wait()
				start := time.Now()
				_, err := sim.Client(t).Cards.CreateText(ctx, refunds)
				expect.Equal(t, "time", time.Since(start), c.after)
				expect.Equal(t, "result", result(err), c.want)
				expect.Equal(t, "retryable", sursa.Retryable(err), true)
				expect.Matches(t, err, context.Canceled, cause)
			})
		})
	}
}

func TestFailuresToConnect(t *testing.T) {
	failing := func(err error) func(*http.Transport) {
		return func(base *http.Transport) {
			base.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, err }
		}
	}
	for name, c := range map[string]struct {
		spoil     func(*http.Transport)
		attempts  int
		retryable bool
	}{
		"refused":         {failing(errBrokenUp), 12, true},
		"DNS is down":     {failing(&net.DNSError{IsTemporary: true}), 12, true},
		"no such host":    {failing(&net.DNSError{IsNotFound: true}), 1, false},
		"bad certificate": {func(base *http.Transport) { base.TLSClientConfig.ServerName = "another.test" }, 1, false},
		"canceled in the dial": {func(base *http.Transport) {
			base.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				base := sim.Transport()
				c.spoil(base)
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				_, err := sim.Client(t, noProbes, withBase(base)).Cards.CreateText(ctx, refunds)
				expect.Equal(t, "result", result(err), notDone)
				expect.Equal(t, "attempts", asError(t, err).Attempts, c.attempts)
				expect.Equal(t, "retryable", sursa.Retryable(err), c.retryable)
			}, sursatest.WithHTTP2())
		})
	}
}

// net/http sends a keyed request again by itself when a reused connection dies.
func TestAHiddenResendCountsAsDoubt(t *testing.T) {
	var http1, either http.Protocols // both use HTTP/1 on a plain connection
	either.SetHTTP1(true)
	either.SetUnencryptedHTTP2(true)
	for _, protocols := range []*http.Protocols{nil, &http1, &either} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			base := sim.Transport()
			base.Protocols = protocols
			client := sim.Client(t, withBase(base))
			mustCreate(t, client, "a")
			sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(401))
			_, err := client.Cards.CreateText(t.Context(), refunds)
			expect.Equal(t, "attempts", asError(t, err).Attempts, 1)
			expect.Equal(t, "cards", len(sim.Cards()), 2)
			expect.Equal(t, "result", result(err), unknown)
		})
	}
}

func TestAForeignBaseThatFiresNoHookMeansDoubt(t *testing.T) {
	client := stubClient(t, func(*http.Request) (*http.Response, error) { return nil, errBrokenUp })
	_, err := client.Cards.CreateText(t.Context(), refunds, oneAttempt)
	expect.Matches(t, err, sursa.ErrOutcomeUnknown, errBrokenUp)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestUnusableAnswersAreInDoubtAndNotRetried(t *testing.T) {
	sized := func(length int64) roundTripFunc {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 200, ContentLength: length, Body: io.NopCloser(endless{})}, nil
		}
	}
	for _, c := range []struct {
		base  roundTripFunc
		cause string
	}{
		{answering(200, "<html>"), "not a JSON object"},
		{answering(200, "[]"), "not a JSON object"},
		{answering(200, "null"), "not a JSON object"},
		{answering(200, `{"id":`), "not a JSON object"},
		{sized(1 << 40), "32 MiB"},
		{sized(-1), "32 MiB"},
	} {
		client := stubClient(t, c.base, noProbes) // reading 32 MiB can take a real second
		_, err := client.Cards.CreateText(t.Context(), refunds)
		expect.Mentions(t, err, c.cause)
		expect.Equal(t, "result", result(err), unknown)
		expect.Equal(t, "attempts", asError(t, err).Attempts, 1)
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
		_, err = client.Cards.Get(t.Context(), "a")
		expect.Equal(t, "result of a read", result(err), notDone)
	}
	var out struct{ ID int }
	_, err := stubClient(t, answering(200, `{"id":"a"}`)).Do(t.Context(), "POST", "/x", nil, &out)
	expect.Equal(t, "result of Do", result(err), unknown)
}

func TestEachFaultLeavesOneCard(t *testing.T) {
	for name, c := range map[string]struct {
		fault    sursatest.Fault
		replayed bool
	}{
		"dropped before the commit": {sursatest.DropBeforeCommit(), false},
		"dropped after the commit":  {sursatest.DropAfterCommit(), true},
		"half of the body":          {sursatest.CutBody(), true},
		"never answered":            {sursatest.NeverAnswer(), true},
		"503":                       {sursatest.Status(503), false},
		"500 from the operation":    {sursatest.FailOperation(500), false},
		"429":                       {sursatest.Status(429).WithRetryAfter("2"), false},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Script(anyRequest, c.fault)
				card, err := sim.Client(t, noProbes).Cards.CreateText(t.Context(), refunds)
				expect.NoError(t, err)
				wantOneRequestRepeated(t, sim.Requests(), 2)
				expect.Equal(t, "cards", len(sim.Cards()), 1)
				expect.Equal(t, "replayed", card.Response.Replayed, c.replayed)
			})
		})
	}
}
