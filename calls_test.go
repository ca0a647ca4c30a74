package sursa_test

import (
	"fmt"
	"testing"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

func TestD1AnUpdateRunsOnceUnderOneKey(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		card, err := client.Cards.CreateText(ctx, refunds)
		noError(t, err)
		hook, err := client.Webhooks.Create(ctx, hookParams)
		noError(t, err)
		sim.Script(sursatest.Match{Method: "PATCH"}, sursatest.DropAfterCommit(), sursatest.Fault{}, sursatest.CutBody())

		card, err = client.Cards.Update(ctx, card.ID, sursa.CardUpdateParams{BodyMarkdown: new("")})
		noError(t, err)
		wantOneRequestRepeated(t, sim.Requests()[2:], 2)
		equal(t, "executions", sim.Executions(card.Response.IdempotencyKey), 1)
		equal(t, "card", sim.Cards()[0], sursatest.Card{ID: card.ID, Title: refunds.Title, Revision: 2})

		hook, err = client.Webhooks.Update(ctx, hook.ID, sursa.WebhookUpdateParams{Events: []string{}})
		noError(t, err)
		wantOneRequestRepeated(t, sim.Requests()[4:], 2)
		equal(t, "executions", sim.Executions(hook.Response.IdempotencyKey), 1)
		equal(t, "webhook", fmt.Sprint(sim.Webhooks()[0].URL, sim.Webhooks()[0].Events), hookParams.URL+"[]")
	})
}

func TestD12GetAndDeleteAreRepeatedWithNoKey(t *testing.T) {
	for _, fault := range (faults{sursatest.DropAfterCommit(), sursatest.CutBody(), sursatest.NeverAnswer(), sursatest.Status(503)}) {
		onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
			client, ctx := sim.Client(t), t.Context()
			card, err := client.Cards.CreateText(ctx, refunds)
			noError(t, err)
			hook, err := client.Webhooks.Create(ctx, hookParams)
			noError(t, err)
			for range 4 {
				sim.Script(anyRequest, fault, sursatest.Fault{})
			}

			card, err = client.Cards.Get(ctx, card.ID)
			noError(t, err)
			equal(t, "title", card.Title, refunds.Title)
			hook, err = client.Webhooks.Get(ctx, hook.ID)
			noError(t, err)
			equal(t, "URL", hook.URL, hookParams.URL)
			noError(t, client.Cards.Delete(ctx, card.ID))
			noError(t, client.Webhooks.Delete(ctx, hook.ID))
			equal(t, "left", len(sim.Cards())+len(sim.Webhooks()), 0)
			equal(t, "requests", len(sim.Requests()), 10)
			for _, r := range sim.Requests()[2:] {
				equal(t, "key headers", len(r.Header.Values("Idempotency-Key")), 0)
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
			matches(t, err, sursa.ErrNotFound)
			equal(t, "result", result(err), notDone)
		}
	})
}

func TestATicketSettlesAnUnknownDelete(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		noError(t, err)
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		err = sim.Client(t).Cards.Delete(t.Context(), card.ID, oneAttempt)
		equal(t, "result", result(err), unknown)
		noError(t, sim.Client(t).Cards.Delete(t.Context(), card.ID, sursa.WithTicket(asError(t, err).Ticket())))
		equal(t, "cards", len(sim.Cards()), 0)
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
			noError(t, err)
			equal(t, "members of the answer", len(out), 1)
			equal(t, "replayed", resp.Replayed, false)
			equal(t, "has a key", resp.IdempotencyKey != "", true)
			equal(t, "executions", sim.Executions(resp.IdempotencyKey), 2)

			_, err = call(oneAttempt, sursa.WithIdempotencyKey("k"))
			equal(t, "result", result(err), notDone)
			equal(t, "retryable", sursa.Retryable(err), true)
		})
	}
}

func TestD14TheSameUpsertAgainChangesNothing(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		for i, params := range []sursa.TextCardParams{refunds, refunds, {Title: "Edited"}} {
			card, err := sim.Client(t).Cards.Upsert(t.Context(), "kb-1", params)
			noError(t, err)
			equal(t, "external id", card.ExternalID, "kb-1")
			equal(t, "cards", len(sim.Cards()), 1)
			equal(t, "revision", sim.Cards()[0].Revision, 1+i/2)
		}
	})
}

func TestD15AResentDocumentReadsUnchanged(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		var out struct{ Status string }
		_, err := sim.Client(t).Do(t.Context(), "POST", sursatest.StandInDocumentsPath, map[string]string{"external_id": "d1", "text": "t"}, &out)
		noError(t, err)
		equal(t, "status", out.Status, "unchanged")
		equal(t, "documents", len(sim.Documents()), 1)
	})
}

func TestAnIDIsOnePathSegmentOrRefused(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		for _, id := range []string{"", ".", "..", "\xff"} {
			_, err := client.Cards.Upsert(t.Context(), id, refunds)
			mentions(t, err, "the id")
			mentions(t, client.Webhooks.Delete(t.Context(), id), "the id")
		}
		equal(t, "requests", len(sim.Requests()), 0)
		for i, id := range []string{"a#b", "a/b", "100%", "a?b=c", "/", "../x", "%2e%2e", "...", " a b ", "日本", "a\r\nb", `a\b`, "a;b,c+d"} {
			_, err := client.Cards.Upsert(t.Context(), id, refunds)
			noError(t, err)
			equal(t, "id", sim.Cards()[i].ExternalID, id)
		}
	})
}
