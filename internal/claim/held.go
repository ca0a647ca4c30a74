package claim

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
)

var (
	errTaken      = errors.New("another writer has taken the record's claim")
	errSuperseded = errors.New("a newer write is wanted")
	errLapsed     = errors.New("the record's claim ran out before the request could leave")
)

// A request is given up on after one AttemptTimeout, and may arrive for one more.
// So a claim of three covers the requests that start during the first.
func claimLength(attemptTimeout time.Duration) time.Duration { return 3 * capped(attemptTimeout) }

// capped keeps sums of an "endless" timeout in range.
func capped(d time.Duration) time.Duration { return min(d, 365*24*time.Hour) }

// A held is a claim in its writer's hands. It is the [call.Claim] of the writer's requests.
type held struct {
	*Writer
	id    int64
	write Write

	changing call.Turns // a lock on row, which is held across calls to the ledger
	row      Row

	mu               sync.Mutex
	until, lateUntil time.Time
}

func (w *Writer) claim(row Row, now time.Time) *held {
	write, until := row.nextWrite(w.Intent), now.Add(claimLength(w.AttemptTimeout))
	row = row.claimedFor(write, once.NewStamp(), until)
	return &held{Writer: w, id: row.ClaimID, write: write, changing: call.NewTurns(1), row: row, until: until}
}

// send makes the write and gives the claim back. ended is false if the record needs another.
func (h *held) send(ctx context.Context, res *Result) (ended bool, err error) {
	outcome := h.Send(call.WithClaim(ctx, h), h.row)
	h.mu.Lock()
	outcome.LateUntil = call.Latest(outcome.LateUntil, h.lateUntil)
	h.mu.Unlock()

	ctx, release := call.WithGrace(ctx, once.Grace)
	defer release()
	row, unrecorded := h.change(ctx, func(row Row) (Row, error) {
		if row.ClaimID != h.id {
			return row.overrun(h.Intent, h.write, outcome), nil
		}
		return row.released(h.write, outcome), nil
	})
	res.Row, res.Unrecorded = row, unrecorded
	failed := outcome.Err != nil
	// A success that is not the intent's own write is only a step towards it.
	done := !failed && !outcome.Again && h.write == h.Intent.Write
	switch {
	case unrecorded != nil && (done || failed):
		return true, outcome.Err
	case unrecorded != nil: // so the next step cannot be taken
		return true, &LedgerError{unrecorded}
	case row.Wanted != h.Intent.Write: // a later call has taken the record over
		res.Superseded = !done
		return true, nil
	case !row.Pending(): // by this writer, or by another of the same write
		return true, nil
	case failed:
		return true, outcome.Err
	}
	return false, nil // a step has been taken, or an overrun writer may have spoilt this one
}

// change stores a step on the row, whoever else has changed it meanwhile.
func (h *held) change(ctx context.Context, step func(Row) (Row, error)) (Row, error) {
	if err := h.changing.Take(ctx); err != nil {
		return Row{}, err
	}
	defer h.changing.End()
	for {
		next, err := step(h.row)
		if err != nil {
			return h.row, err
		}
		if swapped, err := h.save(ctx, &next); err != nil {
			return next, err
		} else if swapped {
			h.row = next
			return next, nil
		}
		now, err := h.Place.Load(ctx)
		if err != nil {
			return next, err
		}
		h.row = now.onOurClock(time.Now())
	}
}

// Cover implements [call.Claim].
func (h *held) Cover(ctx context.Context, attemptTimeout time.Duration) error {
	if h.Lock != nil {
		if err := h.Lock.Confirm(ctx); err != nil {
			return err
		}
	}
	timeToConnect := capped(attemptTimeout) / 2
	if h.lasts(timeToConnect + 2*capped(attemptTimeout)) {
		return nil
	}
	until := time.Now().Add(claimLength(attemptTimeout))
	_, err := h.change(ctx, func(row Row) (Row, error) {
		switch {
		case row.ClaimID != h.id:
			return row, errTaken
		case row.Wanted != h.Intent.Write:
			return row, errSuperseded
		}
		return row.renewed(until), nil
	})
	if err != nil {
		return fmt.Errorf("renewing the claim: %w", err)
	}
	h.mu.Lock()
	h.until = call.Latest(h.until, until)
	h.mu.Unlock()
	return h.Check(attemptTimeout)
}

// Check implements [call.Claim].
func (h *held) Check(attemptTimeout time.Duration) error {
	if !h.lasts(2*capped(attemptTimeout)) || (h.Lock != nil && !h.Lock.IsFresh()) {
		return errLapsed
	}
	return nil
}

func (h *held) lasts(d time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return call.SurelyLeft(h.until) >= d
}

// MayArriveUntil implements [call.Claim].
func (h *held) MayArriveUntil(t time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lateUntil = call.Latest(h.lateUntil, t)
}
