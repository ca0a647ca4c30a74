package sursasync

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A task is one write that a record may need.
type task struct {
	Record
	write claim.Write
	// listed says that it is from a Run's listing, or is missing from it.
	listed bool
	// known says that the ledger had the record when the run began.
	known bool
	// cardless says that it is a removal that only tidies the ledger, and so must delete nothing.
	cardless bool
	// refusal is why it cannot be written.
	refusal error
}

var errBadID = fmt.Errorf("sursasync: a record's ExternalID is empty, not UTF-8 or over %d bytes", store.MaxKeyBytes)

func (s *session) checkID(id string) error {
	if key := s.Prefix + id; id == "" || !utf8.ValidString(key) || !store.KeyFits(key) {
		return errBadID
	}
	return nil
}

func (s *session) taskFor(record Record, h *hasher) task {
	t := task{Record: record, write: claim.Write{Kind: claim.Content}, refusal: s.checkID(record.ExternalID)}
	switch {
	case t.refusal != nil:
	case record.Err != nil:
		t.refusal = unreadable{record.Err}
	case s.Target != nil && record.Document == nil:
		t.refusal = errors.New("sursasync: the mirror has a Target, so each record needs a Document")
	case s.Target != nil:
		t.write.Hash, t.refusal = hashDocument(s.client, record.Document)
	case record.Document != nil:
		t.refusal = errors.New("sursasync: the record has a Document, but the mirror has no Target")
	default:
		t.write.Hash, t.refusal = h.hashCard(s.client, record.Params)
	}
	return t
}

type unreadable struct{ err error }

func (u unreadable) Error() string {
	return "sursasync: the record could not be read: " + u.err.Error()
}

// Unwrap hides a cause that would pass for the outcome of this record's write.
func (u unreadable) Unwrap() error {
	if call.IsOfAnotherCall(u.err) || errors.Is(u.err, sursa.ErrNotSent) || errors.Is(u.err, sursa.ErrOutcomeUnknown) {
		return nil
	}
	return u.err
}

func (s *session) removalOf(id string, version int64) task {
	t := task{Record: Record{ExternalID: id, Version: version}, write: claim.Write{Kind: claim.Removal}, refusal: s.checkID(id)}
	if !s.canDelete() {
		t.refusal = errNoDelete
	}
	return t
}

var errNoDelete = errors.New("sursasync: the mirror's Target has no Delete")

func (s *session) canDelete() bool { return s.Target == nil || s.Target.Delete != nil }

func (t task) action(cardExists bool) Action {
	switch {
	case t.write.Kind == claim.Removal:
		return Delete
	case cardExists:
		return Update
	}
	return Create
}
