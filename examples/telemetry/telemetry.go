package main

import (
	"context"
	"errors"
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sursa-go/sursa"
)

// withAttemptSpans makes a span for each attempt, because otelhttp sits below the
// retry loop. In production, base is sursa.NewBaseTransport(). Unlike the
// client's own logs, otelhttp records whole URLs, queries included.
func withAttemptSpans(base http.RoundTripper, tracers trace.TracerProvider) sursa.Option {
	return sursa.WithHTTPClient(&http.Client{Transport: otelhttp.NewTransport(base, otelhttp.WithTracerProvider(tracers))})
}

// withCallSpans makes one span for each call, whose children are its attempts.
func withCallSpans(tracers trace.TracerProvider) sursa.Option {
	tracer := tracers.Tracer("github.com/sursa-go/sursa")
	return sursa.WithObserver(sursa.Observer{
		OnStart: func(ctx context.Context, operation string) context.Context {
			ctx, _ = tracer.Start(ctx, operation)
			return ctx
		},
		OnOutcome: func(ctx context.Context, o sursa.Outcome) {
			span := trace.SpanFromContext(ctx)
			if span.SetAttributes(attribute.Bool("sursa.recalled", o.Recalled)); o.Err != nil {
				span.SetStatus(codes.Error, o.Result()) // the error's text may quote the card
			}
			span.End()
		},
	})
}

// withMetrics counts retries, probes and outcomes. Operations, reasons and
// results are small fixed sets, so they are safe as attributes; keys are not.
func withMetrics(meters metric.MeterProvider) (sursa.Option, error) {
	meter := meters.Meter("github.com/sursa-go/sursa")
	retries, retriesErr := meter.Int64Counter("sursa.retries")
	probes, probesErr := meter.Int64Counter("sursa.probes")
	calls, callsErr := meter.Int64Counter("sursa.calls")
	return sursa.WithObserver(sursa.Observer{
		OnAttempt: func(ctx context.Context, a sursa.Attempt) {
			labels := metric.WithAttributes(attribute.String("operation", a.Operation), attribute.String("reason", a.Reason))
			if a.WillRetry {
				retries.Add(ctx, 1, labels)
			}
			if a.Probe {
				probes.Add(ctx, 1, labels)
			}
		},
		OnOutcome: func(ctx context.Context, o sursa.Outcome) {
			calls.Add(ctx, 1, metric.WithAttributes(attribute.String("operation", o.Operation), attribute.String("result", o.Result()), attribute.Bool("recalled", o.Recalled)))
		},
	}), errors.Join(retriesErr, probesErr, callsErr)
}
