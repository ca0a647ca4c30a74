// Package batch owns running a call over many records: several at a time, those
// with one id in order, and stopping when going on is of no use.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// DefaultWorkers is how many calls a job makes at once.
const DefaultWorkers = 32

// A Job is the arguments of sursa.Batch. A zero limit is the default.
type Job[Record, Result any] struct {
	ID     func(Record) string
	Call   func(context.Context, Record) (Result, error)
	Report func(Record, Result, error)
	// Excused, if set, picks the failures that do not count towards stopping the job.
	Excused func(Result) bool
	// OnStop, if set, hears that the job has stopped, so that calls that have not sent yet can give up.
	OnStop func()

	Workers           int
	MaxFailuresInARow int
	Grace             time.Duration
}

// Run takes records until they end or the job stops, and returns when its calls have.
func (job Job[Record, Result]) Run(ctx context.Context, records iter.Seq2[Record, error]) Ending {
	workers := cmp.Or(job.Workers, DefaultWorkers)
	r := &run[Record, Result]{
		Job:         job,
		ready:       make(chan task[Record], workers),
		waitingRoom: make(chan struct{}, 4*workers),
		waiting:     map[string][]task[Record]{},
		unknown:     map[string]bool{},
		tally:       tally{maxFailuresInARow: cmp.Or(job.MaxFailuresInARow, 10)},
	}
	callCtx := ctx
	if job.Grace > 0 {
		var release func()
		callCtx, release = call.WithGrace(ctx, job.Grace)
		defer release()
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { r.work(ctx, callCtx) })
	}
	sourceErr := func() error {
		defer running.Wait() // also if the source panics
		defer close(r.ready)
		return r.feed(ctx, records)
	}()
	return r.tally.ending(ctx, sourceErr)
}

type task[Record any] struct {
	id     string
	record Record
}

type run[Record, Result any] struct {
	Job[Record, Result]
	ready       chan task[Record]
	waitingRoom chan struct{} // bounds the tasks in waiting

	mu sync.Mutex
	// waiting has an entry for each id that is ready or running: the tasks
	// that must follow it.
	waiting map[string][]task[Record]
	unknown map[string]bool
	tally   tally
}

func (r *run[Record, Result]) feed(ctx context.Context, records iter.Seq2[Record, error]) error {
	for record, err := range records {
		if err != nil {
			return fmt.Errorf("reading records: %w", err)
		}
		t := task[Record]{r.ID(record), record}
		r.mu.Lock()
		queue, busy := r.waiting[t.id]
		if busy {
			queue = append(queue, t)
		}
		r.waiting[t.id] = queue
		stopped := r.tally.hasStopped(ctx)
		r.mu.Unlock()

		if busy {
			r.waitingRoom <- struct{}{}
		} else {
			r.ready <- t
		}
		if stopped {
			return nil // t is reported as not sent, so the job cannot pass for complete
		}
	}
	if ctx.Err() != nil { // the source may have given up because of it
		return call.ContextError(ctx)
	}
	return nil
}

func (r *run[Record, Result]) work(ctx, callCtx context.Context) {
	for t := range r.ready {
		for {
			var result Result
			err := r.refusal(ctx, t.id)
			if err == nil {
				result, err = r.Call(callCtx, t.record)
			}
			next, more := r.finish(ctx, t, result, err)
			if !more {
				break
			}
			t = next
			<-r.waitingRoom
		}
	}
}

// refusal says why a record must not be sent. It does not wrap another
// record's error, whose outcome is not this one's.
func (r *run[Record, Result]) refusal(ctx context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.unknown[id]:
		return fmt.Errorf("sursa: %w: an earlier write to this id has an unknown outcome", call.ErrNotSent)
	case !r.tally.hasStopped(ctx):
		return nil
	case ctx.Err() != nil:
		return call.NotSent(call.ContextError(ctx))
	}
	return fmt.Errorf("sursa: %w: the job had stopped", call.ErrNotSent)
}

// finish reports t and returns the next task with its id, if there is one.
func (r *run[Record, Result]) finish(ctx context.Context, t task[Record], result Result, err error) (next task[Record], more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.add(ctx, t.id, err, r.Excused != nil && r.Excused(result))
	if r.tally.stopped != nil && r.OnStop != nil {
		r.OnStop()
	}
	if errors.Is(err, call.ErrOutcomeUnknown) {
		r.unknown[t.id] = true
	}
	if r.Report != nil {
		r.Report(t.record, result, err)
	}

	queue := r.waiting[t.id]
	if len(queue) == 0 {
		delete(r.waiting, t.id)
		return next, false
	}
	r.waiting[t.id] = queue[1:]
	return queue[0], true
}
