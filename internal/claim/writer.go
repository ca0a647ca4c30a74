package claim

import (
	"context"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
)

// A Place is where one record's row is kept.
type Place interface {
	// Load returns the row, or the zero row.
	Load(ctx context.Context) (Row, error)
	// Swap stores row if the stored one has the stamp old, and reports whether it did.
	Swap(ctx context.Context, old int64, row Row) (bool, error)
}

// A Lock is something more that a writer must hold to start a request.
type Lock interface {
	// IsFresh reports that it is held for certain. Confirm makes sure of that, or says why not.
	IsFresh() bool
	Confirm(ctx context.Context) error
}

// A Writer brings one record into line with an intent, by the rule of order.
type Writer struct {
	Place  Place
	Intent Intent
	// Send makes the write that is row.Claimed. The client's calls under its ctx obey the claim.
	Send           func(ctx context.Context, row Row) Outcome
	AttemptTimeout time.Duration
	OnWait         func(ctx context.Context, wait time.Duration)
	// Admit, if set, may refuse or complete the row as it is first found.
	Admit func(ctx context.Context, row Row) (Row, error)
	// Lock is optional.
	Lock Lock
	// DryRun stops before anything is stored or sent.
	DryRun bool
}

// A Result says what a writer found and did. If nothing is set, Sursa held the write already.
type Result struct {
	// Found is the row before the call, and Row the one after.
	Found, Row Row
	// Needed says that a write was needed, and Superseded that a newer one took its place.
	Needed, Superseded bool
	// Unrecorded is why the end of a write could not be stored. The claim then runs out by itself.
	Unrecorded error
}

// Write returns nil once Sursa holds the intent's write, or a newer one is wanted. It
// starts nothing once starting has ended, and lets what it has started go on until ctx does.
func (w *Writer) Write(starting, ctx context.Context) (res Result, err error) {
	var patience patience
	for asked := false; ; {
		if starting.Err() != nil {
			return res, call.NotSent(call.ContextError(starting))
		}
		stored, err := w.Place.Load(starting)
		if err != nil {
			return res, &LedgerError{err}
		}
		if starting.Err() != nil { // as when the load has shown that a lock is lost
			continue
		}
		if stored.Stamp != 0 && stored.Owner != w.Intent.Owner {
			asked = false // what another mirror wants is not something newer of ours
		}
		row := stored.onOurClock(time.Now()).at(time.Now())
		if !asked && w.Admit != nil {
			if row, err = w.Admit(starting, row); err != nil {
				return res, err
			}
		}
		if !asked {
			res.Found = row
		}

		now := time.Now()
		row, next := row.plan(w.Intent, asked, now)
		res.Row, res.Superseded = row, next == skip
		res.Needed = res.Needed || next == send || (next == wait && w.DryRun)
		if next == skip || w.DryRun {
			return res, nil
		}
		var h *held
		if next == send {
			h = w.claim(row, now)
			row = h.row
		}
		if row != stored {
			if swapped, err := w.save(ctx, &row); err != nil {
				return res, &LedgerError{err}
			} else if !swapped {
				continue
			}
		}
		asked = true

		switch next {
		case wait:
			err = patience.await(starting, row, w.OnWait)
		case send:
			h.row = row
			var ended bool
			if ended, err = h.send(ctx, &res); ended {
				return res, err
			}
		default:
			return res, nil
		}
		if err != nil {
			return res, err
		}
	}
}

// save stores row under a new stamp, if nobody has changed it since it had its present one.
func (w *Writer) save(ctx context.Context, row *Row) (bool, error) {
	// A write that was abandoned halfway could leave a claim that nobody holds.
	ctx, release := call.WithGrace(ctx, once.Grace)
	defer release()
	old := row.Stamp
	row.Stamp, row.ChangedAt = once.NewStamp(), time.Now()
	return w.Place.Swap(ctx, old, *row)
}
