package scenarios_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

type write func(context.Context, *sursa.Client, ...sursa.CallOption) error

func upserting(externalID, title string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Cards.Upsert(ctx, externalID, sursa.TextCardParams{Title: title}, opts...)
		return err
	}
}

func updating(id, title string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Cards.Update(ctx, id, sursa.CardUpdateParams{Title: &title}, opts...)
		return err
	}
}

func deleting(id string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		return c.Cards.Delete(ctx, id, opts...)
	}
}

func doing(method, path, title string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Do(ctx, method, path, sursa.TextCardParams{Title: title}, nil, opts...)
		return err
	}
}

func readingThenDeleting(id string) write {
	return func(ctx context.Context, c *sursa.Client, _ ...sursa.CallOption) error {
		_, _ = c.Cards.Get(ctx, id)
		return c.Cards.Delete(ctx, id)
	}
}

func updatingHook(id, url string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Webhooks.Update(ctx, id, sursa.WebhookUpdateParams{URL: &url}, opts...)
		return err
	}
}

func titles(sim *sursatest.Server) string {
	var all []string
	for _, card := range sim.Cards() {
		all = append(all, card.Title)
	}
	return strings.Join(all, " ")
}

// The cards are a (card_1), b (card_2) and one with no external id (card_3). The
// first write is held up for 30 s behind a gateway's 504.
func TestALateWriteDoesNotLandOnANewerOne(t *testing.T) {
	const retried, leftUnknown, known, stranger = false, true, true, false
	for name, c := range map[string]struct {
		first         write
		unknown, seen bool // seen: the client wrote the cards itself
		second        write
		waits         bool
		want          string
	}{
		"upsert, upsert":              {upserting("a", "1"), retried, stranger, upserting("a", "2"), true, "2 b c"},
		"upsert, delete":              {upserting("a", "1"), retried, stranger, deleting("card_1"), true, "b c"},
		"upsert, update":              {upserting("a", "1"), leftUnknown, known, updating("card_1", "2"), true, "2 b c"},
		"upsert, a stranger's delete": {upserting("a", "1"), leftUnknown, stranger, deleting("card_1"), true, "b c"},
		"delete, upsert":              {deleting("card_1"), leftUnknown, known, upserting("a", "2"), true, "b c 2"},
		"a stranger's delete, upsert": {deleting("card_1"), leftUnknown, stranger, upserting("a", "2"), true, "b c 2"},
		"update, upsert":              {updating("card_1", "1"), leftUnknown, known, upserting("a", "2"), true, "2 b c"},
		"a stranger's update, upsert": {updating("card_1", "1"), leftUnknown, stranger, upserting("a", "2"), true, "2 b c"},
		"Do, a stranger's update":     {doing("PUT", "/v1/cards-by-external-id/a", "1"), retried, stranger, updating("card_1", "2"), true, "2 b c"},
		"upsert, a stranger's Do":     {upserting("a", "1"), leftUnknown, stranger, doing("PATCH", "/v1/cards/card_1", "2"), true, "2 b c"},
		"update, update":              {updating("card_3", "1"), leftUnknown, known, updating("card_3", "2"), true, "a b 2"},
		"webhook, webhook":            {updatingHook("hook_1", "https://a"), leftUnknown, known, updatingHook("hook_1", "https://b"), true, "a b c"},

		"the same upsert":              {upserting("a", "1"), leftUnknown, known, upserting("a", "1"), false, "1 b c"},
		"upsert, another upsert":       {upserting("a", "1"), leftUnknown, stranger, upserting("b", "2"), false, "1 2 c"},
		"upsert, another's delete":     {upserting("a", "1"), leftUnknown, known, deleting("card_2"), false, "1 c"},
		"upsert, a created card":       {upserting("a", "1"), leftUnknown, known, deleting("card_3"), false, "1 b"},
		"a done upsert, a stranger":    {upserting("a", "1"), retried, stranger, deleting("card_2"), false, "1 c"},
		"upsert, a card that was read": {upserting("a", "1"), leftUnknown, stranger, readingThenDeleting("card_2"), false, "1 c"},
		"upsert, a webhook":            {upserting("a", "1"), leftUnknown, stranger, updatingHook("hook_1", "https://b"), false, "1 b c"},
		"a webhook, upsert":            {updatingHook("hook_1", "https://a"), leftUnknown, stranger, upserting("a", "2"), false, "2 b c"},
		"delete, another's upsert":     {deleting("card_1"), leftUnknown, known, upserting("b", "2"), false, "2 c"},
		"a stranger's update, another": {updating("card_1", "1"), leftUnknown, stranger, upserting("b", "2"), false, "1 2 c"},
		"a stranger's delete, another": {deleting("card_1"), leftUnknown, stranger, upserting("b", "2"), false, "2 c"},
		"a created card, upsert":       {updating("card_3", "1"), leftUnknown, stranger, upserting("b", "2"), false, "a 2 1"},
		"upsert, another stranger":     {upserting("a", "1"), leftUnknown, stranger, updating("card_2", "2"), false, "1 2 c"},
		"a done delete, its upsert":    {deleting("card_1"), retried, known, upserting("a", "2"), false, "b c 2"},
		"a done delete, any upsert":    {deleting("card_1"), retried, stranger, upserting("b", "2"), false, "2 c"},
		"a done update holds nothing":  {updating("card_1", "1"), retried, known, updating("card_1", "2"), false, "2 b c"},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				var log bytes.Buffer
				ctx, client := t.Context(), sim.Client(t, debugLogger(&log))
				maker := either(c.seen, client, sim.Client(t))
				expect.NoError(t, upserting("a", "a")(ctx, maker))
				expect.NoError(t, upserting("b", "b")(ctx, maker))
				_, _ = maker.Cards.CreateText(ctx, sursa.TextCardParams{Title: "c"})
				_, _ = maker.Webhooks.Create(ctx, hookParams)

				sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
				err := c.first(ctx, client, either(c.unknown, oneAttempt, nil))
				expect.Equal(t, "first", result(err), either(c.unknown, unknown, done))
				start := time.Now()
				expect.NoError(t, c.second(ctx, client))
				expect.Equal(t, "wait", time.Since(start).Round(time.Second), either(c.waits, time.Minute, 0))
				expect.Equal(t, "logged", strings.Contains(log.String(), "waits for an earlier write"), c.waits)
				time.Sleep(time.Hour)
				expect.Equal(t, "cards", titles(sim), c.want)
			})
		})
	}
}

