package sursa_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

// Users have stored these keys and tickets, and Sursa holds these bytes under
// their keys. If a test here fails, mend the code and leave the expectation.

func TestGoldenDerivedKeys(t *testing.T) {
	for want, parts := range map[string][]string{
		"sync:2026-10-24:record:1042":          {"sync", "2026-10-24", "record", "1042"},
		"a%3Ab:c+d%2B:%E6%97%A5%23%25:~_.-%FF": {"a:b", "c d+", "日#%", "~_.-\xff"},
		"job:" + strings.Repeat("x", 251):      {"job", strings.Repeat("x", 251)},
		"job:" + strings.Repeat("x", 186) + "#d3668c30b3b5fcc81cd59d4994ff7d8b8cca75c1872d5ee6f8607a216533c1e7": {"job", strings.Repeat("x", 252)},
	} {
		got, err := sursa.DeriveKey(parts...)
		expect.NoError(t, err)
		expect.Equal(t, "key", got, want)
	}
}

func TestGoldenTicket(t *testing.T) {
	const stored = `{"Key":"k","FirstAttemptAt":"2000-01-01T00:00:00Z","Credential":"f02a9101fff6d01c55264b7928353766"}`
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		written, err := json.Marshal(client.NewTicket("k"))
		expect.NoError(t, err)
		expect.Equal(t, "ticket", string(written), stored)
		var read sursa.Ticket
		expect.NoError(t, json.Unmarshal([]byte(stored), &read))
		expect.Equal(t, "ticket read back", read, client.NewTicket("k"))
	})
}

func TestGoldenRequestBytes(t *testing.T) {
	type callersType struct {
		Zebra    string `json:"zebra"`
		Untagged int
		Omitted  int      `json:"omitted,omitempty"`
		Quoted   int      `json:"quoted,string"`
		NilSlice []string `json:"nil"`
		Bytes    []byte
		Wait     time.Duration
		At       time.Time
		Number   json.Number
		Floats   []float64
		Raw      json.RawMessage
		ByInt    map[int]bool
	}
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, ctx := sim.Client(t), t.Context()
		_, _ = client.Cards.CreateText(ctx, refunds)
		_, _ = client.Cards.CreateText(ctx, sursa.TextCardParams{
			Title: "<a> & \"b\" \\ / \u2028\u2029 é 日 😀", BodyMarkdown: "\b\f\n\r\t\x00\x1f\x7f",
			Extra: map[string]any{"z": nil, "a": map[string]any{"😀": 1, "\uFFFD": json.Number("1.50")}, "B": []int{}},
		})
		_, _ = client.Cards.Upsert(ctx, "a", sursa.TextCardParams{Title: "t"})
		_, _ = client.Cards.Update(ctx, "a", sursa.CardUpdateParams{Title: new("t"), BodyMarkdown: new("")})
		_, _ = client.Cards.Update(ctx, "a", sursa.CardUpdateParams{Extra: map[string]any{"a": 1}})
		_, _ = client.Webhooks.Create(ctx, hookParams)
		_, _ = client.Webhooks.Create(ctx, sursa.WebhookParams{URL: "u"})
		_, _ = client.Webhooks.Update(ctx, "a", sursa.WebhookUpdateParams{URL: new("u"), Events: []string{}})
		_, _ = client.Do(ctx, "POST", "/x", &sursa.TextCardParams{Extra: map[string]any{"a": 1}}, nil)
		_, _ = client.Do(ctx, "POST", "/x", callersType{
			Zebra: "z", Quoted: 7, Bytes: []byte("hi"), Wait: time.Second, At: time.Date(2026, 10, 24, 1, 2, 3, 400, time.UTC),
			Number: "12345678901234567890", Floats: []float64{1, 0.1, 1e21, 1e-7}, Raw: json.RawMessage(`{ "b": "\u00e9<", "a": 1.0 }`),
			ByInt: map[int]bool{10: true, 9: false},
		}, nil)
		for _, err := range client.Chat.Stream(ctx, map[string]any{"z": 1, "request_id": "r", "a": 2}) {
			expect.NoError(t, err)
		}

		requests := sim.Requests()
		for i, want := range []string{
			`{"title":"Refund policy","body_markdown":"Refunds are processed within 14 days."}`,
			`{"title":"<a> & \"b\" \\ / ` + "\u2028\u2029" + ` é 日 😀","body_markdown":"\b\f\n\r\t\u0000\u001f` + "\x7f" + `","B":[],"a":{"` + "\uFFFD" + `":1.50,"😀":1},"z":null}`,
			`{"title":"t","body_markdown":""}`,
			`{"title":"t","body_markdown":""}`,
			`{"a":1}`,
			`{"url":"https://example.com/hook","events":["card.created"]}`,
			`{"url":"u"}`,
			`{"url":"u","events":[]}`,
			`{"title":"","body_markdown":"","a":1}`,
			`{"zebra":"z","Untagged":0,"quoted":"7","nil":null,"Bytes":"aGk=","Wait":1000000000,"At":"2026-10-24T01:02:03.0000004Z",` +
				`"Number":12345678901234567890,"Floats":[1,0.1,1e+21,1e-7],"Raw":{"b":"\u00e9<","a":1.0},"ByInt":{"10":true,"9":false}}`,
			`{"a":2,"z":1,"request_id":"r"}`,
		} {
			expect.Equal(t, "body", string(requests[i].Body), want)
			expect.Equal(t, "Content-Type", requests[i].Header.Get("Content-Type"), "application/json")
		}
	})
}

