package sursasync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/once"
)

// mirrored is the ledger's row for one external id.
type mirrored struct {
	version int64
	mirror  string
	state   recordState
	content string // of the latest write
	cardID  string
	// cardIDUnsure says that an upsert may have made the card anew, under another id.
	cardIDUnsure bool
	// lateUntil is when the latest write can no longer arrive.
	lateUntil time.Time
	// A stray write is one that a killed run had in flight.
	strayContent string
	strayUntil   time.Time
}

type recordState string

const (
	sending  recordState = "sending"
	changing recordState = "changing" // the card may differ from content
	matching recordState = "matching"
	gone     recordState = "gone" // as good as no row
)

// The contents that are no hash.
const (
	noContent          = "deleted"
	placeholderContent = "placeholder"
	severalContents    = "several"
)

// placeholder is written to a card that is about to be deleted, to learn its id.
var placeholder = sursa.TextCardParams{Title: "Deleted"}

// apply brings one card into line with its record.
func (r *run) apply(ctx context.Context, t task) (Change, error) {
	if t.refusal != nil {
		return Change{}, t.refusal
	}
	row, err := r.Ledger.records.load(ctx, t.ExternalID)
	if err != nil {
		return Change{}, r.ledgerFailed(err)
	}
	if row.state == "" || row.state == gone {
		row = mirrored{version: row.version, mirror: r.Name, state: gone}
	}
	change := Change{ExternalID: t.ExternalID, Action: actionFor(t, row.cardID != ""), CardID: row.cardID}
	switch {
	case row.mirror != r.Name:
		return Change{}, fmt.Errorf("sursasync: %w: %q belongs to the mirror %q, and was not sent", ErrDuplicateID, t.ExternalID, row.mirror)
	case r.DryRun:
		return change, nil
	case change.Action != Delete:
		err = r.write(ctx, t, &row)
		change.CardID = row.cardID
		return change, err
	}

	if row.cardID == "" || row.cardIDUnsure {
		if err := r.write(ctx, task{Record: Record{t.ExternalID, placeholder}, content: placeholderContent}, &row); err != nil {
			return change, err
		}
		change.CardID = row.cardID
	}
	return change, r.write(ctx, t, &row)
}

func actionFor(t task, cardExists bool) Action {
	if t.content == noContent {
		return Delete
	} else if cardExists {
		return Update
	}
	return Create
}

// write marks row, makes one upsert or delete, and records how that ended.
func (r *run) write(ctx context.Context, t task, row *mirrored) error {
	if err := r.awaitTurn(t, row); err != nil {
		return err
	}
	before, now := *row, time.Now()
	overtakable := now.Before(row.strayUntil) && row.strayContent != t.content
	row.state, row.content, row.cardIDUnsure = sending, t.content, t.content != noContent || overtakable
	row.lateUntil = now.Add(r.policy.MaxElapsed).Add(r.policy.AttemptTimeout) // should this run be killed
	if stored, err := r.save(ctx, t.ExternalID, row); err != nil {
		return r.ledgerFailed(err)
	} else if !stored {
		return fmt.Errorf("sursasync: %w: another mirror has just taken %q, so it was not sent", ErrDuplicateID, t.ExternalID)
	}

	cardID, lateUntil, err := r.send(ctx, t, row.cardID)
	row.state, row.lateUntil = changing, latest(lateUntil, before.lateUntil)
	switch {
	case errors.Is(err, sursa.ErrOutcomeUnknown):
	case err != nil && before.state == gone: // any card with this external id is still somebody else's
		row.state = gone
	case err != nil:
		row.cardIDUnsure = before.cardIDUnsure
	case t.content == noContent && overtakable: // a later run must look again
		row.cardID = ""
	case t.content == noContent:
		row.state = gone
	default:
		if row.cardID, row.cardIDUnsure = cmp.Or(cardID, row.cardID), cardID == ""; !overtakable {
			row.state = matching
		}
	}
	r.record(ctx, t.ExternalID, row, err == nil)
	return err
}

// awaitTurn waits for a different write that an earlier run left on its way, as
// a client does for its own. Of a killed run's we do not know that there is one,
// so a restart goes ahead, and leaves the record marked for the next run.
func (r *run) awaitTurn(t task, row *mirrored) error {
	if row.state == sending {
		if time.Now().Before(row.strayUntil) && row.strayContent != row.content {
			row.strayContent = severalContents
		} else {
			row.strayContent = row.content
		}
		if row.strayUntil = r.started.Add(r.policy.AttemptTimeout); row.lateUntil.Before(row.strayUntil) {
			row.strayUntil = row.lateUntil
		}
		row.lateUntil = time.Time{}
	}
	if wait := time.Until(row.lateUntil); wait > 0 && row.content != t.content {
		select {
		case <-time.After(wait):
		case <-r.ctx.Done():
			return fmt.Errorf("sursasync: %w: the run ended while an earlier write to this card could still arrive", sursa.ErrNotSent)
		}
	}
	return nil
}

func (r *run) send(ctx context.Context, t task, knownID string) (cardID string, lateUntil time.Time, err error) {
	if t.content != noContent {
		var card *sursa.Card
		if card, err = r.Client.Cards.Upsert(ctx, t.ExternalID, t.Params); err == nil {
			return card.ID, card.Response.LateUntil, nil
		}
	} else if err = r.Client.Cards.Delete(ctx, knownID); errors.Is(err, sursa.ErrNotFound) {
		return "", time.Time{}, nil
	}
	if failure, ok := errors.AsType[*sursa.Error](err); ok {
		lateUntil = failure.LateUntil
	}
	return "", lateUntil, err
}

// record stores the end of a write. If it cannot, the row stays marked.
func (r *run) record(ctx context.Context, id string, row *mirrored, succeeded bool) {
	ctx = context.WithoutCancel(ctx) // the store has a timeout of its own
	var err error
	if succeeded { // or a trial in a sandbox would pass for the real thing
		if err = explainRefusal(r.account.Join(ctx)); err == nil {
			r.joined.Store(true)
		}
	}
	if err == nil {
		var stored bool
		if stored, err = r.save(ctx, id, row); err == nil && !stored {
			err = ErrBusy // our lock must have been lost
		}
	}
	if err != nil {
		r.abort(err)
	}
}

func (r *run) save(ctx context.Context, id string, row *mirrored) (bool, error) {
	old := row.version
	row.version = once.NewVersion()
	return r.Ledger.records.swap(ctx, id, old, *row)
}

func (r *run) ledgerFailed(err error) error {
	r.abort(err)
	return fmt.Errorf("%w: %w", sursa.ErrNotSent, err)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
