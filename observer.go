package sursa

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/send"
)

// An Observer hears what calls do, for logs and metrics. Any function may
// be nil. They hold up the call, and must be safe for concurrent use.
type Observer struct {
	// OnStart is called once for each call whose input was accepted. The context
	// that it returns, which must derive from ctx, is that of the call's requests
	// and of the other functions, so it can hold a span.
	OnStart func(ctx context.Context, operation string) context.Context
	// OnAttempt is called when a request has ended, before any wait.
	OnAttempt func(context.Context, Attempt)
	// OnWait is called when a write starts to wait for an earlier one to the
	// same card or webhook, which may still arrive. With the operation "mirror.lock",
	// a run waits to see whether the holder of its lock is alive.
	OnWait func(ctx context.Context, operation string, wait time.Duration)
	// OnOutcome is called when that call has ended.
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
	Operation          string
	IdempotencyKey     string
	Attempts           int
	Replayed, Recalled bool
	Duration           time.Duration
	// Err is nil if the call is done, and otherwise an [*Error].
	Err error
	// LedgerErr is set if the ledger could not record the outcome. Its entry then
	// stays unknown until the call is made again.
	LedgerErr error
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

type observers []Observer

// watch makes a call, tells of its start and outcome, and returns its result and error.
func (all observers) watch(ctx context.Context, r *call.Request, step call.Step) (res call.Result, err error) {
	for _, o := range all {
		if o.OnStart == nil {
			continue
		}
		if started := o.OnStart(ctx, r.Name); started != nil {
			ctx = started
		}
	}
	res = step(ctx, r)
	if res.Known != call.Done {
		err = newError(&res)
	}
	for _, o := range all {
		if o.OnOutcome != nil {
			response := responseOf(&res)
			o.OnOutcome(ctx, Outcome{
				Operation: r.Name, IdempotencyKey: response.IdempotencyKey, Attempts: res.Attempts,
				Replayed: response.Replayed, Recalled: response.Recalled,
				Duration: time.Since(r.Started), Err: err, LedgerErr: res.LedgerErr,
			})
		}
	}
	return res, err
}

func (all observers) attempted(ctx context.Context, r *call.Request, a send.Report) {
	for _, o := range all {
		if o.OnAttempt != nil {
			o.OnAttempt(ctx, Attempt{
				Operation: r.Name, IdempotencyKey: r.Key.Key, Number: a.Number, Probe: a.Probe,
				StatusCode: a.Status(), RequestID: a.RequestID(), Reason: string(a.Reason),
				Duration: a.Took + a.Streamed, WillRetry: a.WillRetry, Wait: a.Wait,
			})
		}
	}
}

func (all observers) waiting(ctx context.Context, operation string, wait time.Duration) {
	for _, o := range all {
		if o.OnWait != nil {
			o.OnWait(ctx, operation, wait)
		}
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
		OnWait: func(ctx context.Context, operation string, wait time.Duration) {
			logger.LogAttrs(ctx, slog.LevelInfo, "sursa waits for an earlier write that may still arrive",
				slog.String("operation", operation), slog.Duration("wait", wait))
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
				slog.Bool("replayed", o.Replayed), slog.Bool("recalled", o.Recalled), slog.Duration("duration", o.Duration),
			}
			if o.LedgerErr != nil {
				level, attrs = slog.LevelWarn, append(attrs, slog.String("ledger_error", o.LedgerErr.Error()))
			}
			if last.StatusCode != 0 {
				attrs = append(attrs, slog.Int("status", last.StatusCode), slog.String("request_id", last.RequestID))
			}
			logger.LogAttrs(ctx, level, "sursa call", attrs...)
		},
	}
}
