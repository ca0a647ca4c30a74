package sursa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"
)

// ErrNotSent is the error of a record that [Batch] took and never gave to its call.
var ErrNotSent = errors.New("not sent")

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
// unless every record was done. The error matches [ErrOutcomeUnknown] if any
// record's did, and is [Retryable] if running the job again can finish it. Batch
// holds a few records for each worker, and the ids of unknown writes.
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
	workers := cmp.Or(limits.Workers, 32)
	b := &batch[Record, Result]{
		call: call, report: report,
		maxFailures: cmp.Or(limits.MaxFailuresInARow, 10),
		ready:       make(chan task[Record], workers),
		waitingRoom: make(chan struct{}, 4*workers),
		waiting:     map[string][]task[Record]{},
		unknown:     map[string]bool{},
	}
	callCtx := ctx
	if limits.Grace > 0 {
		var release func()
		callCtx, release = withGrace(ctx, limits.Grace)
		defer release()
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { b.work(ctx, callCtx) })
	}
	sourceErr := func() error {
		defer running.Wait() // also if the source panics
		defer close(b.ready)
		return b.feed(ctx, records, id)
	}()

	if sourceErr == nil && b.summary.Done == b.summary.Total() {
		return b.summary, nil
	}
	if errors.Is(sourceErr, b.stopped) {
		b.stopped = nil
	}
	retryable := !b.hopeless && (sourceErr == nil || mayPassLater(ctx, sourceErr))
	return b.summary, &batchError{b.summary, errors.Join(sourceErr, b.stopped), retryable}
}

func mayPassLater(ctx context.Context, err error) bool {
	return Retryable(err) || (ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Canceled)))
}

type batchError struct {
	summary   BatchSummary
	cause     error // nil if the job ran to its end
	retryable bool
}

func (e *batchError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("sursa: batch ended with %v", e.summary)
	}
	return fmt.Sprintf("sursa: batch stopped with %v: %v", e.summary, e.cause)
}

func (e *batchError) Unwrap() error   { return e.cause }
func (e *batchError) Retryable() bool { return e.retryable }
func (e *batchError) Is(target error) bool {
	return target == ErrOutcomeUnknown && e.summary.Unknown > 0
}

type task[Record any] struct {
	id     string
	record Record
}

type batch[Record, Result any] struct {
	call        func(context.Context, Record) (Result, error)
	report      func(Record, Result, error)
	maxFailures int
	ready       chan task[Record]
	waitingRoom chan struct{} // bounds the tasks in waiting

	mu sync.Mutex
	// waiting has an entry for each id that is ready or running: the tasks
	// that must follow it.
	waiting  map[string][]task[Record]
	unknown  map[string]bool
	failures int  // in a row
	hopeless bool // a record has failed that would fail again
	stopped  error
	summary  BatchSummary
}

func (b *batch[Record, Result]) feed(ctx context.Context, records iter.Seq2[Record, error], id func(Record) string) error {
	for record, err := range records {
		if err != nil {
			return fmt.Errorf("reading records: %w", err)
		}
		t := task[Record]{id(record), record}
		b.mu.Lock()
		queue, busy := b.waiting[t.id]
		if busy {
			queue = append(queue, t)
		}
		b.waiting[t.id] = queue
		stopped := b.stopCause(ctx) != nil
		b.mu.Unlock()

		if busy {
			b.waitingRoom <- struct{}{}
		} else {
			b.ready <- t
		}
		if stopped {
			return nil // t is reported as not sent, so the job cannot pass for complete
		}
	}
	return ctx.Err() // the source may have given up because of it
}

func (b *batch[Record, Result]) work(ctx, callCtx context.Context) {
	for t := range b.ready {
		for more := true; more; {
			var result Result
			err := b.refusal(ctx, t.id)
			if err == nil {
				result, err = b.call(callCtx, t.record)
			}
			if t, more = b.finish(ctx, t, result, err); more {
				<-b.waitingRoom
			}
		}
	}
}

// stopCause must be called with mu held.
func (b *batch[Record, Result]) stopCause(ctx context.Context) error {
	if b.stopped == nil && ctx.Err() != nil {
		b.stopped = contextError(ctx)
	}
	return b.stopped
}

// refusal says why a record must not be sent. It does not wrap another
// record's error, whose outcome is not this one's.
func (b *batch[Record, Result]) refusal(ctx context.Context, id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.unknown[id]:
		return fmt.Errorf("sursa: %w: an earlier write to this id has an unknown outcome", ErrNotSent)
	case b.stopCause(ctx) == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("sursa: %w: %w", ErrNotSent, ctx.Err())
	}
	return fmt.Errorf("sursa: %w: the job had stopped", ErrNotSent)
}

// finish reports t and returns the next task with its id, if there is one.
func (b *batch[Record, Result]) finish(ctx context.Context, t task[Record], result Result, err error) (task[Record], bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.summary.Done++
		b.failures = 0
	case errors.Is(err, ErrOutcomeUnknown):
		b.summary.Unknown++
		b.unknown[t.id] = true
	case errors.Is(err, ErrNotSent):
		b.summary.NotSent++
	default:
		b.summary.NotDone++
	}
	b.hopeless = b.hopeless || (err != nil && !mayPassLater(ctx, err))
	if err != nil && b.stopCause(ctx) == nil {
		b.stopped = b.reasonToStop(err)
	}
	if b.report != nil {
		b.report(t.record, result, err)
	}

	queue := b.waiting[t.id]
	if len(queue) == 0 {
		delete(b.waiting, t.id)
		return task[Record]{}, false
	}
	b.waiting[t.id] = queue[1:]
	return queue[0], true
}

func (b *batch[Record, Result]) reasonToStop(err error) error {
	e, sent := errors.AsType[*Error](err)
	switch {
	case !sent: // malformed input says nothing of Sursa's health
	case e.blame == blameCaller:
		return fmt.Errorf("the API key was refused: %w", err)
	case e.blame == blameRecord && e.Attempts > 0:
		b.failures = 0
	case e.blame == blameService:
		if b.failures++; b.failures >= b.maxFailures {
			return fmt.Errorf("%d calls failed in a row, the last with: %w", b.failures, err)
		}
	}
	return nil
}
