package sursa

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// An Observer hears what calls do, for logs and metrics. Either function may
// be nil. They hold up the call, and must be safe for concurrent use.
type Observer struct {
	// OnAttempt is called when a request has ended, before any wait.
	OnAttempt func(context.Context, Attempt)
	// OnOutcome is called once for each call whose input was accepted.
	OnOutcome func(context.Context, Outcome)
}

// An Attempt describes one request.
type Attempt struct {
	// Operation is a name such as "cards.create_text", never a path.
	Operation      string
	IdempotencyKey string
	// Number counts a call's requests from 1.
	Number int
	Probe  bool
	// StatusCode is 0 if no answer came.
	StatusCode int
	RequestID  string
	// Reason is one of a few fixed words, such as "ok" or "rate_limited".
	Reason   string
	Duration time.Duration
	// WillRetry says that another attempt follows, after Wait.
	WillRetry bool
	Wait      time.Duration
}

// An Outcome describes how a call ended.
type Outcome struct {
	Operation      string
	IdempotencyKey string
	Attempts       int
	Replayed       bool
	Duration       time.Duration
	// Err is nil if the call is done, and otherwise an [*Error].
	Err error
}

// Result is "done", "not_done" or "unknown".
func (o Outcome) Result() string {
	switch {
	case o.Err == nil:
		return "done"
	case errors.Is(o.Err, ErrOutcomeUnknown):
		return "unknown"
	}
	return "not_done"
}

func (op *operation) observeAttempt(ctx context.Context, a *answer, reason string, willRetry bool, wait time.Duration) {
	for _, o := range op.observers {
		if o.OnAttempt != nil {
			o.OnAttempt(ctx, Attempt{
				Operation: op.name, IdempotencyKey: op.ticket.Key, Number: a.number, Probe: a.probe,
				StatusCode: a.status(), RequestID: a.requestID(), Reason: reason,
				Duration: time.Since(a.started), WillRetry: willRetry, Wait: wait,
			})
		}
	}
}

func (op *operation) observeOutcome(ctx context.Context, took time.Duration, failure *Error) {
	for _, o := range op.observers {
		if o.OnOutcome == nil {
			continue
		}
		outcome := Outcome{
			Operation: op.name, IdempotencyKey: op.ticket.Key, Attempts: op.attempts,
			Replayed: op.response().Replayed, Duration: took,
		}
		if failure != nil {
			outcome.Err = failure
		}
		o.OnOutcome(ctx, outcome)
	}
}

// logTo leaves out the error's text, since Sursa's message may quote the body.
func logTo(logger *slog.Logger) Observer {
	return Observer{
		OnAttempt: func(ctx context.Context, a Attempt) {
			level := slog.LevelDebug
			if a.WillRetry || a.Probe {
				level = slog.LevelInfo
			}
			logger.LogAttrs(ctx, level, "sursa attempt",
				slog.String("operation", a.Operation), slog.String("key", a.IdempotencyKey),
				slog.Int("number", a.Number), slog.Bool("probe", a.Probe),
				slog.Int("status", a.StatusCode), slog.String("request_id", a.RequestID),
				slog.String("reason", a.Reason), slog.Duration("duration", a.Duration),
				slog.Bool("will_retry", a.WillRetry), slog.Duration("wait", a.Wait))
		},
		OnOutcome: func(ctx context.Context, o Outcome) {
			level := slog.LevelDebug
			var last Response
			if e, failed := errors.AsType[*Error](o.Err); failed {
				level, last = slog.LevelWarn, e.Response
			}
			attrs := []slog.Attr{
				slog.String("operation", o.Operation), slog.String("key", o.IdempotencyKey),
				slog.String("result", o.Result()), slog.Int("attempts", o.Attempts),
				slog.Bool("replayed", o.Replayed), slog.Duration("duration", o.Duration),
			}
			if last.StatusCode != 0 {
				attrs = append(attrs, slog.Int("status", last.StatusCode), slog.String("request_id", last.RequestID))
			}
			logger.LogAttrs(ctx, level, "sursa call", attrs...)
		},
	}
}
