package main

import (
	"strings"
	"testing"

	"github.com/sursa-go/sursa/sursatest"
)

// The comparison is fair only if the simulator cannot tell the clients apart.
func TestEveryClientSendsTheSameKeyAndBytes(t *testing.T) {
	for _, client := range contenders {
		sim := sursatest.New(t, sursatest.OnLoopback())
		made, err := client.make(sim.URL)(t.Context(), "7", recordContent("7"))
		if err != nil || made.content != recordContent("7") {
			t.Fatalf("%s: %+v, %v", client.name, made, err)
		}
		const want = `{"title":"Article 7","body_markdown":"Refunds are processed within 14 days of the request."}`
		if sent := sim.Requests()[0]; sent.IdempotencyKey != "bench:7" || strings.TrimSpace(string(sent.Body)) != want {
			t.Errorf("%s sent %s under %s", client.name, sent.Body, sent.IdempotencyKey)
		}
	}
}

func TestAJobCountsErrorsAndDuplicates(t *testing.T) {
	result := runJob(t.Context(), scenario{faults: []sursatest.Rate{rate(0.3, sursatest.CommitThen500())}}, floor, 40, 1)
	if result.errors == 0 || result.extraCards != result.errors || result.capped {
		t.Errorf("got %+v", result)
	}
}

func TestBothSidesOfAPairMakeTheSameRequests(t *testing.T) {
	sim := sursatest.New(t, sursatest.OnLoopback())
	methodsOf := func(call func()) (methods string) {
		before := len(sim.Requests())
		call()
		for _, r := range sim.Requests()[before:] {
			methods += r.Method + " "
		}
		return methods
	}
	for _, p := range pairs(t.Context(), sim.URL, recordContent("7")) {
		if ours, byHand := methodsOf(p.ours), methodsOf(p.byHand); ours == "" || ours != byHand {
			t.Errorf("%s: %q and %q", p.name, ours, byHand)
		}
	}
}
