// Command telemetry shows OpenTelemetry spans and metrics for a call that meets
// three faults in an embedded simulator, and for its repeat, which the ledger answers.
// The part to copy is telemetry.go.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	sim, err := sursatest.Start()
	if err != nil {
		return err
	}
	defer sim.Close()
	sim.Script(sursatest.Match{}, sursatest.DropAfterCommit(), sursatest.Status(503), sursatest.NeverAnswer())

	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	tracers := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	metrics, err := withMetrics(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "sursa-telemetry-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ledger, err := sursasync.OpenLedger(ctx, filepath.Join(folder, "sursa.db"))
	if err != nil {
		return err
	}
	defer ledger.Close()
	client, err := sursa.NewClient(append(sim.ClientOptions(),
		sursa.WithLedger(ledger), withCallSpans(tracers), withAttemptSpans(sim.Transport(), tracers), metrics)...)
	if err != nil {
		return err
	}

	for range 2 {
		if _, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "Refund policy"}, sursa.WithDerivedKey("article", "7")); err != nil {
			return err
		}
	}
	for _, call := range spans.Ended() {
		if !call.Parent().IsValid() {
			fmt.Println("span:", call.Name())
		}
		for _, attempt := range spans.Started() {
			if attempt.Parent().SpanID() == call.SpanContext().SpanID() {
				fmt.Printf("  child: %s, %v\n", attempt.Name(), attempt.Status().Code)
			}
		}
	}
	fmt.Println("cards:", len(sim.Cards()))
	return printCounters(ctx, reader)
}

func printCounters(ctx context.Context, reader metric.Reader) error {
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		return err
	}
	var lines []string
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			counter, _ := m.Data.(metricdata.Sum[int64])
			for _, point := range counter.DataPoints {
				lines = append(lines, fmt.Sprintf("%s{%s} %d", m.Name, point.Attributes.Encoded(attribute.DefaultEncoder()), point.Value))
			}
		}
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
	return nil
}
