package sursasync_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func document(id, text string) sursasync.Record {
	return sursasync.Record{ExternalID: id, Document: map[string]string{"external_id": id, "text": text}}
}

func documentsOf(client *sursa.Client, ledger *sursasync.Ledger, saysExternalID bool) sursasync.Mirror {
	target := &sursasync.Target{Put: func(ctx context.Context, r sursasync.Record) (*sursa.Response, error) {
		var option sursa.CallOption
		if saysExternalID {
			option = sursa.WithExternalID(r.ExternalID)
		}
		return client.Do(ctx, "POST", sursatest.StandInDocumentsPath, r.Document, nil, option)
	}}
	return sursasync.Mirror{Client: client, Ledger: ledger, Name: "handbook", Delete: true, Target: target}
}

func TestDocumentsAreMirrored(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		client, ledger := sim.Client(t), open(t, place)
		run(t, mirrorOf(client, ledger), source{"a": "A card with the same id"})
		m := documentsOf(client, ledger, true)
		for _, c := range []struct {
			records  []sursasync.Record
			want     summary
			requests int
		}{
			{[]sursasync.Record{document("a", "1"), document("b", "1")}, summary{Created: 2}, 2},
			{[]sursasync.Record{document("a", "1"), document("b", "1")}, summary{Unchanged: 2}, 0},
			{[]sursasync.Record{document("a", "2")}, summary{Updated: 1, Withheld: 1}, 1},
		} {
			before := sim.Stats().Requests
			got, err := m.Run(t.Context(), listOf(nil, c.records...))
			expect.NoError(t, err)
			expect.Equal(t, "summary", got, c.want)
			expect.Equal(t, "requests", sim.Stats().Requests-before, c.requests)
		}
		expect.Equal(t, "documents", fmt.Sprint(sim.Documents()), `map[a:{"external_id":"a","text":"2"} b:{"external_id":"b","text":"1"}]`)

		_, err := m.Remove(t.Context(), "a", 0)
		expect.Mentions(t, err, "has no Delete")
		_, err = m.Put(t.Context(), record("a", "No document"))
		expect.Mentions(t, err, "needs a Document")
		other := m
		other.Name = "another target"
		expect.Equal(t, "another target's ids are its own", put(t, other, document("a", "2")).Action, sursasync.Create)
		m.Name = "help"
		_, err = m.Put(t.Context(), document("a", "3"))
		expect.Mentions(t, err, "is one of cards")
	})
}

func TestATargetDeletesUnderThePrefix(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		var deleted []string
		sim.Handle("DELETE /documents/{id...}", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { deleted = append(deleted, r.PathValue("id")) }))
		m := documentsOf(sim.Client(t), open(t, place), true)
		m.Prefix = "hr/"
		m.Target.Delete = func(ctx context.Context, id string) (*sursa.Response, error) {
			return m.Client.Do(ctx, "DELETE", "/documents/"+id, nil, nil)
		}
		_, err := m.Apply(t.Context(), listOf(nil, document("a", "A"), document("b", "B"), document("c", "C")))
		expect.NoError(t, err)
		sim.Script(everything, sursatest.FailOperation(404))
		expect.Equal(t, "one that is gone", remove(t, m, "c", 0).Action, sursasync.Delete)
		got, err := m.Run(t.Context(), listOf(nil, document("a", "A")))
		expect.NoError(t, err)
		expect.Equal(t, "summary", got, summary{Unchanged: 1, Deleted: 1})
		expect.Equal(t, "deleted", fmt.Sprint(deleted), "[hr/b]")
	})
}

func TestALateDocumentOfAnotherProcessIsWaitedFor(t *testing.T) {
	for _, saysExternalID := range []bool{true, false} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
			sim.Script(everything, sursatest.GatewayTimeout(30*time.Second))
			for _, text := range []string{"old", "new"} {
				put(t, documentsOf(sim.Client(t), open(t, place), saysExternalID), document("a", text))
			}
			time.Sleep(time.Hour)
			expect.Equal(t, "document", sim.Documents()["a"], `{"external_id":"a","text":"new"}`)
		})
	}
}
