package sursasync

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
)

var (
	// ErrTooManyDeletes means that so many records were missing from the source
	// that it may have been cut short, and so no card was deleted.
	ErrTooManyDeletes = errors.New("too many records are missing from the source, so no card was deleted")
	// ErrDuplicateID means that an id came twice in a run with different content, or
	// belongs to another mirror of the account.
	ErrDuplicateID = errors.New("duplicate id")
	// ErrBusy means that another run of the same mirror is under way.
	ErrBusy error = passingError("another run of this mirror is under way")
)

// A passingError is one that running again can mend.
type passingError string

func (e passingError) Error() string { return string(e) }
func (passingError) Retryable() bool { return true }

// A Change is what a mirror did with one record, or failed to do.
type Change struct {
	// ExternalID is the source's id, without the mirror's Prefix.
	ExternalID string
	Action     Action
	// CardID is Sursa's id for the card, if it is known, even if nothing was sent.
	CardID string
	// Err is nil if the action is done.
	Err error
}

// An Action is what a record needs.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Withhold leaves the card of a missing record in Sursa.
	Withhold Action = "withhold"
	// Keep sends nothing, because the record is unchanged.
	Keep Action = "keep"
	// Skip sends nothing, because the ledger has something newer.
	Skip Action = "skip"
)

// A Summary counts records by how they ended. Withheld counts the cards that are
// still in Sursa though their records were missing from a whole source, and
// Superseded the records that were skipped.
type Summary struct {
	Created, Updated, Unchanged, Deleted, Withheld, NotDone, Unknown, NotSent, Superseded int
}

func (s Summary) String() string {
	text := fmt.Sprintf("%d created, %d updated, %d unchanged, %d deleted, %d withheld, %d not done, %d unknown, %d not sent",
		s.Created, s.Updated, s.Unchanged, s.Deleted, s.Withheld, s.NotDone, s.Unknown, s.NotSent)
	if s.Superseded > 0 {
		text += fmt.Sprintf(", %d superseded", s.Superseded)
	}
	return text
}

func (s *Summary) add(c Change) {
	switch {
	case errors.Is(c.Err, sursa.ErrOutcomeUnknown):
		s.Unknown++
	case errors.Is(c.Err, sursa.ErrNotSent):
		s.NotSent++
	case c.Err != nil:
		s.NotDone++
	case c.Action == Create:
		s.Created++
	case c.Action == Update:
		s.Updated++
	case c.Action == Delete:
		s.Deleted++
	case c.Action == Withhold:
		s.Withheld++
	case c.Action == Skip:
		s.Superseded++
	default:
		s.Unchanged++
	}
}

// A jobError is why Sursa does not match the records of a Run or Apply.
type jobError struct {
	name       string
	causes     []error
	unknown    bool
	retryable  bool
	retryAfter time.Duration
}

func (e *jobError) Error() string {
	var causes []string
	for _, cause := range e.causes {
		causes = append(causes, cause.Error())
	}
	return fmt.Sprintf("sursasync: mirror %q is not complete: %s", e.name, strings.Join(causes, "; "))
}

func (e *jobError) Unwrap() []error           { return e.causes }
func (e *jobError) Retryable() bool           { return e.retryable }
func (e *jobError) RetryAfter() time.Duration { return e.retryAfter }
func (e *jobError) Is(target error) bool      { return target == sursa.ErrOutcomeUnknown && e.unknown }

// A refusal says that the mirror does not fit its ledger. No record can be written, now or later.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }
func (refusal) Retryable() bool { return false }