func TestHowLongAWriteWaits(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		fault                   sursatest.Fault
		latency, cancelAt, want time.Duration
	}{
		"a timeout":         {sursatest.NeverAnswer(), 0, 0, 20 * s},
		"a cancellation":    {sursatest.NeverAnswer(), 0, s, 20 * s},
		"a gateway's 504":   {sursatest.Status(504), 0, 0, 20 * s},
		"a gateway's 502":   {sursatest.Status(502), 0, 0, 5 * s},
		"a quick loss":      {sursatest.DropAfterCommit(), s, 0, 5 * s},
		"a slow loss":       {sursatest.DropAfterCommit(), 8 * s, 0, 8 * s},
		"Sursa's own 504":   {sursatest.FailOperation(504), 0, 0, 0},
		"a 503":             {sursatest.Status(503), 0, 0, 0},
		"half of an answer": {sursatest.CutBody(), 0, 0, 0},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			client := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{AttemptTimeout: 20 * s}))
			sim.SetLatency(c.latency)
			sim.Script(anyRequest, c.fault)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancelAt > 0 {
				time.AfterFunc(c.cancelAt, cancel)
			}
			first := asError(t, upserting("a", "1")(ctx, client, oneAttempt))
			expect.Equal(t, name+": LateUntil", max(time.Until(first.LateUntil), 0), c.want)
			sim.SetLatency(0)
			start := time.Now()
			expect.NoError(t, upserting("a", "2")(t.Context(), client))
			expect.Equal(t, name, time.Since(start), c.want)
		})
	}
}

