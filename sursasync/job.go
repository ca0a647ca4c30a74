package sursasync

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/batch"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

const (
	grace = 10 * time.Second
	// recordsPerWorker are under way for each request. The rest are at the ledger, which may be further away than Sursa.
	recordsPerWorker = 8
)

var errStopped = errors.New("the job had stopped")

// A job is one Run or Apply: many records, and one account of how they ended.
type job struct {
	*session
	ctx    context.Context
	cancel context.CancelCauseFunc
	stored store.Mirror          // as it was when the job began
	broken atomic.Pointer[error] // what ended the job from our own side
	// onWritten, if set, hears of each task. Calls to it never overlap.
	onWritten func(task, Change)

	summary      Summary
	stops        []error // why it did not do all that it should
	firstFailure error
	duplicate    error
	retryAfter   time.Duration
	hopeless     bool // running again would not finish it
}

func (m Mirror) runJob(ctx context.Context, records iter.Seq2[Record, error], work func(*job, iter.Seq2[Record, error])) (Summary, error) {
	s, err := m.newSession()
	if err != nil {
		return Summary{}, err
	}
	if records == nil {
		return Summary{}, errors.New("sursasync: records is nil")
	}
	s.slots = call.NewTurns(cmp.Or(m.Workers, batch.DefaultWorkers))
	j := &job{session: s}
	j.ctx, j.cancel = context.WithCancelCause(ctx)
	defer j.cancel(nil)
	if err := j.begin(); err != nil {
		j.abort(withAdvice(err))
	} else {
		work(j, records)
	}
	return j.summary, j.result()
}

// begin checks that the mirror fits its ledger, before any record is read.
func (j *job) begin() (err error) {
	if err := j.checkAPIKey(j.ctx); err != nil {
		return err
	}
	j.stored, err = j.store.LoadMirror(j.ctx, j.id)
	if err != nil {
		return err
	}
	return j.checkSettings(j.stored)
}

func (j *job) apply(records iter.Seq2[Record, error]) {
	j.writeAll(func(yield func(task, error) bool) {
		var h hasher
		for record, err := range records {
			if !yield(j.taskFor(record, &h), err) {
				return
			}
		}
	})
}

// abort stops the job, since with no ledger or lock no write is safe.
func (j *job) abort(err error) {
	if j.ctx.Err() == nil || !errors.Is(err, j.ctx.Err()) {
		j.broken.CompareAndSwap(nil, &err)
	}
	j.cancel(errStopped)
}

func (j *job) writeAll(tasks iter.Seq2[task, error]) batch.Ending {
	starting, stop := context.WithCancelCause(j.ctx)
	defer stop(nil)
	ending := batch.Job[task, written]{
		ID: func(t task) string { return t.ExternalID },
		Call: func(ctx context.Context, t task) (written, error) {
			w := j.write(starting, ctx, t)
			if w.broken != nil {
				j.abort(withAdvice(w.broken))
			}
			return w, w.Err
		},
		Report: func(t task, w written, err error) {
			if w.Action == "" { // the job stopped before it came to this one
				w.Change = Change{ExternalID: t.ExternalID, Action: t.action(t.known), Err: err}
			}
			if j.onWritten != nil {
				j.onWritten(t, w.Change)
			}
			// A run's removal that needed no request is no record of the source, so it is not counted.
			if isMissing := t.listed && t.write.Kind == claim.Removal; !isMissing || w.Action != Keep || w.Err != nil {
				j.report(w.Change)
			}
		},
		Excused: func(w written) bool { return w.failedBefore },
		OnStop:  func() { stop(errStopped) },
		Workers: recordsPerWorker * cap(j.slots),
		Grace:   grace,
	}.Run(j.ctx, tasks)

	if ending.Stopped != nil {
		j.stops = append(j.stops, ending.Stopped)
	}
	j.firstFailure = cmp.Or(j.firstFailure, ending.FirstFailure)
	j.retryAfter = max(j.retryAfter, ending.RetryAfter)
	j.hopeless = j.hopeless || (!ending.IsComplete() && !ending.Retryable)
	return ending
}

func (j *job) report(change Change) {
	j.summary.add(change)
	if errors.Is(change.Err, ErrDuplicateID) {
		j.duplicate = cmp.Or(j.duplicate, change.Err)
	}
	if j.Report != nil && change.Action != Keep {
		j.Report(change)
	}
}

func (j *job) result() error {
	causes := slices.Clone(j.stops)
	retryable := !j.hopeless
	if broken := j.broken.Load(); broken != nil {
		causes = []error{*broken} // and not the cancellation that it caused
		retryable = retryable && sursa.Retryable(*broken)
	} else if len(causes) == 0 && j.ctx.Err() != nil {
		causes = []error{call.ContextError(j.ctx)}
	}
	if j.firstFailure != nil && len(causes) == 0 {
		causes = append(causes, j.firstFailure)
	}
	if j.duplicate != nil && !errors.Is(errors.Join(causes...), ErrDuplicateID) {
		causes = append(causes, j.duplicate)
	}
	if len(causes) == 0 {
		return nil
	}
	return &jobError{name: j.Name, causes: causes, unknown: j.summary.Unknown > 0, retryable: retryable, retryAfter: j.retryAfter}
}
