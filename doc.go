// Package sursa is a client for the Sursa API in which each write happens
// once, or the caller is told that its outcome is unknown.
//
// # Create a card
//
//	client, err := sursa.NewClient(sursa.WithLedger(ledger)) // reads SURSA_API_KEY
//	card, err := client.Cards.CreateText(ctx,
//		sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "…"},
//		sursa.WithDerivedKey("article", id))
//
// Sursa does the work once for each key, but remembers a key for only 24 hours,
// and only for the API key that sent it. A ledger, from package sursasync,
// remembers it for good. For records that change, use [CardsService.Upsert] or a
// mirror from that package.
//
// # Tell the outcomes apart
//
// A write ends in one of three ways:
//
//   - Done: there is no error.
//   - Not done: the error does not match [ErrOutcomeUnknown].
//   - Unknown: it does. The same call finds out, if it has a key in a ledger,
//     or [WithTicket] and the error's [Error.Ticket]. Once a repeat is no
//     longer safe, the client refuses to send it.
//
// # Run a job, and test it
//
// [Batch] runs a call over any number of records. Package sursatest is a
// simulator that injects faults and shows what the server ends up holding.
//
// This is an independent client. Parts of the API that Sursa's guide to
// idempotent requests does not give are marked "inferred".
package sursa
