package sursa_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// These tests show the main promises. The folder scenarios has the rest.

var (
	refunds    = sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "Refunds are processed within 14 days."}
	hookParams = sursa.WebhookParams{URL: "https://example.com/hook", Events: []string{"card.created"}}
	anyRequest = sursatest.Match{}
)

// inMemory runs test on the fake clock, against a simulator on each protocol.
func inMemory(t *testing.T, test func(*testing.T, *sursatest.Server)) {
	for protocol, opts := range map[string][]sursatest.Option{"HTTP1": nil, "HTTP2": {sursatest.WithHTTP2()}} {
		t.Run(protocol, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, sursatest.New(t, opts...)) })
		})
	}
}

func TestCreateText(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		held, sent := sim.Cards()[0], sim.Requests()[0]
		expect.Equal(t, "card", [3]string{card.ID, card.Title, card.BodyMarkdown}, [3]string{held.ID, refunds.Title, refunds.BodyMarkdown})
		r := card.Response
		expect.Equal(t, "response", fmt.Sprint(r.StatusCode, r.Attempts, r.Replayed), "200 1 false")
		expect.Equal(t, "ids", [2]string{r.RequestID, r.IdempotencyKey}, [2]string{sent.RequestID, sent.IdempotencyKey})
		expect.Equal(t, "the raw body is there", json.Valid(r.Body), true)
	})
}

func TestLostWebhookKeepsItsFirstSecret(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		hook, err := sim.Client(t).Webhooks.Create(t.Context(), hookParams)
		expect.NoError(t, err)
		expect.Equal(t, "webhooks", len(sim.Webhooks()), 1)
		expect.Equal(t, "secret", hook.Secret, sim.Webhooks()[0].Secret)
		expect.Equal(t, "events", fmt.Sprint(hook.Events), "[card.created]")
	})
}

func TestGatewayTimeoutIsWaitedOut(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
		expect.Equal(t, "replayed", card.Response.Replayed, true)
		expect.Equal(t, "more requests than MaxAttempts", card.Response.Attempts > 12, true)
	})
}

// The README's limit: "once" rests on Sursa rolling back when it answers 5xx.
func TestCommitThen500MakesADuplicate(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.CommitThen500())
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		expect.Equal(t, "cards", len(sim.Cards()), 2)
	})
}

func TestDoSendsThePathQueryAndNoBody(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Handle("POST /v1/things/{name}", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(204) }))
		out := map[string]int{"kept": 1}
		for given, sent := range map[string]string{"/v1/things/a%2Fb?x=1": "/v1/things/a%2Fb x=1", "/v1/things/é": "/v1/things/%C3%A9 "} {
			resp, err := sim.Client(t).Do(t.Context(), "POST", given, nil, &out)
			expect.NoError(t, err)
			last := sim.Requests()[len(sim.Requests())-1]
			expect.Equal(t, "target", last.Path+" "+last.Query, sent)
			expect.Equal(t, "body and its type", string(last.Body)+last.Header.Get("Content-Type"), "")
			expect.Equal(t, "status", resp.StatusCode, 204)
		}
		expect.Equal(t, "out", out["kept"], 1)
	})
}

func TestMalformedInputIsRefusedBeforeSending(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		create := func(params sursa.TextCardParams, opts ...sursa.CallOption) error {
			// A caller's key brings doubt with it, which a refusal must not report.
			_, err := client.Cards.CreateText(ctx, params, append(opts, sursa.WithIdempotencyKey("k"))...)
			return err
		}
		do := func(method, path string, in, out any, opts ...sursa.CallOption) error {
			_, err := client.Do(ctx, method, path, in, out, opts...)
			return err
		}
		for _, c := range []struct {
			err   error
			cause string
		}{
			{create(sursa.TextCardParams{Title: "t", BodyMarkdown: "caf\xe9"}), "invalid UTF-8"},
			{create(sursa.TextCardParams{Extra: map[string]any{"k": "\xff"}}), "invalid UTF-8"},
			{create(sursa.TextCardParams{Extra: map[string]any{"title": "again"}}), "repeats a declared field"},
			{create(sursa.TextCardParams{BodyMarkdown: strings.Repeat("x", 32<<20)}), "32 MiB"},
			{create(refunds, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: -1})), "MaxElapsed is negative"},
			{create(refunds, sursa.WithReadOnly()), "this call writes"},
			{create(refunds, sursa.WithIdempotencyKey("other")), "two keys"},
			{do("POST", "/x", make(chan int), nil), "chan int"},
			{do("POST", "/x", []byte("{}"), nil), "json.RawMessage"},
			{do("POST", "/x", strings.NewReader("{}"), nil), "json.RawMessage"},
			{do("POST", "/x", json.RawMessage("{"), nil), "encoding the body"},
			{do("POST", "/x", nil, struct{}{}), "pointer"},
			{do("POST", "/x", nil, (*int)(nil)), "pointer"},
			{do("PUT", "/x", nil, nil, sursa.WithStallProbes()), "WithStallProbes"},
			{do("PATCH", "/x", nil, nil, sursa.WithReadOnly()), "WithReadOnly"},
			{do("POST", "/x", nil, nil, sursa.WithReadOnly(), sursa.WithStallProbes()), "WithStallProbes"},
			{do("FETCH", "/x", nil, nil), "method"},
			{do("GET", "https://example.com/x", nil, nil), "cannot name a host"},
			{do("GET", "//example.com/x", nil, nil), "cannot name a host"},
			{do("GET", "v1/x", nil, nil), `start with one "/"`},
			{do("GET", "/v1/%2e%2E/x", nil, nil), `".."`},
			{do("GET", "/v1/100%", nil, nil), "PathEscape"},
			{do("GET", "/v1/a#b", nil, nil), "PathEscape"},
			{do("GET", "/v1/a%2Fb c", nil, nil), "partly escaped"},
			{do("GET", "/v1/x?q=a b", nil, nil), "url.Values"},
			{do("GET", "/v1/x\r\nHost: y", nil, nil), "control character"},
		} {
			expect.Mentions(t, c.err, c.cause)
			if errors.Is(c.err, sursa.ErrOutcomeUnknown) || sursa.Retryable(c.err) {
				t.Errorf("%v is unknown or retryable", c.err)
			}
		}
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}
