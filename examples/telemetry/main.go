// Command telemetry shows OpenTelemetry spans and metrics for one call that
// meets three faults in an embedded simulator. The part to copy is telemetry.go.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sursa-go/sursa"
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
	client, err := sursa.NewClient(append(sim.ClientOptions(), withSpans(sim.Transport(), tracers), metrics)...)
	if err != nil {
		return err
	}

	jobCtx, job := tracers.Tracer("example").Start(ctx, "import")
	_, err = client.Cards.CreateText(jobCtx, sursa.TextCardParams{Title: "Refund policy"})
	job.End()
	if err != nil {
		return err
	}

	for _, span := range spans.Started() {
		if span.Parent().SpanID() == job.SpanContext().SpanID() {
			fmt.Printf("span under import: %s, %v\n", span.Name(), span.Status().Code)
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
