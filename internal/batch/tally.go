package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// A Summary is sursa.BatchSummary.
type Summary struct {
	Done, NotDone, Unknown, NotSent int
}

// An Ending is how a job went.
type Ending struct {
	Summary
	// Stopped is why the job did not run to its end.
	Stopped error
	// FirstFailure names the first record that failed, unless only the stop made it fail.
	FirstFailure error
	// RetryAfter is the longest wait that a record asked for.
	RetryAfter time.Duration
	// Retryable says that running the job again can finish it.
	Retryable bool
}

// IsComplete reports that every record was taken and done.
func (e Ending) IsComplete() bool { return e.Stopped == nil && e.Summary == Summary{Done: e.Done} }

// A tally counts how records end, and decides when the job stops.
type tally struct {
	maxFailuresInARow int

	summary        Summary
	failuresInARow int
	hopeless       bool // a record has failed that would fail again
	stopped        error
	firstFailure   error
	retryAfter     time.Duration
}

func (t *tally) hasStopped(ctx context.Context) bool {
	if t.stopped == nil && ctx.Err() != nil {
		t.stopped = call.ContextError(ctx)
	}
	return t.stopped != nil
}

func (t *tally) add(ctx context.Context, id string, err error, excused bool) {
	switch {
	case err == nil:
		t.summary.Done++
		t.failuresInARow = 0
		return
	case errors.Is(err, call.ErrOutcomeUnknown):
		t.summary.Unknown++
	case errors.Is(err, call.ErrNotSent):
		t.summary.NotSent++
	default:
		t.summary.NotDone++
	}
	if !mayPassLater(ctx, err) {
		t.hopeless = true
	}
	t.retryAfter = max(t.retryAfter, call.RetryAfter(err))
	if t.hasStopped(ctx) {
		return
	}
	t.judge(err, excused)
	if t.firstFailure == nil && t.stopped == nil {
		t.firstFailure = fmt.Errorf("the first record to fail was %.100q: %w", id, err)
	}
}

// judge stops the job if err shows that other records would fail too.
func (t *tally) judge(err error, excused bool) {
	switch call.BlameOf(err) {
	case call.BlameNobody:
	case call.BlameRecord:
		t.failuresInARow = 0
	case call.BlameService:
		if excused {
			return
		}
		t.failuresInARow++
		if t.failuresInARow >= t.maxFailuresInARow {
			t.stopped = fmt.Errorf("%d calls failed in a row, the last with: %w", t.failuresInARow, err)
		}
	case call.BlameCaller:
		t.stopped = fmt.Errorf("the API key was refused: %w", err)
	}
}

func (t *tally) ending(ctx context.Context, sourceErr error) Ending {
	e := Ending{Summary: t.summary, Stopped: sourceErr, FirstFailure: t.firstFailure, RetryAfter: t.retryAfter}
	if e.IsComplete() {
		return e
	}
	bothAreTheContext := ctx.Err() != nil && errors.Is(sourceErr, ctx.Err()) && errors.Is(t.stopped, ctx.Err())
	if bothAreTheContext {
		e.Stopped = t.stopped // which has the context's cause
	} else {
		e.Stopped = errors.Join(sourceErr, t.stopped)
	}
	e.Retryable = !t.hopeless && (sourceErr == nil || mayPassLater(ctx, sourceErr))
	return e
}

func mayPassLater(ctx context.Context, err error) bool {
	endedWithContext := ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Canceled))
	return endedWithContext || call.Retryable(err)
}
