// Package sursa is a client for the Sursa API in which each write happens
// once, or the caller is told that its outcome is unknown.
//
// # Create a card
//
//	client, err := sursa.NewClient() // reads SURSA_API_KEY
//	card, err := client.Cards.CreateText(ctx,
//		sursa.TextCardParams{Title: "Refund policy", BodyMarkdown: "…"},
//		sursa.WithDerivedKey("import-2026-10-24", "record", id))
//
// Sursa remembers a key for 24 hours, and only for the API key that sent it.
// That covers one run of a job with its restarts. Put the run's own date in the
// key: today's would change at midnight. For records that are synced again and again, use
// [CardsService.Upsert], which is safe on any day.
//
// # Tell the outcomes apart
//
// A write ends in one of three ways:
//
//   - Done: there is no error.
//   - Not done: the error does not match [ErrOutcomeUnknown].
//   - Unknown: it does. The same call with [WithTicket] and the error's
//     [Error.Ticket] finds out, and holds the request back once a repeat
//     is no longer safe.
//
// # Run a job, and test it
//
// [Batch] runs a call over any number of records. Package sursatest is a
// simulator that injects faults and shows what the server ends up holding.
//
// This is an independent client. Parts of the API that Sursa's guide to
// idempotent requests does not give are marked "inferred".
package sursa
