package sursasync

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/once"
)

var (
	// ErrTooManyDeletes means that so many records were missing from the source
	// that it may have been cut short, and so no card was deleted.
	ErrTooManyDeletes = errors.New("too many records are missing from the source, so no card was deleted")
	// ErrDuplicateID means that an id came twice with different content, or
	// belongs to another mirror of the account.
	ErrDuplicateID = errors.New("duplicate id")
	// ErrBusy means that another run of the same mirror is under way.
	ErrBusy error = busyError{}
)

type busyError struct{}

func (busyError) Error() string   { return "another run of this mirror is under way" }
func (busyError) Retryable() bool { return true }

// A Mirror keeps cards in Sursa equal to a source of records, and sends only what
// has changed since its last run.
type Mirror struct {
	Client *sursa.Client
	Ledger *Ledger
	// Name tells this mirror from the account's others. It must stay the same from run to run.
	Name string
	// Delete removes the cards that this mirror wrote and whose records have gone.
	Delete bool
	// DryRun reports what a run would do, and changes nothing in Sursa or the ledger.
	DryRun bool
	// Refresh sends unchanged records too, to undo edits that were made in Sursa.
	Refresh bool
	// MaxDeletes is the most cards that one run may delete. If it is zero, that is
	// 10 or a tenth of the mirror, whichever is more. An empty source deletes
	// nothing, unless MaxDeletes is exactly the number of cards.
	MaxDeletes int
	// Workers is how many calls run at once: 32 by default.
	Workers int
	// Report, if set, hears of every record but the unchanged ones. Calls to it never overlap.
	Report func(Change)
}

// A Record is one card's content, under the source's own id for it.
type Record struct {
	// ExternalID may have 2,000 bytes at most.
	ExternalID string
	Params     sursa.TextCardParams
}

// A Change is what a run did with one record, or failed to do.
type Change struct {
	ExternalID string
	Action     Action
	// CardID is Sursa's id for the card, if it is known.
	CardID string
	// Err is nil if the action is done.
	Err error
}

// An Action is what a record needs.
type Action string

// The actions. Withhold leaves the card of a missing record in Sursa.
const (
	Create   Action = "create"
	Update   Action = "update"
	Delete   Action = "delete"
	Withhold Action = "withhold"
)

// A Summary counts records by how they ended. Withheld counts the cards that are
// still in Sursa though their records were missing from a whole source.
type Summary struct {
	Created, Updated, Unchanged, Deleted, Withheld, NotDone, Unknown, NotSent int
}

func (s Summary) String() string {
	return fmt.Sprintf("%d created, %d updated, %d unchanged, %d deleted, %d withheld, %d not done, %d unknown, %d not sent",
		s.Created, s.Updated, s.Unchanged, s.Deleted, s.Withheld, s.NotDone, s.Unknown, s.NotSent)
}

// Run reads records to their end and makes Sursa match them. Its error is nil only
// if every record was done, and so was every delete if Delete is set. It matches
// [sursa.ErrOutcomeUnknown] if any write's did, and is [sursa.Retryable] if running
// again can finish the job. Running again is always safe, even after a kill.
//
// Nothing is deleted unless records ends without an error. When ctx ends, the
// calls in flight get ten seconds to finish.
func (m Mirror) Run(ctx context.Context, records iter.Seq2[Record, error]) (Summary, error) {
	switch {
	case m.Client == nil || m.Ledger == nil || m.Name == "" || records == nil:
		return Summary{}, errors.New("sursasync: a mirror needs a Client, a Ledger, a Name and records")
	case m.MaxDeletes < 0 || m.Workers < 0:
		return Summary{}, errors.New("sursasync: MaxDeletes and Workers cannot be negative; leave them zero for the default")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{Mirror: m, ctx: ctx, cancel: cancel, policy: inner.Of(m.Client).Policy, account: inner.Of(m.Client).Account(once.StoreOf(m.Ledger))}
	if !m.DryRun {
		unlock, err := m.Ledger.store.lock(ctx, strconv.Quote(m.Ledger.account)+m.Name, r.abort)
		if err != nil {
			return Summary{}, fmt.Errorf("sursasync: mirror %q: %w", m.Name, err)
		}
		defer unlock()
	}
	r.mirror(records)
	return r.summary, r.result()
}

// A runError is why Sursa does not match the source.
type runError struct {
	name      string
	summary   Summary
	causes    []error
	retryable bool
}

func (e *runError) Error() string {
	var causes []string
	for _, cause := range e.causes {
		causes = append(causes, cause.Error())
	}
	return fmt.Sprintf("sursasync: mirror %q is not complete: %s", e.name, strings.Join(causes, "; "))
}

func (e *runError) Unwrap() []error { return e.causes }
func (e *runError) Retryable() bool { return e.retryable }
func (e *runError) Is(target error) bool {
	return target == sursa.ErrOutcomeUnknown && e.summary.Unknown > 0
}
