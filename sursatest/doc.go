// Package sursatest is a simulator of the Sursa API, for testing programs that
// use package sursa.
//
//	sim := sursatest.New(t)
//	sim.Script(sursatest.Match{}, sursatest.DropAfterCommit())
//	runMyJob(sim.Client(t))
//	if len(sim.Cards()) != 1 { … }
//
// It is not the live service. It keeps the idempotency rules of Sursa's guide
// exactly. Its cards, webhooks, error bodies and chat events have the shapes
// that the client infers. Its routes for search, reports and documents are
// stand-ins, under paths that Sursa does not have. Error codes that start with
// "sursatest." are its own, for cases on which the guide is silent.
//
// By default it runs in memory, so it works under testing/synctest.
package sursatest
