package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
)

// Each case is a call that meets one answer again and again.
func TestReasonsAndResults(t *testing.T) {
	own := func(status int, code string, headers ...string) roundTripFunc {
		return answering(status, `{"code":"`+code+`"}`, append(headers, "X-Request-Id", "r")...)
	}
	hang := func(r *http.Request) (*http.Response, error) { <-r.Context().Done(); return nil, r.Context().Err() }
	failing := func(err error) roundTripFunc { return func(*http.Request) (*http.Response, error) { return nil, err } }
	cut503 := func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 503, Body: io.NopCloser(iotest.ErrReader(errBrokenUp))}, nil
	}
	get := func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Cards.Get(ctx, "a", opts...)
		return err
	}
	afterARead := func(then write) write {
		return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
			return errors.Join(get(ctx, c), then(ctx, c, opts...))
		}
	}
	const replayed, mismatch = "Idempotency-Replayed", "api.idempotency_mismatch"
	post, put, remove := modelCalls[0].write, upserting("a", "a"), deleting("a")
	ticket := sursa.WithTicket(sursa.Ticket{Key: "k"})
	for name, c := range map[string]struct {
		call   write
		option sursa.CallOption
		base   roundTripFunc
		want   string // the result, the number of attempts, and the last one's reason
	}{
		"a timeout":                   {post, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: time.Second / 2}), hang, "unknown 1 timeout"},
		"a wrapper's refused stream":  {post, nil, failing(errors.New("stream error: stream ID 1; REFUSED_STREAM")), "not_done 12 no_connection"},
		"a cancellation":              {put, nil, hang, "unknown 1 canceled"},
		"a cut 503 after a success":   {afterARead(post), nil, inTurn(answering(200, "{}"), cut503), "unknown 12 connection_lost"},
		"a replayed 500":              {post, nil, own(500, "a.b", replayed, "true"), "unknown 12 server_error"},
		"another conflict":            {post, nil, own(409, "a.b"), "not_done 1 rejected"},
		"a mismatch":                  {post, ticket, own(409, mismatch), "not_done 1 mismatch"},
		"its code in another status":  {post, ticket, own(400, mismatch), "unknown 2 rejected"},
		"a PUT has no replays":        {put, ticket, own(422, "a.b", replayed, "true"), "unknown 1 replayed_rejection"},
		"a PUT that is not found":     {put, ticket, own(404, "a.b"), "unknown 1 rejected"},
		"a DELETE that is not found":  {remove, ticket, own(404, "a.b"), "done 1 already_gone"},
		"a DELETE that is rejected":   {remove, ticket, own(409, "a.b"), "unknown 1 rejected"},
		"a read with a ticket":        {get, ticket, own(401, "a.b"), "not_done 1 unauthorized"},
		"a wrapper that fails on DNS": {post, nil, failing(&net.DNSError{IsNotFound: true}), "unknown 12 connection_lost"},
		"a wrapper that calls Sursa":  {post, nil, failing(expiredError(t)), "unknown 12 connection_lost"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var last sursa.Attempt
			client := stubClient(t, c.base, sursa.WithObserver(sursa.Observer{OnAttempt: func(_ context.Context, a sursa.Attempt) { last = a }}))
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
			defer cancel()
			err := c.call(ctx, client, c.option)
			expect.Equal(t, name, fmt.Sprint(result(err), " ", last.Number, " ", last.Reason), c.want)
		})
	}
}

func expiredError(t *testing.T) error {
	_, err := create(t, stubClient(t, nil), "a", sursa.WithTicket(sursa.Ticket{Key: "k", FirstAttemptAt: time.Unix(1, 0)}))
	return err
}

func TestAReadThatIsNotSentIsNotUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := stubClient(t, nil).Cards.Get(ctx, "a", sursa.WithTicket(sursa.Ticket{Key: "k"}))
	expect.Equal(t, "result", result(err), notDone)
}

func TestARejectedUpsertIsNotAdvisedToTakeAKey(t *testing.T) {
	err := upserting("a", "a")(t.Context(), stubClient(t, answering(422, `{"code":"a.b"}`, "X-Request-Id", "r")))
	expect.Mentions(t, err, "fix the cause and repeat the call")
}

func TestAReadOnlyPostSendsTheCallersKey(t *testing.T) {
	resp, err := stubClient(t, answering(200, "{}")).Catalog.Resolve(t.Context(), question, nil, derived)
	expect.Equal(t, "key", err == nil && resp.IdempotencyKey == "article:7", true)
}
