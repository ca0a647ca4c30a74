package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestD1AnUpdateRunsOnceUnderOneKey(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		card, err := client.Cards.CreateText(ctx, refunds)
		expect.NoError(t, err)
		hook, err := client.Webhooks.Create(ctx, hookParams)
		expect.NoError(t, err)
		sim.Script(sursatest.Match{Method: "PATCH"}, sursatest.DropAfterCommit(), sursatest.Fault{}, sursatest.CutBody())

		card, err = client.Cards.Update(ctx, card.ID, sursa.CardUpdateParams{BodyMarkdown: new("")})
		expect.NoError(t, err)
		wantOneRequestRepeated(t, sim.Requests()[2:], 2)
		expect.Equal(t, "executions", sim.Executions(card.Response.IdempotencyKey), 1)
		expect.Equal(t, "card", sim.Cards()[0], sursatest.Card{ID: card.ID, Title: refunds.Title, Revision: 2})

		hook, err = client.Webhooks.Update(ctx, hook.ID, sursa.WebhookUpdateParams{Events: []string{}})
		expect.NoError(t, err)
		wantOneRequestRepeated(t, sim.Requests()[4:], 2)
		expect.Equal(t, "executions", sim.Executions(hook.Response.IdempotencyKey), 1)
		expect.Equal(t, "webhook", fmt.Sprint(sim.Webhooks()[0].URL, sim.Webhooks()[0].Events), hookParams.URL+"[]")
	})
}

func TestD12GetAndDeleteAreRepeatedWithNoKey(t *testing.T) {
	for _, fault := range (faults{sursatest.DropAfterCommit(), sursatest.CutBody(), sursatest.NeverAnswer(), sursatest.Status(503)}) {
		onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
			client, ctx := sim.Client(t), t.Context()
			card, err := client.Cards.CreateText(ctx, refunds)
			expect.NoError(t, err)
			hook, err := client.Webhooks.Create(ctx, hookParams)
			expect.NoError(t, err)
			for range 4 {
				sim.Script(anyRequest, fault, sursatest.Fault{})
			}

			card, err = client.Cards.Get(ctx, card.ID)
			expect.NoError(t, err)
			expect.Equal(t, "title", card.Title, refunds.Title)
			hook, err = client.Webhooks.Get(ctx, hook.ID)
			expect.NoError(t, err)
			expect.Equal(t, "URL", hook.URL, hookParams.URL)
			expect.NoError(t, client.Cards.Delete(ctx, card.ID))
			expect.NoError(t, client.Webhooks.Delete(ctx, hook.ID))
			expect.Equal(t, "left", len(sim.Cards())+len(sim.Webhooks()), 0)
			expect.Equal(t, "requests", len(sim.Requests()), 10)
			for _, r := range sim.Requests()[2:] {
				expect.Equal(t, "key headers", len(r.Header.Values("Idempotency-Key")), 0)
			}
		})
	}
}

func TestAPlain404IsNotFound(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Fault{}, sursatest.Status(429))
		_, getErr := client.Cards.Get(ctx, "missing")
		for _, err := range []error{getErr, client.Cards.Delete(ctx, "missing"), client.Webhooks.Delete(ctx, "missing", sursa.WithIdempotencyKey("k"))} {
			expect.Matches(t, err, sursa.ErrNotFound)
			expect.Equal(t, "result", result(err), notDone)
		}
	})
}

func TestATicketSettlesAnUnknownDelete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		err = sim.Client(t).Cards.Delete(t.Context(), card.ID, oneAttempt)
		expect.Equal(t, "result", result(err), unknown)
		expect.NoError(t, sim.Client(t).Cards.Delete(t.Context(), card.ID, sursa.WithTicket(asError(t, err).Ticket())))
		expect.Equal(t, "cards", len(sim.Cards()), 0)
	})
}

func TestD13ReadOnlyPostsRunAgainAndAreNeverInDoubt(t *testing.T) {
	query := map[string]string{"query": "Refund"}
	for _, path := range []string{"/v1/catalog/resolve", sursatest.StandInSearchPath, sursatest.StandInReportPath} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			client := sim.Client(t)
			var out map[string]any
			call := func(opts ...sursa.CallOption) (*sursa.Response, error) {
				if path == "/v1/catalog/resolve" {
					return client.Catalog.Resolve(t.Context(), query, &out, opts...)
				}
				return client.Do(t.Context(), "POST", path, query, &out, append(opts, sursa.WithReadOnly())...)
			}
			sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Fault{}, sursatest.CutBody())
			resp, err := call()
			expect.NoError(t, err)
			expect.Equal(t, "members of the answer", len(out), 1)
			expect.Equal(t, "replayed", resp.Replayed, false)
			expect.Equal(t, "has a key", resp.IdempotencyKey != "", true)
			expect.Equal(t, "executions", sim.Executions(resp.IdempotencyKey), 2)

			_, err = call(oneAttempt, sursa.WithIdempotencyKey("k"))
			expect.Equal(t, "result", result(err), notDone)
			expect.Equal(t, "retryable", sursa.Retryable(err), true)
		})
	}
}

func TestD14TheSameUpsertAgainChangesNothing(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		for i, params := range []sursa.TextCardParams{refunds, refunds, {Title: "Edited"}} {
			card, err := sim.Client(t).Cards.Upsert(t.Context(), "kb-1", params)
			expect.NoError(t, err)
			expect.Equal(t, "external id", card.ExternalID, "kb-1")
			expect.Equal(t, "cards", len(sim.Cards()), 1)
			expect.Equal(t, "revision", sim.Cards()[0].Revision, 1+i/2)
		}
	})
}

func TestD15AResentDocumentReadsUnchanged(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		var out struct{ Status string }
		_, err := sim.Client(t).Do(t.Context(), "POST", sursatest.StandInDocumentsPath, map[string]string{"external_id": "d1", "text": "t"}, &out)
		expect.NoError(t, err)
		expect.Equal(t, "status", out.Status, "unchanged")
		expect.Equal(t, "documents", len(sim.Documents()), 1)
	})
}

func TestAnIDIsOnePathSegmentOrRefused(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		for _, id := range []string{"", ".", "..", "\xff"} {
			_, err := client.Cards.Upsert(t.Context(), id, refunds)
			expect.Mentions(t, err, "the id")
			expect.Mentions(t, client.Webhooks.Delete(t.Context(), id), "the id")
		}
		expect.Equal(t, "requests", len(sim.Requests()), 0)
		for i, id := range []string{"a#b", "a/b", "100%", "a?b=c", "/", "../x", "%2e%2e", "...", " a b ", "日本", "a\r\nb", `a\b`, "a;b,c+d"} {
			_, err := client.Cards.Upsert(t.Context(), id, refunds)
			expect.NoError(t, err)
			expect.Equal(t, "id", sim.Cards()[i].ExternalID, id)
		}
	})
}
