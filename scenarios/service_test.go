package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

// keysInTurn gives each API key once, and the last one from then on.
func keysInTurn(reads *atomic.Int64, apiKeys ...string) sursa.Option {
	return sursa.WithAPIKeySource(func(context.Context) (string, error) {
		return apiKeys[min(int(reads.Add(1)), len(apiKeys))-1], nil
	})
}

func TestAfterA401TheSourceIsReadAgain(t *testing.T) {
	creatingOne := modelCalls[0].write
	cut, refused := sursatest.CutBody(), sursatest.Status(401)
	for name, c := range map[string]struct {
		write    write
		option   sursa.CallOption
		faults   faults
		next     string
		want     string
		requests int
	}{
		"a retry keeps its key":      {creatingOne, nil, faults{cut}, "rotated", done, 2},
		"it cannot have run":         {creatingOne, nil, faults{sursatest.Status(429), refused}, "rotated", done, 3},
		"it may have run":            {creatingOne, nil, faults{cut, refused}, "rotated", unknown, 2},
		"an earlier run may have":    {creatingOne, derived, faults{refused}, "rotated", unknown, 1},
		"an upsert is always safe":   {upserting("a", "a"), nil, faults{cut, refused}, "rotated", done, 3},
		"and stays unknown":          {upserting("a", "a"), nil, faults{cut, refused, refused}, "rotated", unknown, 3},
		"the key has not changed":    {creatingOne, nil, faults{refused}, sursatest.APIKey, notDone, 1},
		"a 403 is not about the key": {creatingOne, nil, faults{sursatest.Status(403)}, "rotated", notDone, 1},
		"one attempt is one":         {creatingOne, oneAttempt, faults{refused}, "rotated", notDone, 1},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(anyRequest, c.faults...)
			var reads atomic.Int64
			var outcome sursa.Outcome
			client := sim.Client(t, keysInTurn(&reads, sursatest.APIKey+"\n", c.next),
				sursa.WithObserver(sursa.Observer{OnOutcome: func(_ context.Context, o sursa.Outcome) { outcome = o }}))
			err := c.write(t.Context(), client, c.option)
			expect.Equal(t, name, fmt.Sprintln(result(err), len(sim.Requests()), outcome.Attempts), fmt.Sprintln(c.want, c.requests, c.requests))
			if result(err) == unknown {
				_ = c.write(t.Context(), client, ticketOf(t, err))
			}
			expect.Equal(t, name+": duplicates", len(sim.Cards()) > 1, false)
		}, sursatest.WithAPIKeys("rotated"))
	}
}

func TestARotationInTheMiddleOfAJob(t *testing.T) {
	const records = 600
	for _, kind := range []string{"random keys", "derived keys", "a ledger", "upserts", "an overlap"} {
		remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
			sim.SetLatency(20 * time.Millisecond)
			sim.Randomly(anyRequest, 1, sursatest.Rate{Share: 0.1, Fault: sursatest.CutBody()}, sursatest.Rate{Share: 0.2, Fault: sursatest.Status(429)})
			rotation := time.Now().Add(time.Second)
			revokeAfter := either(kind == "an overlap", 5*time.Minute, 0) // as the docs advise
			defer time.AfterFunc(time.Second+revokeAfter, func() { sim.Revoke(sursatest.APIKey) }).Stop()
			source := sursa.WithAPIKeySource(func(context.Context) (string, error) {
				return either(time.Now().Before(rotation), sursatest.APIKey, "rotated"), nil
			})
			client := sim.Client(t, source)
			if kind == "a ledger" {
				client = restart(source)
			}
			reported, summary, _ := runBatch(t.Context(), t, records, strconv.Itoa, func(ctx context.Context, i int) (*sursa.Card, error) {
				switch params := (sursa.TextCardParams{Title: strconv.Itoa(i)}); kind {
				case "random keys":
					return client.Cards.CreateText(ctx, params)
				case "upserts":
					return client.Cards.Upsert(ctx, params.Title, params)
				}
				return creating(client)(ctx, i)
			})
			cards := map[string]int{}
			for _, card := range sim.Cards() {
				cards[card.Title]++
			}
			for i, err := range reported {
				if n := cards[strconv.Itoa(i)]; n > 1 || (err == nil && n == 0) || (err != nil && !errors.Is(err, sursa.ErrCredentialChanged)) {
					t.Errorf("%s: record %d has %d cards after %v", kind, i, n, err)
				}
			}
			if summary.Done+summary.Unknown != records || summary.Unknown > 8 || ((kind == "upserts" || kind == "an overlap") && summary.Unknown > 0) {
				t.Errorf("%s: %v", kind, summary)
			}
			if kind == "a ledger" { // which has come to know the new key
				expect.Equal(t, "recalled", mustCreate(t, restart(rotated), "0", sursa.WithDerivedKey("0")).Response.Recalled, true)
			}
		})
	}
}

func TestASourceThatFailsSendsNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		var reads atomic.Int64
		failing := sim.Client(t, sursa.WithAPIKeySource(func(context.Context) (string, error) { return "", errBrokenUp }))
		_, err := create(t, failing, "a")
		expect.Matches(t, err, errBrokenUp)
		expect.Equal(t, "result", fmt.Sprintln(result(err), sursa.Retryable(err)), "not_done true\n")
		expect.Matches(t, failing.CheckTicket(sursa.Ticket{}), errBrokenUp)
		expect.Matches(t, sim.Client(t).CheckTicket(failing.NewTicket("k")), sursa.ErrCredentialChanged)

		_, err = create(t, sim.Client(t, keysInTurn(&reads, "hunter2 x")), "a")
		expect.Mentions(t, err, "invalid API key")
		wantHidden(t, err.Error(), "hunter2")
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}

func TestHeadersOfTheCallers(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t, sursa.WithUserAgent("my-app/1.2\n"))
		for _, bad := range [][2]string{{"authorization", "x"}, {"Idempotency-Key", "x"}, {"content-type", "x"}, {"Host", "x"}, {"", "x"}, {"a b", "x"}, {"a:", "x"}, {"a", "hunter2\r\nb: c"}} {
			_, err := create(t, client, "a", sursa.WithHeader(bad[0], bad[1]))
			expect.Mentions(t, err, "nothing was sent")
			wantHidden(t, err.Error(), "hunter2")
		}
		sim.Script(anyRequest, sursatest.CutBody())
		mustCreate(t, client, "a", sursa.WithHeader("x-tenant", "a"), sursa.WithHeader("X-Tenant", "b"))
		mustCreate(t, client, "b")
		var seen []string
		for _, r := range sim.Requests() {
			seen = append(seen, fmt.Sprint(r.Header["X-Tenant"], r.Header["User-Agent"]))
		}
		expect.Equal(t, "headers", strings.Join(seen, ", "), "[a b] [sursa-go my-app/1.2], [a b] [sursa-go my-app/1.2], [] [sursa-go my-app/1.2]")
	})
	_, err := create(t, stubClient(t, answering(400, `{"message":"bad hunter2"}`)), "a", sursa.WithHeader("X-Token", "hunter2"))
	wantHidden(t, err.Error(), "hunter2")
	_, err = sursa.NewClient(rotated, sursa.WithUserAgent("a\nb"))
	expect.Mentions(t, err, "User-Agent")
}

func TestOnStartGivesTheCallItsContext(t *testing.T) {
	type span struct{}
	var heard []any
	hear := func(ctx context.Context) { heard = append(heard, ctx.Value(span{})) }
	client := stubClient(t, func(r *http.Request) (*http.Response, error) {
		hear(r.Context())
		return answering(200, "{}")(r)
	}, sursa.WithObserver(sursa.Observer{
		OnStart: func(ctx context.Context, operation string) context.Context {
			return context.WithValue(ctx, span{}, operation)
		},
		OnAttempt: func(ctx context.Context, _ sursa.Attempt) { hear(ctx) },
		OnOutcome: func(ctx context.Context, _ sursa.Outcome) { hear(ctx) },
	}))
	expect.NoError(t, client.Cards.Delete(t.Context(), "a"))
	expect.Equal(t, "heard", fmt.Sprint(heard), "[cards.delete cards.delete cards.delete]")
}

func TestASourceThatFailsAfterA401(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		reads := 0
		client := sim.Client(t, sursa.WithAPIKeySource(func(context.Context) (string, error) {
			if reads++; reads > 1 {
				return "", sursatest.UnknownError() // as if it called Sursa itself
			}
			return "revoked", nil
		}))
		_, err := create(t, client, "a")
		expect.Equal(t, "status", asError(t, err).StatusCode, 401)
		_, err = create(t, client, "a")
		expect.Equal(t, "result", result(err), notDone)
	})
}

func TestARotationKeepsWhatMayArriveLate(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.Status(504), sursatest.Status(401))
		card, err := sim.Client(t, keysInTurn(new(atomic.Int64), "old", sursatest.APIKey)).Cards.Upsert(t.Context(), "a", refunds)
		expect.Equal(t, "late", err == nil && card.Response.LateUntil.After(time.Now()), true)
	})
}

func TestWithOneAttemptARotationDoesNotStopAJob(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t, keysInTurn(new(atomic.Int64), "old", sursatest.APIKey), singleAttempts)
		_, summary, err := runBatch(t.Context(), t, 200, strconv.Itoa, func(ctx context.Context, i int) (*sursa.Card, error) {
			return client.Cards.Upsert(ctx, strconv.Itoa(i), refunds)
		})
		expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: 199, NotDone: 1})
		expect.Equal(t, "retryable", sursa.Retryable(err), true)
	})
}
