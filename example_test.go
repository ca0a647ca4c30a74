package sursa_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// simulate stands in for sursa.NewClient(), so that the examples need no account.
func simulate(faults ...sursatest.Fault) (*sursatest.Server, *sursa.Client) {
	sim, err := sursatest.Start()
	check(err)
	sim.Script(sursatest.Match{}, faults...)
	client, err := sursa.NewClient(sim.ClientOptions()...)
	check(err)
	return sim, client
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Without a ledger, a derived key protects a write for 24 hours. Package sursasync
// shows the same call with one.
func ExampleCardsService_CreateText() {
	sim, client := simulate(sursatest.DropAfterCommit())
	defer sim.Close()

	card, err := client.Cards.CreateText(context.Background(),
		sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "Refunds are processed within 14 days."},
		sursa.WithDerivedKey("article", "1042"))
	check(err)
	fmt.Println(card.ID, "replayed:", card.Response.Replayed, "cards:", len(sim.Cards()))
	// Output: card_1 replayed: true cards: 1
}

// Upsert is for records that are synced again and again.
func ExampleCardsService_Upsert() {
	sim, client := simulate(sursatest.CutBody())
	defer sim.Close()

	for _, text := range []string{"Within 14 days.", "Within 30 days."} {
		card, err := client.Cards.Upsert(context.Background(), "help/refunds", sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: text})
		check(err)
		fmt.Println(card.ID, card.BodyMarkdown)
	}
	// Output:
	// card_1 Within 14 days.
	// card_1 Within 30 days.
}

func ExampleCardsService_Update() {
	sim, client := simulate()
	defer sim.Close()
	ctx := context.Background()
	card, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "Draft"})
	check(err)

	// The body is set to empty, and the title is left alone.
	card, err = client.Cards.Update(ctx, card.ID, sursa.CardUpdateParams{BodyMarkdown: new("")})
	check(err)
	fmt.Printf("%q %q\n", card.Title, card.BodyMarkdown)
	// Output: "Refund policy" ""
}

func ExampleCardsService_Delete() {
	sim, client := simulate(sursatest.Fault{}, sursatest.DropAfterCommit())
	defer sim.Close()
	ctx := context.Background()
	card, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "Refund policy"})
	check(err)

	// The answer is lost and the retry gets a 404, which is success.
	fmt.Println(client.Cards.Delete(ctx, card.ID))
	_, err = client.Cards.Get(ctx, card.ID)
	fmt.Println(errors.Is(err, sursa.ErrNotFound))
	// Output:
	// <nil>
	// true
}

func ExampleError_Ticket() {
	sim, client := simulate(sursatest.DropAfterCommit())
	defer sim.Close()
	ctx, params := context.Background(), sursa.TextCardParams{Title: "Refund policy"}

	_, err := client.Cards.CreateText(ctx, params, sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
	if e, ok := errors.AsType[*sursa.Error](err); ok && errors.Is(e, sursa.ErrOutcomeUnknown) {
		ticket := e.Ticket() // can be stored as JSON and used by another process
		card, err := client.Cards.CreateText(ctx, params, sursa.WithTicket(ticket))
		check(err)
		fmt.Println("done:", card.ID, "cards:", len(sim.Cards()))
	}
	// Output: done: card_1 cards: 1
}

// One saved ticket dates every record of an import that keeps no other state.
func ExampleTicket_Derive() {
	sim, client := simulate()
	defer sim.Close()

	saved := client.NewTicket("articles") // made once, and stored before the first send
	ticket, err := saved.Derive("articles", "record", "1042")
	check(err)
	card, err := client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: "Refund policy"}, sursa.WithTicket(ticket))
	check(err)
	fmt.Println(card.Response.IdempotencyKey)
	// Output: articles:record:1042
}

// The API key is replaced, and the old one revoked, while a job meets faults.
func ExampleWithAPIKeySource() {
	sim, err := sursatest.Start(sursatest.WithAPIKeys("old-key", "new-key"))
	check(err)
	defer sim.Close()
	sim.Script(sursatest.Match{}, sursatest.CutBody(), sursatest.Fault{}, sursatest.Status(429))

	apiKey := "old-key" // in a service, what your secret store last gave you
	client, err := sursa.NewClient(append(sim.ClientOptions(),
		sursa.WithAPIKeySource(func(context.Context) (string, error) { return apiKey, nil }),
		sursa.WithObserver(sursa.Observer{OnAttempt: func(_ context.Context, a sursa.Attempt) {
			if a.StatusCode == http.StatusTooManyRequests { // the rotation comes in the middle of the second call
				apiKey = "new-key"
				sim.Revoke("old-key")
			}
		}}))...)
	check(err)

	for _, title := range []string{"Refunds", "Shipping", "Returns"} {
		card, err := client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: title})
		check(err)
		fmt.Println(card.ID, "attempts:", card.Response.Attempts)
	}
	fmt.Println("cards:", len(sim.Cards()))
	// Output:
	// card_1 attempts: 2
	// card_2 attempts: 3
	// card_3 attempts: 1
	// cards: 3
}

