package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

func TestMain(m *testing.M) {
	serveIfChild()
	os.Exit(m.Run())
}

// The comparison is fair only if the simulator cannot tell the clients apart.
func TestEveryClientSendsTheSameKeyAndBytes(t *testing.T) {
	for _, client := range contenders {
		sim := sursatest.New(t, sursatest.OnLoopback())
		made, err := client.make(&server{url: sim.URL})(t.Context(), "7", recordContent("7"))
		if err != nil || made.content != recordContent("7") {
			t.Fatalf("%s: %+v, %v", client.name, made, err)
		}
		const want = `{"title":"Article 7","body_markdown":"Refunds are processed within 14 days of the request."}`
		if sent := sim.Requests()[0]; sent.IdempotencyKey != "bench:7" || strings.TrimSpace(string(sent.Body)) != want {
			t.Errorf("%s sent %s under %s", client.name, sent.Body, sent.IdempotencyKey)
		}
	}
}

func TestAJobCountsErrorsDuplicatesAndTheCap(t *testing.T) {
	c := config{seed: 1, records: 40, jobCap: time.Minute}
	result, err := runJob(t.Context(), c, scenario{faults: []sursatest.Rate{rate(0.3, sursatest.CommitThen500())}}, floor)
	if err != nil || result.errors == 0 || result.duplicates != result.errors || result.capped {
		t.Errorf("got %+v, %v", result, err)
	}
	c.jobCap = 50 * time.Millisecond
	if result, err = runJob(t.Context(), c, scenario{faults: []sursatest.Rate{rate(1, sursatest.NeverAnswer())}}, floor); err != nil || !result.capped {
		t.Errorf("got %+v, %v", result, err)
	}
}

func allCases() []callCase {
	c := config{seed: 1, english: englishMarkdown(1)}
	return append(createCases(c), otherCases(c)...)
}

func callsOf(tb testing.TB, c callCase) []healthyCall {
	s, err := startServer(tb.Context(), serverSpec{HTTP2: c.http2})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.stop)
	calls, err := c.calls(tb.Context(), s)
	if err != nil {
		tb.Fatal(err)
	}
	return calls
}

func TestEverySmallCallSucceeds(t *testing.T) {
	for _, c := range allCases() {
		if strings.HasSuffix(c.name, "100 B") {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				for _, call := range callsOf(t, c) {
					if cost, err := measure(t.Context(), call, 1, 2); err != nil || cost.allocations == 0 {
						t.Errorf("got %+v, %v", cost, err)
					}
				}
			})
		}
	}
}

// BenchmarkCalls is for profiling one side of one row.
func BenchmarkCalls(b *testing.B) {
	for _, c := range allCases() {
		for i, side := range []string{"ours", "floor"} {
			b.Run(strings.ReplaceAll(c.name, "/", "")+"/"+side, func(b *testing.B) {
				call := callsOf(b, c)[i]
				b.ReportAllocs()
				b.ResetTimer()
				cost, err := measure(b.Context(), call, c.callers, b.N)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(cost.micros, "cpu-µs/op")
			})
		}
	}
}