func TestWhichEndingsMayArriveLate(t *testing.T) {
	silent := func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	neverConnects := func(r *http.Request) (*http.Response, error) {
		httptrace.ContextClientTrace(r.Context()).GetConn("")
		return silent(r)
	}
	resent := func(r *http.Request) (*http.Response, error) {
		for range 2 {
			httptrace.ContextClientTrace(r.Context()).GotConn(httptrace.GotConnInfo{})
		}
		resp, _ := streaming(func(io.Writer) error { <-r.Context().Done(); return r.Context().Err() })(r)
		return resp, nil
	}
	for name, c := range map[string]struct {
		write write
		base  roundTripFunc
		want  time.Duration
	}{
		"a timeout":                      {upserting("a", "1"), silent, time.Hour},
		"a timeout before connecting":    {upserting("a", "1"), neverConnects, 0},
		"a loss, then a stalled answer":  {upserting("a", "1"), resent, time.Minute},
		"an update that is in progress":  {updating("a", "1"), answering(409, "api.idempotency_in_progress"), time.Hour},
		"a creation, whose key holds it": {modelCalls[0].write, silent, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			policy := sursa.RetryPolicy{MaxAttempts: 2, AttemptTimeout: time.Hour, MaxElapsed: time.Minute}
			err := c.write(t.Context(), stubClient(t, c.base, sursa.WithRetryPolicy(policy)))
			expect.Equal(t, name, max(time.Until(asError(t, err).LateUntil), 0), c.want)
		})
	}
}

func TestOnlyAnUpdatesOwnRepeatLiftsAHold(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		hurried := sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second})
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		_ = upserting("a", "1")(ctx, client, oneAttempt)
		expect.NoError(t, upserting("a", "1")(ctx, client))
		expect.Equal(t, "after an upsert's repeat", result(upserting("a", "2")(ctx, client, hurried)), notDone)

		expect.NoError(t, upserting("b", "b")(ctx, client))
		sim.Script(anyRequest, sursatest.Hold(time.Second), sursatest.GatewayTimeout(30*time.Second))
		var slow sync.WaitGroup
		slow.Go(func() { expect.Equal(t, "a slow update", updating("card_2", "1")(ctx, client), nil) })
		synctest.Wait()
		_ = updating("card_2", "2")(ctx, client, oneAttempt)
		slow.Wait()
		expect.Equal(t, "after another update", result(updating("card_2", "3")(ctx, client, hurried)), notDone)
	})
}

func TestACardIsNotTakenToLackAnExternalID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := stubClient(t, inTurn(answering(200, `{"id":"made","external_id":"a"}`), answering(200, `{"id":"made"}`),
			answering(200, `{"id":"read"}`), answering(200, `{"id":"updated"}`), answering(504, "")),
			sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1, MaxElapsed: time.Second}))
		mustCreate(t, client, "a")
		mustCreate(t, client, "a") // an answer that leaves the external id out
		_, _ = client.Cards.Get(t.Context(), "read")
		expect.NoError(t, updating("updated", "1")(t.Context(), client))
		_ = upserting("a", "1")(t.Context(), client)
		for _, id := range []string{"made", "read", "updated"} {
			expect.Equal(t, id, result(deleting(id)(t.Context(), client)), notDone)
		}
	})
}

func TestHoldsDoNotGrowWithAJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := 0
		client := stubClient(t, func(r *http.Request) (*http.Response, error) {
			if n++; n%2 == 1 {
				return nil, errBrokenUp
			}
			return answering(200, fmt.Sprintf(`{"id":"card_%d"}`, n))(r)
		})
		var early int64
		for i := range 24_000 {
			expect.NoError(t, upserting(fmt.Sprint(i), "1")(t.Context(), client))
			if time.Sleep(time.Second); i == 9000 {
				early = liveHeap()
			}
		}
		if grown := liveHeap() - early; grown > 200<<10 {
			t.Errorf("it grew by %d bytes: %v", grown, client)
		}
	})
}

