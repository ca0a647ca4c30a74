package scenarios_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

func documentOf(id, text string) map[string]string {
	return map[string]string{"external_id": id, "text": text}
}

func posting(id, text string) write {
	return func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Do(ctx, "POST", sursatest.StandInDocumentsPath, documentOf(id, text), nil, append(opts, sursa.WithExternalID(id))...)
		return err
	}
}

func TestALateDocumentDoesNotLandOnANewerOne(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ctx, client := t.Context(), sim.Client(t)
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		expect.NoError(t, posting("a", "old")(ctx, client))
		start := time.Now()
		expect.NoError(t, posting("a", "old")(ctx, client))
		expect.NoError(t, posting("b", "another")(ctx, client))
		expect.Equal(t, "the wait of the same and of another document", time.Since(start), 0)
		expect.NoError(t, posting("a", "new")(ctx, client))
		time.Sleep(time.Hour)
		expect.Equal(t, "document", sim.Documents()["a"], `{"external_id":"a","text":"new"}`)
		for _, r := range sim.Requests() {
			expect.Equal(t, "it has a key", r.IdempotencyKey != "", true)
		}
	})
}

func TestADocumentIsSafeToRepeatOnAnyDay(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.CutBody())
		err := posting("a", "1")(t.Context(), restart(), oneAttempt)
		expect.Mentions(t, err, "it is safe to repeat with this error's Ticket")
		expect.Equal(t, "it replaces", asError(t, err).Replaces, true)
		time.Sleep(year)
		expect.NoError(t, posting("a", "1")(t.Context(), restart(rotated), ticketOf(t, err)))
		for _, text := range []string{"2", "1"} {
			expect.NoError(t, posting("a", text)(t.Context(), restart(), derived))
		}
		expect.Equal(t, "documents", fmt.Sprint(sim.Documents()), `map[a:{"external_id":"a","text":"1"}]`)
		expect.Equal(t, "entries", len(l.Entries), 0)
	})
}

func TestOnlyAPostThroughDoTakesAnExternalID(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ctx, client, option := t.Context(), sim.Client(t), sursa.WithExternalID("a")
		_, createErr := create(t, client, "a", option)
		_, patchErr := client.Do(ctx, "PATCH", "/x", nil, nil, option)
		expect.Mentions(t, createErr, "WithExternalID is for a POST through Do")
		expect.Mentions(t, patchErr, "WithExternalID is for a POST through Do")
		expect.Mentions(t, posting("", "a")(ctx, client), "the external id is empty")
		expect.Mentions(t, posting("a", "a")(ctx, client, sursa.WithReadOnly()), "this call writes")
		expect.Mentions(t, posting("a", "a")(ctx, client, sursa.WithStallProbes()), "WithStallProbes")
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}