func ExampleWithHeader() {
	sim, _ := simulate()
	defer sim.Close()
	client, err := sursa.NewClient(append(sim.ClientOptions(), sursa.WithUserAgent("my-app/1.2"))...)
	check(err)

	_, err = client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: "Refund policy"}, sursa.WithHeader("X-Correlation-Id", "42"))
	check(err)
	sent := sim.Requests()[0].Header
	fmt.Println(sent.Get("User-Agent"), sent.Get("X-Correlation-Id"))
	// Output: sursa-go my-app/1.2 42
}

// The body and the answer here are the simulator's stand-ins.
func ExampleCatalogService_Resolve() {
	sim, client := simulate(sursatest.DropAfterCommit())
	defer sim.Close()

	var out map[string]any
	resp, err := client.Catalog.Resolve(context.Background(), map[string]any{"name": "refunds"}, &out)
	check(err)
	fmt.Println(out, "attempts:", resp.Attempts, "replayed:", resp.Replayed)
	// Output: map[resolved:map[name:refunds]] attempts: 2 replayed: false
}

// Search and financial reports are POSTs that only read. The path and the body
// here are the simulator's stand-ins: take the real ones from Sursa's reference.
func ExampleWithReadOnly() {
	sim, client := simulate(sursatest.CutBody())
	defer sim.Close()

	var out map[string]any
	_, err := client.Do(context.Background(), http.MethodPost, sursatest.StandInSearchPath,
		map[string]any{"query": "refund"}, &out, sursa.WithReadOnly())
	check(err)
	fmt.Println(out)
	// Output: map[card_ids:[]]
}

// A custom source's document is identified by its external_id, so after a lost
// answer the resend reads "unchanged". The path and the bodies are stand-ins.
func ExampleClient_Do_customSourceDocument() {
	sim, client := simulate(sursatest.DropAfterCommit())
	defer sim.Close()

	var out struct{ Status string }
	_, err := client.Do(context.Background(), http.MethodPost, sursatest.StandInDocumentsPath,
		map[string]any{"external_id": "handbook/7", "text": "…"}, &out, sursa.WithExternalID("handbook/7"))
	check(err)
	fmt.Println(out.Status, "documents:", len(sim.Documents()))
	// Output: unchanged documents: 1
}

// The stream breaks halfway and is resumed. The body's fields are the caller's.
func ExampleChatService_Stream() {
	sim, client := simulate(sursatest.CutBody())
	defer sim.Close()

	for event, err := range client.Chat.Stream(context.Background(), map[string]any{"message": "Hello"}) {
		check(err)
		fmt.Print(event.Data)
	}
	// Output: This is a simulated answer.
}

func ExampleBatch() {
	sim, client := simulate()
	defer sim.Close()

	type article struct{ ID, Title string }
	articles := func(yield func(article, error) bool) { // rows of a query, lines of a file
		for _, a := range []article{{"1", "Refunds"}, {"2", ""}, {"3", "Shipping"}} {
			if !yield(a, nil) {
				return
			}
		}
	}
	summary, err := sursa.Batch(context.Background(), articles,
		func(a article) string { return a.ID },
		func(ctx context.Context, a article) (*sursa.Card, error) {
			return client.Cards.Upsert(ctx, a.ID, sursa.TextCardParams{Title: a.Title})
		},
		func(a article, _ *sursa.Card, err error) {
			if err != nil {
				fmt.Println("article", a.ID, "failed; worth retrying:", sursa.Retryable(err))
			}
		},
		sursa.BatchLimits{Workers: 8})
	fmt.Println(summary, "; complete:", err == nil)
	// Output:
	// article 2 failed; worth retrying: false
	// 2 done, 1 not done, 0 unknown, 0 not sent ; complete: false
}

func ExampleTransport() {
	sim, _ := simulate(sursatest.DropAfterCommit())
	defer sim.Close()
	client := &http.Client{Transport: &sursa.Transport{Base: sim.Transport()}}

	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, sim.URL+"/v1/cards/text", strings.NewReader(`{"title":"Refund policy"}`))
	check(err)
	req.Header.Set("Authorization", "Bearer "+sursatest.APIKey)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", sursa.NewKey()) // a Transport makes none
	resp, err := client.Do(req)
	check(err)
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode, resp.Header.Get("Idempotency-Replayed"), "cards:", len(sim.Cards()))
	// Output: 200 true cards: 1
}
