// Package sursasync makes jobs safe over days and months.
//
// # Create each card once, for good
//
// A [Ledger] remembers every key that a client has sent, after Sursa has
// forgotten it. It is a SQLite file, or tables in PostgreSQL for many machines.
//
//	ledger, err := sursasync.OpenLedger(ctx, "sursa.db")
//	defer ledger.Close()
//	client, err := sursa.NewClient(sursa.WithLedger(ledger))
//	card, err := client.Cards.CreateText(ctx, params, sursa.WithDerivedKey("article", id))
//
// # Keep cards equal to a source
//
// A [Mirror] sends only the records that have changed, and can delete the cards of
// records that have gone. It takes whole listings, and single changes from any number of machines.
//
//	mirror := sursasync.Mirror{Client: client, Ledger: ledger, Name: "help-center", Delete: true}
//	summary, err := mirror.Run(ctx, records)
//	change, err := mirror.Put(ctx, record)
package sursasync
