package sursa

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sursa-go/sursa/internal/batch"
)

// BatchLimits bounds a [Batch]. A zero field is the default.
type BatchLimits struct {
	// Workers is how many calls run at once: 32 by default.
	Workers int
	// MaxFailuresInARow stops the job when that many calls in a row have failed
	// with an [*Error] that is not about their own record: 10 by default.
	MaxFailuresInARow int
	// Grace is how long the calls in flight may go on after the context has ended,
	// so that stopping a job leaves no outcome unknown: none by default.
	Grace time.Duration
}

// BatchSummary counts the records that a [Batch] took, by how they ended.
type BatchSummary struct {
	Done, NotDone, Unknown, NotSent int
}

// Total is the number of records taken.
func (s BatchSummary) Total() int { return s.Done + s.NotDone + s.Unknown + s.NotSent }

func (s BatchSummary) String() string {
	return fmt.Sprintf("%d done, %d not done, %d unknown, %d not sent", s.Done, s.NotDone, s.Unknown, s.NotSent)
}

// Batch makes a call for each record, several at a time, and returns an error
// unless every record was done. The error names and wraps the first failure. It
// matches [ErrOutcomeUnknown] if any record's did, and is [Retryable] if running the
// job again can finish it. Batch holds a few records for each worker, and the ids of unknown writes.
//
// Each record taken goes to report exactly once, with the call's result and
// error or with [ErrNotSent]. Calls to report never overlap; it may be nil.
//
// Records with one id run in source order, and none is sent after an unknown
// write to that id, which might still land on top of it.
//
// A rejected record does not stop the job. A 401, a run of other failures, an
// error from records or the end of ctx does. Batch returns when its calls have,
// so a source that can block should watch ctx too.
func Batch[Record, Result any](
	ctx context.Context,
	records iter.Seq2[Record, error],
	id func(Record) string,
	call func(context.Context, Record) (Result, error),
	report func(Record, Result, error),
	limits BatchLimits,
) (BatchSummary, error) {
	if records == nil || id == nil || call == nil {
		return BatchSummary{}, errors.New("sursa: batch: records, id and call must not be nil")
	}
	if limits.Workers < 0 || limits.MaxFailuresInARow < 0 || limits.Grace < 0 {
		return BatchSummary{}, errors.New("sursa: batch: a limit is negative; leave it zero for the default")
	}
	job := batch.Job[Record, Result]{
		ID: id, Call: call, Report: report,
		Workers: limits.Workers, MaxFailuresInARow: limits.MaxFailuresInARow, Grace: limits.Grace,
	}
	ending := job.Run(ctx, records)
	if ending.IsComplete() {
		return BatchSummary(ending.Summary), nil
	}
	return BatchSummary(ending.Summary), &batchError{ending}
}

type batchError struct{ ending batch.Ending }

func (e *batchError) Error() string {
	text := fmt.Sprintf("sursa: batch ended with %v", BatchSummary(e.ending.Summary))
	if e.ending.Stopped != nil {
		text = fmt.Sprintf("sursa: batch stopped with %v: %v", BatchSummary(e.ending.Summary), e.ending.Stopped)
	}
	if e.ending.FirstFailure != nil {
		text += "; " + e.ending.FirstFailure.Error()
	}
	return text
}

func (e *batchError) Unwrap() error             { return errors.Join(e.ending.Stopped, e.ending.FirstFailure) }
func (e *batchError) RetryAfter() time.Duration { return e.ending.RetryAfter }
func (e *batchError) Retryable() bool           { return e.ending.Retryable }
func (e *batchError) Is(target error) bool {
	return target == ErrOutcomeUnknown && e.ending.Unknown > 0
}
