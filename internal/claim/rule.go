package claim

import (
	"cmp"
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// This file is the whole rule of order. Its functions are pure.

// A move is what a writer does next.
type move uint8

const (
	skip move = iota // something newer is wanted
	keep             // Sursa holds it already
	wait             // a different write may still arrive
	send
)

// plan gives the move for an intent on a row as it is [Row.at] now, and the row to store
// first. asked says that this call has stored its intent before. The first case that matches wins.
func (r Row) plan(in Intent, asked bool, now time.Time) (Row, move) {
	if (asked && r.Wanted != in.Write) || (!asked && r.outranks(in)) {
		return r, skip
	}
	if !asked {
		r = r.wanting(in).touchedBy(in)
	}
	write := r.nextWrite(in)
	switch {
	case !r.Pending():
		return r, keep
	case write != r.Claimed && now.Before(r.quietAt()):
		return r, wait
	case write.Kind == Removal && !r.MayExist():
		r.Claimed, r.Written = write, true
		return r.withoutFailure(), keep
	}
	return r, send
}

// outranks reports that the row has something newer than in. The first row that matches wins.
func (r Row) outranks(in Intent) bool {
	versioned := in.Version != 0 && !in.Refresh
	switch {
	case in.Version != 0 && in.Version > r.Version:
		return false
	case versioned && r.Version != 0 && in.Version < r.Version:
		return true
	case r.Wanted == in.Write: // so nothing would be undone
		return false
	case in.isLive(): // the later call wins a tie, but does not bring back what was removed
		return versioned && in.Version == r.Version && r.Wanted.Kind == Removal
	}
	return r.touchedSinceRunOf(in)
}

// touchedSinceRunOf reports a live change that in's listing may have been read before.
func (r Row) touchedSinceRunOf(in Intent) bool { return !in.isLive() && r.TouchedIn >= in.Run }

func (r Row) wanting(in Intent) Row {
	r.Owner, r.Wanted = in.Owner, in.Write
	r.HadEvents = r.HadEvents || in.HasEvents
	switch {
	case in.Version == 0:
	case r.touchedSinceRunOf(in):
		r.Version = max(r.Version, in.Version)
	default: // which is lower only for a refresh
		r.Version = in.Version
	}
	if in.Refresh && in.Kind == Content && r.Claimed == in.Write {
		r.Written = false
	}
	return r
}

func (r Row) touchedBy(in Intent) Row {
	if in.isLive() {
		r.TouchedIn = max(r.TouchedIn, r.RunUnderWay)
	}
	return r
}

func (r Row) nextWrite(in Intent) Write {
	if in.Kind == Removal && in.RemovesByID && r.Unsure && !r.Adopted {
		return Write{Kind: Placeholder}
	}
	return in.Write
}

// quietAt is when nothing that was sent can still arrive.
func (r Row) quietAt() time.Time { return call.Latest(r.ClaimedUntil, r.LateUntil) }

// clockTolerance is how far ahead another machine's clock is believed.
const clockTolerance = 5 * time.Second

// onOurClock bounds the times of a row that was written by a machine whose clock is ahead.
func (r Row) onOurClock(now time.Time) Row {
	if ahead := r.ChangedAt.Sub(now); ahead > clockTolerance {
		r.ChangedAt, r.ClaimedUntil, r.LateUntil = now, earlierBy(ahead, r.ClaimedUntil), earlierBy(ahead, r.LateUntil)
	}
	return r
}

// at ends a claim that has run out.
func (r Row) at(now time.Time) Row {
	if r.Writers > 0 && !now.Before(r.ClaimedUntil) {
		r = r.perhapsWritten(r.Claimed)
		r.Writers, r.ClaimID, r.ClaimedUntil = 0, 0, time.Time{}
	}
	return r
}

func earlierBy(d time.Duration, t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-d)
}

// claimedFor adds a writer. newID is used unless it joins others, who write the same.
func (r Row) claimedFor(write Write, newID int64, until time.Time) Row {
	if r.Writers == 0 {
		r.ClaimID = newID
	}
	r.Claimed, r.Written = write, false
	r.Writers++
	return r.renewed(until)
}

func (r Row) renewed(until time.Time) Row {
	r.ClaimedUntil = call.Latest(r.ClaimedUntil, until)
	return r
}

// released takes a writer off its claim, with the outcome of its write.
func (r Row) released(write Write, o Outcome) Row {
	r.Writers--
	if r.Writers == 0 {
		r.ClaimID, r.ClaimedUntil = 0, time.Time{}
	}
	r.LateUntil = call.Latest(r.LateUntil, o.LateUntil)
	switch {
	case o.Gone && r.ID == o.ID:
		r.Exists, r.ID, r.Unsure, r.Adopted = false, "", false, false
		r.Generation++
	case o.Gone: // another writer has found that already
	case o.Again:
		r.Exists, r.ID = true, o.ID
	case errors.Is(o.Err, call.ErrOutcomeUnknown):
		return r.perhapsWritten(write).withFailure(o.Err)
	case o.Err != nil:
		return r.withFailure(o.Err)
	case r.Claimed != write: // an overrun writer's may lie on top of it
		r.ID = cmp.Or(o.ID, r.ID)
		r.Unsure = true
	case write.Kind == Removal:
		r.Written, r.Exists, r.ID, r.Unsure, r.Adopted = true, false, "", false, false
	default:
		r.Written, r.Exists, r.ID, r.Unsure = true, true, cmp.Or(o.ID, r.ID), o.Unsure
	}
	return r.withoutFailure()
}

// overrun is the row after a writer has found its claim taken. What it sent may
// lie on top of a newer write, or may yet, so the record must be written again.
func (r Row) overrun(in Intent, write Write, o Outcome) Row {
	if r.Stamp == 0 { // the record has been removed, and forgotten
		r.Owner, r.Wanted = in.Owner, Write{Kind: Removal}
	}
	if r.Claimed != write {
		r.Claimed = Write{Kind: Mixed}
	}
	r.Written = false
	r.LateUntil = call.Latest(r.LateUntil, o.LateUntil)
	if o.Err == nil || errors.Is(o.Err, call.ErrOutcomeUnknown) {
		return r.perhapsWritten(write)
	}
	return r
}

// perhapsWritten notes a write whose outcome we will never have.
func (r Row) perhapsWritten(write Write) Row {
	if write.Kind != Removal && !r.Written {
		r.Unsure = true
	}
	return r
}

func (r Row) withFailure(err error) Row {
	if reason, status, tried := call.Describe(err); tried {
		r.FailureReason, r.FailureStatus = string(reason), status
	}
	return r
}

func (r Row) withoutFailure() Row {
	r.FailureReason, r.FailureStatus = "", 0
	return r
}