func TestAWriteWithNoTimeToWaitIsNotDone(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		_ = upserting("a", "1")(t.Context(), client, oneAttempt)
		short, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, err := range []error{
			upserting("a", "2")(short, client),
			upserting("a", "2")(t.Context(), client, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second})),
		} {
			expect.Equal(t, "error", fmt.Sprintln(result(err), sursa.Retryable(err), sursa.RetryAfter(err)), "not_done true 1m0s\n")
			expect.Mentions(t, err, "repeat the call")
		}
		waiting, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, interrupt)
		expect.Equal(t, "canceled while it waits", result(upserting("a", "2")(waiting, client)), notDone)
		expect.Equal(t, "requests", len(sim.Requests()), 1)

		time.Sleep(time.Minute)
		expect.NoError(t, upserting("a", "2")(t.Context(), client))
		expect.Equal(t, "cards", titles(sim), "2")
	})
}

func TestSettlingAnUpdateLiftsItsHold(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		expect.NoError(t, upserting("a", "a")(ctx, client))
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(429))
		ticket := sursa.WithTicket(asError(t, updating("card_1", "1")(ctx, client, oneAttempt)).Ticket())
		hurried := sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second})
		expect.Equal(t, "a repeat that fails", result(updating("card_1", "1")(ctx, client, ticket, oneAttempt)), unknown)
		expect.Equal(t, "under another key", result(updating("card_1", "1")(ctx, client, hurried)), notDone)
		expect.NoError(t, updating("card_1", "1")(ctx, client, ticket, hurried))
		expect.NoError(t, upserting("a", "2")(ctx, client, hurried))
		expect.NoError(t, updating("card_1", "3")(ctx, client, hurried))
		expect.Equal(t, "cards", titles(sim), "3")
	})
}

func TestTwoLateWritesAtOnceHoldBothBack(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.SetLatency(time.Second)
		sim.Script(anyRequest, sursatest.NeverAnswer(), sursatest.NeverAnswer())
		var writers sync.WaitGroup
		for title, timeout := range map[string]time.Duration{"1": 50 * time.Second, "2": 60 * time.Second} {
			writers.Go(func() {
				_ = upserting("a", title)(t.Context(), client, oneAttempt, sursa.WithCallPolicy(sursa.RetryPolicy{AttemptTimeout: timeout}))
			})
		}
		writers.Wait()
		for _, title := range []string{"1", "2"} {
			err := upserting("a", title)(t.Context(), client, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second}))
			expect.Equal(t, "wait", sursa.RetryAfter(err), time.Minute)
		}
	})
}

func TestHoldsAndNamesOutlastManyOtherWrites(t *testing.T) {
	inMemory(t, func(t *testing.T, _ *sursatest.Server) {
		status, cards := 200, 0
		client := stubClient(t, func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == "/v1/cards/card_1" {
				return answering(200, `{"id":"card_1","external_id":"0"}`)(r)
			}
			cards++
			return answering(status, fmt.Sprintf(`{"id":"card_%d"}`, cards))(r)
		}, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1, MaxElapsed: time.Second}))
		for i := range 9000 { // more than the client remembers
			expect.NoError(t, upserting(fmt.Sprint(i), "1")(t.Context(), client))
		}
		status = 504
		for i := range 200 {
			_ = upserting(fmt.Sprint(i), "2")(t.Context(), client)
		}
		status = 200
		expect.Equal(t, "the first card is held", result(deleting("card_1")(t.Context(), client)), notDone)
		expect.Equal(t, "under either name", result(upserting("0", "3")(t.Context(), client)), notDone)
		expect.NoError(t, deleting("card_8000")(t.Context(), client))
	})
}
