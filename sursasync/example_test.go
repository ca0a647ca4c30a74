package sursasync_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// setUp stands in for Sursa and for a lasting disk, so that the examples need neither.
func setUp(opts ...sursatest.Option) (sim *sursatest.Server, ledger *sursasync.Ledger, tearDown func()) {
	sim, err := sursatest.Start(opts...)
	check(err)
	folder, err := os.MkdirTemp("", "sursa-example-")
	check(err)
	ledger, err = sursasync.OpenLedger(context.Background(), filepath.Join(folder, "sursa.db"))
	check(err)
	return sim, ledger, func() {
		sim.Close()
		check(ledger.Close())
		check(os.RemoveAll(folder))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleOpenLedger() {
	sim, ledger, tearDown := setUp()
	defer tearDown()
	client, err := sursa.NewClient(append(sim.ClientOptions(), sursa.WithLedger(ledger))...)
	check(err)

	for range 2 {
		card, err := client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: "Refund policy"}, sursa.WithDerivedKey("article", "1042"))
		check(err)
		fmt.Println(card.ID, "recalled:", card.Response.Recalled)
		sim.Advance(25 * time.Hour) // the simulator forgets the key
	}
	// Output:
	// card_1 recalled: false
	// card_1 recalled: true
}

func ExampleMirror() {
	sim, ledger, tearDown := setUp()
	defer tearDown()
	client, err := sursa.NewClient(sim.ClientOptions()...)
	check(err)

	articles := map[string]string{"refunds": "Refunds", "shipping": "Shipping", "returns": "Returns"}
	records := func(yield func(sursasync.Record, error) bool) { // rows of a query, files in a folder
		for id, title := range articles {
			if !yield(sursasync.Record{ExternalID: id, Params: sursa.TextCardParams{Title: title}}, nil) {
				return
			}
		}
	}
	mirror := sursasync.Mirror{Client: client, Ledger: ledger, Name: "help-center", Delete: true}
	for range 2 {
		summary, err := mirror.Run(context.Background(), records)
		check(err)
		fmt.Println(summary)
		articles["refunds"] = "Refund policy"
		delete(articles, "returns")
	}
	// Output:
	// 3 created, 0 updated, 0 unchanged, 0 deleted, 0 withheld, 0 not done, 0 unknown, 0 not sent
	// 0 created, 1 updated, 1 unchanged, 1 deleted, 0 withheld, 0 not done, 0 unknown, 0 not sent
}

// Each deploy calls Ensure, and there is one webhook.
func Example_webhookAtEachDeploy() {
	sim, ledger, tearDown := setUp()
	defer tearDown()
	client, err := sursa.NewClient(append(sim.ClientOptions(), sursa.WithLedger(ledger))...)
	check(err)

	for _, url := range []string{"https://example.com/v1", "https://example.com/v1", "https://example.com/v2"} {
		hook, err := client.Webhooks.Ensure(context.Background(), "orders", sursa.WebhookParams{URL: url, Events: []string{"card.created"}})
		check(err)
		fmt.Println(hook.ID, "a secret to store:", hook.Secret != "", "requests so far:", sim.Stats().Requests)
		sim.Advance(25 * time.Hour)
	}
	// Output:
	// hook_1 a secret to store: true requests so far: 1
	// hook_1 a secret to store: false requests so far: 1
	// hook_1 a secret to store: false requests so far: 2
}

// Each tenant has a client and an account. All share one connection pool and one store.
func ExampleLedger_Account() {
	sim, ledger, tearDown := setUp(sursatest.WithOrganisation("acme-key"), sursatest.WithOrganisation("globex-key"))
	defer tearDown()
	pool := &http.Client{Transport: sim.Transport()} // in a service, sursa.NewBaseTransport()

	for _, tenant := range []string{"acme", "globex", "acme"} {
		client, err := sursa.NewClient(sursa.WithBaseURL(sim.URL), sursa.WithHTTPClient(pool),
			sursa.WithAPIKey(tenant+"-key"), sursa.WithLedger(ledger.Account(tenant)))
		check(err)
		_, err = client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: "Welcome"}, sursa.WithDerivedKey("welcome"))
		check(err)
	}
	fmt.Println("acme:", len(sim.CardsOf("acme-key")), "globex:", len(sim.CardsOf("globex-key")), "connections:", sim.Stats().Connections)
	// Output: acme: 1 globex: 1 connections: 1
}

// The API key is replaced, and the old one revoked, in the middle of a job that
// meets faults. The ledger goes on accepting the client, and the job can be run again.
func Example_rotatingTheAPIKey() {
	sim, ledger, tearDown := setUp(sursatest.WithAPIKeys("old-key", "new-key"))
	defer tearDown()
	sim.Randomly(sursatest.Match{}, 1, sursatest.Rate{Share: 0.2, Fault: sursatest.CutBody()})
	apiKey := "old-key"
	client, err := sursa.NewClient(append(sim.ClientOptions(), sursa.WithLedger(ledger),
		sursa.WithAPIKeySource(func(context.Context) (string, error) { return apiKey, nil }))...)
	check(err)

	for range 2 {
		for i := range 20 {
			if i == 10 {
				apiKey = "new-key"
				sim.Revoke("old-key")
			}
			_, err := client.Cards.CreateText(context.Background(), sursa.TextCardParams{Title: fmt.Sprint("Article ", i)}, sursa.WithDerivedKey("article", fmt.Sprint(i)))
			check(err)
		}
		fmt.Println("cards:", len(sim.Cards()))
	}
	// Output:
	// cards: 20
	// cards: 20
}

// Changes come twice and out of order, as from a queue. The versions sort them out.
func ExampleMirror_Put() {
	sim, ledger, tearDown := setUp()
	defer tearDown()
	client, err := sursa.NewClient(sim.ClientOptions()...)
	check(err)

	mirror := sursasync.Mirror{Client: client, Ledger: ledger, Name: "help-center"}
	for _, revision := range []int64{2, 1, 2, 3} {
		params := sursa.TextCardParams{Title: fmt.Sprint("Refunds, revision ", revision)}
		change, err := mirror.Put(context.Background(), sursasync.Record{ExternalID: "refunds", Version: revision, Params: params})
		check(err)
		fmt.Println(change.Action, change.CardID)
	}
	fmt.Println(sim.Cards()[0].Title)
	// Output:
	// create card_1
	// skip card_1
	// keep card_1
	// update card_1
	// Refunds, revision 3
}

// The path and the body are the simulator's stand-ins, since Sursa's guide gives neither.
func ExampleTarget() {
	sim, ledger, tearDown := setUp()
	defer tearDown()
	client, err := sursa.NewClient(sim.ClientOptions()...)
	check(err)

	mirror := sursasync.Mirror{Client: client, Ledger: ledger, Name: "handbook", Target: &sursasync.Target{
		Put: func(ctx context.Context, r sursasync.Record) (*sursa.Response, error) {
			return client.Do(ctx, "POST", sursatest.StandInDocumentsPath, r.Document, nil, sursa.WithExternalID(r.ExternalID))
		},
	}}
	for range 2 {
		change, err := mirror.Put(context.Background(), sursasync.Record{ExternalID: "leave", Document: map[string]string{"external_id": "leave", "text": "…"}})
		check(err)
		fmt.Println(change.Action, "requests so far:", sim.Stats().Requests)
	}
	// Output:
	// create requests so far: 1
	// keep requests so far: 1
}