func TestExtraIsSentAtAnyDepth(t *testing.T) {
	params := sursa.TextCardParams{Title: "t", Extra: map[string]any{"x": 1}}
	type embedding struct {
		*sursa.TextCardParams
		N int
	}
	const card = `{"title":"t","body_markdown":"","x":1}`
	for want, in := range map[string]any{
		`{"cards":[` + card + `,` + card + `,null]}`:             map[string]any{"cards": []any{params, &params, (*sursa.TextCardParams)(nil)}},
		`[{"title":"t","body_markdown":"","N":0,"x":1},{"N":0}]`: []embedding{{&params, 0}, {}},
		`{"card":` + card + `}`:                                  sursa.CardUpdateParams{Extra: map[string]any{"card": params}},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			_, _ = sim.Client(t).Do(t.Context(), "POST", "/x", in, nil)
			expect.Equal(t, "body", string(sim.Requests()[0].Body), want)
		})
	}
}

func TestGoldenLedgerEntries(t *testing.T) {
	sim, ledger := sursatest.New(t), memledger.New()
	client := sim.Client(t, sursa.WithLedger(ledger), sursa.WithBaseURL("http://LOCALHOST:80/v1/"))
	_, err := client.Cards.CreateText(t.Context(), refunds, sursa.WithDerivedKey("article", "7"))
	expect.NoError(t, err)
	expect.Equal(t, "hash", ledger.Entries["article:7"].Request, "404b7ea8b3cdcd6615d63d06a32058c5")
	expect.Equal(t, "account", ledger.Entries[" account"].ID, "f02a9101fff6d01c55264b7928353766@localhost ")
}

// A ledger of the user's own holds a webhook's entry as it is given.
func TestGoldenWebhookEntries(t *testing.T) {
	const name, hash = " sursa-go:webhook:orders", "0bcbbb1b4b75822c956c63a00878c6a5"
	const write = `{"Kind":"content","Hash":"` + hash + `"}`
	for _, request := range []string{
		hash + "+events",
		`{"ChangedAt":"2000-01-01T00:00:00Z","Wanted":` + write + `,"Claimed":` + write + `,"Written":true,"Writers":0,"ClaimID":0,` +
			`"Exists":true,"ID":"hook_9","Unsure":false,"Generation":2,"HadEvents":true}`,
	} {
		sim, ledger := sursatest.New(t), memledger.New()
		ledger.Entries[name] = sursa.LedgerEntry{Version: 1, State: sursa.LedgerDone, Request: request, ID: "hook_9", Generation: 2}
		client := sim.Client(t, sursa.WithLedger(ledger))
		hook, err := client.Webhooks.Ensure(t.Context(), "orders", sursa.WebhookParams{URL: "https://example.com/orders", Events: []string{"card.created"}})
		expect.Equal(t, "recalled", err == nil && hook.ID == "hook_9" && hook.Response.Recalled, true)
		_, err = client.Webhooks.Ensure(t.Context(), "orders", sursa.WebhookParams{URL: "https://b"})
		expect.NoError(t, err)
		expect.Equal(t, "the update", string(sim.Requests()[0].Body), `{"url":"https://b","events":[]}`)
		expect.Equal(t, "the next creation", sim.Requests()[1].IdempotencyKey, "sursa-go:webhook:orders:3")
	}
}
