package sursasync

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/batch"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
)

const grace = 10 * time.Second

// A run is one pass of a mirror: first the source's records, then the missing ones.
type run struct {
	Mirror
	ctx     context.Context
	cancel  context.CancelCauseFunc
	started time.Time
	policy  call.Policy
	account *once.Account
	census  census
	joined  atomic.Bool           // a write has succeeded, and the ledger knows our API key
	broken  atomic.Pointer[error] // what ended the run from our own side

	summary      Summary
	causes       []error
	firstFailure error
	duplicate    error
	hopeless     bool // running again would not finish it
}

// A task is a record that needs a write.
type task struct {
	Record
	content  string // its hash, or noContent to delete it
	inLedger bool
	refusal  error
}

// abort stops the run, since with no ledger no write is safe.
func (r *run) abort(err error) {
	if r.ctx.Err() == nil || !errors.Is(err, r.ctx.Err()) {
		r.broken.CompareAndSwap(nil, &err)
	}
	r.cancel(err)
}

func (r *run) mirror(records iter.Seq2[Record, error]) {
	r.started = time.Now() // any earlier run was over by now
	err := explainRefusal(r.account.Check(r.ctx))
	if err == nil {
		r.census, err = takeCensus(r.ctx, r.Ledger, r.Name)
	}
	if err != nil {
		r.abort(err)
		return
	}
	whole := false
	r.batch(r.changed(records, &whole))
	if whole && len(r.causes) == 0 && r.ctx.Err() == nil && r.census.missing > 0 {
		r.removeMissing()
	}
	if r.joined.Load() && r.ctx.Err() == nil {
		_, err := r.Ledger.records.deleteWhere(r.ctx, "", "state = ? AND mirror = ?", string(gone), text(r.Name))
		if err != nil {
			r.abort(err)
		}
	}
}

func explainRefusal(err error) error {
	if errors.Is(err, sursa.ErrCredentialChanged) {
		return fmt.Errorf("%w; %s", err, call.AdviceOnAdopting)
	}
	return err
}

// changed yields the records that need a write, and sets whole if the source has ended well.
func (r *run) changed(records iter.Seq2[Record, error], whole *bool) iter.Seq2[task, error] {
	return func(yield func(task, error) bool) {
		var hasher hasher
		identified := true
		for record, err := range records {
			if err != nil {
				yield(task{}, err)
				return
			} else if r.ctx.Err() != nil {
				return
			}
			t := task{Record: record}
			t.content, t.refusal = hasher.hash(record.Params)
			if record.ExternalID == "" || !utf8.ValidString(record.ExternalID) || len(text(record.ExternalID).stored()) > maxKeyBytes {
				// It could be any of the records that seem to be missing.
				identified, t.refusal = false, fmt.Errorf("sursasync: a record's ExternalID is empty, not UTF-8 or over %d bytes, so this run deletes nothing", maxKeyBytes)
			} else if !r.needsWrite(&t) {
				continue
			}
			if !yield(t, nil) {
				return
			}
		}
		*whole = identified
	}
}

func (r *run) needsWrite(t *task) bool {
	before, same := r.census.see(t.ExternalID, t.content)
	switch t.inLedger = before != neverSeen; {
	case before == seenInThisRun && same:
		return false
	case before == seenInThisRun:
		t.refusal = fmt.Errorf("sursasync: %w: %q came again with other content, which was not sent", ErrDuplicateID, t.ExternalID)
	case same && !r.Refresh:
		r.summary.Unchanged++
		return false
	}
	return true
}

func (r *run) removeMissing() {
	var refusal error
	if r.Delete {
		refusal = r.census.checkDeletes(r.MaxDeletes)
	}
	missing := func(yield func(task, error) bool) {
		for row, err := range rowsOf(r.ctx, r.Ledger, r.Name) {
			switch {
			case err != nil:
				r.abort(err)
			case r.census.saw(row.key):
			case !r.Delete || refusal != nil:
				r.report(task{}, Change{ExternalID: row.key, Action: Withhold, CardID: row.value.cardID}, nil)
			case !yield(task{Record: Record{ExternalID: row.key}, content: noContent}, nil):
				return
			}
		}
	}
	if r.batch(missing); refusal != nil {
		r.causes, r.hopeless = append(r.causes, refusal), true
	}
}

func (r *run) batch(tasks iter.Seq2[task, error]) {
	job := batch.Job[task, Change]{ID: func(t task) string { return t.ExternalID }, Call: r.apply, Report: r.report, Workers: r.Workers, Grace: grace}
	ending := job.Run(r.ctx, tasks)
	if ending.Stopped != nil {
		r.causes = append(r.causes, ending.Stopped)
	}
	r.hopeless = r.hopeless || (!ending.IsComplete() && !ending.Retryable)
}

func (r *run) report(t task, change Change, err error) {
	if change.Err = err; change.Action == "" { // it never got as far as its row
		change.ExternalID, change.Action = t.ExternalID, actionFor(t, t.inLedger)
	}
	s := &r.summary
	switch {
	case errors.Is(err, sursa.ErrOutcomeUnknown):
		s.Unknown++
	case errors.Is(err, sursa.ErrNotSent):
		s.NotSent++
	case err != nil:
		s.NotDone++
	case change.Action == Create:
		s.Created++
	case change.Action == Update:
		s.Updated++
	case change.Action == Delete:
		s.Deleted++
	default:
		s.Withheld++
	}
	if errors.Is(err, ErrDuplicateID) && r.duplicate == nil {
		r.duplicate = err
	} else if err != nil && r.firstFailure == nil && !errors.Is(err, ErrDuplicateID) {
		r.firstFailure = fmt.Errorf("the first record to fail was %.100q: %w", t.ExternalID, err)
	}
	if r.Report != nil {
		r.Report(change)
	}
}

func (r *run) result() error {
	causes := r.causes
	if broken := r.broken.Load(); broken != nil {
		causes = []error{*broken} // and not the cancellation that it caused
		r.hopeless = r.hopeless || errors.Is(*broken, sursa.ErrCredentialChanged)
	} else if len(causes) == 0 && r.ctx.Err() != nil {
		causes = []error{context.Cause(r.ctx)}
	} else if len(causes) == 0 && r.firstFailure != nil {
		causes = []error{r.firstFailure}
	}
	if r.duplicate != nil {
		causes = append(causes, r.duplicate)
	}
	if len(causes) == 0 {
		return nil
	}
	return &runError{r.Name, r.summary, causes, !r.hopeless}
}
