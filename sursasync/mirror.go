package sursasync

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sursa-go/sursa"
)

// A Mirror keeps Sursa equal to a source of records, and sends only what has changed.
// Its methods are safe for concurrent use: [Mirror.Put], [Mirror.Remove] and
// [Mirror.Apply] may run on any number of machines at once, and during a [Mirror.Run].
//
// After any failure, and after a kill, it is safe to make the same call again.
type Mirror struct {
	Client *sursa.Client
	Ledger *Ledger
	// Name tells this mirror from the account's others. It must never change.
	Name string
	// Prefix goes before each id in Sursa. The ledger remembers it, and refuses another.
	Prefix string
	// ImportedAs takes over the cards of an import. It is {"article"} for cards that
	// were made with WithDerivedKey("article", id) and this ledger. They keep their ids.
	ImportedAs []string
	// Target is for anything but text cards.
	Target *Target

	// Delete lets Run remove the cards whose records have gone.
	Delete bool
	// MaxDeletes is the most cards that one run may delete. If it is zero, that is 10
	// or a tenth of the mirror, whichever is more, and never over half of it. Cards
	// whose content has moved to a new id do not count. An empty source deletes
	// nothing, unless MaxDeletes is exactly the number of cards.
	MaxDeletes int
	// DryRun reports what a call would do, and changes nothing in Sursa or the ledger.
	DryRun bool
	// Refresh sends unchanged records too, to undo edits that were made in Sursa. It ignores versions.
	Refresh bool
	// Workers is how many requests Run or Apply has under way at once: 32 by default.
	Workers int
	// Report, if set, hears of every record of a Run or Apply but the unchanged ones.
	// Within one of those, calls to it never overlap.
	Report func(Change)
}

// A Record is one card's content, under the source's own id for it.
type Record struct {
	// ExternalID may have 2,000 bytes at most, with the mirror's Prefix.
	ExternalID string
	Params     sursa.TextCardParams
	// Version, if it is not zero, rises with each edit, as a revision or an update
	// time does. A record with a lower one than the ledger has is skipped.
	Version int64
	// Document takes the place of Params in a mirror with a Target. It has changed when its JSON has.
	Document any
	// Err says that the record exists but could not be read. It is reported, its card
	// stays, and other deletes go on.
	Err error
}

// A Target writes a mirror's records somewhere other than text cards, such as a
// custom source's documents. Its ids are apart from those of cards and other targets.
//
// Each function must make its call with the mirror's Client and the context that it is
// given, which keeps the call in order, and return what [sursa.Client.Do] does.
// The ids that it gets have the mirror's Prefix.
type Target struct {
	// Put replaces whatever has r's ExternalID with r's Document.
	Put func(ctx context.Context, r Record) (*sursa.Response, error)
	// Delete is optional. Without it, missing records are withheld. [sursa.ErrNotFound] counts as done.
	Delete func(ctx context.Context, externalID string) (*sursa.Response, error)
}

// Run makes Sursa match records, which are all that there are: one that is left
// out counts as deleted. Read the source inside the iterator and not before, since
// Run leaves alone only the live changes that come after it has begun.
//
// Its error is nil only if every record was done, and so was every delete if Delete
// is set. It matches [sursa.ErrOutcomeUnknown] if any write's did, and is
// [sursa.Retryable] if running again can finish the job.
//
// Nothing is deleted unless records ends without an error. When ctx ends, the
// requests in flight get ten seconds to finish.
func (m Mirror) Run(ctx context.Context, records iter.Seq2[Record, error]) (Summary, error) {
	return m.runJob(ctx, records, (*job).runWithLock)
}

// Apply writes some records, such as a page of those that have changed. None counts
// as missing. Its error, and what it does when ctx ends, are as for [Mirror.Run].
func (m Mirror) Apply(ctx context.Context, records iter.Seq2[Record, error]) (Summary, error) {
	return m.runJob(ctx, records, (*job).apply)
}

// Put writes one record. It returns nil once Sursa holds it, or the ledger has a newer version.
//
// If an earlier, different write to the record may still arrive, Put waits for it. If
// ctx leaves no time for that, the error is retryable and [sursa.RetryAfter] says when.
func (m Mirror) Put(ctx context.Context, record Record) (Change, error) {
	s, err := m.newSession()
	if err != nil {
		return Change{ExternalID: record.ExternalID, Err: err}, err
	}
	return s.writeOne(ctx, s.taskFor(record, new(hasher)))
}

// Remove deletes one record's card, whether or not Delete is set. It waits as
// [Mirror.Put] does. The ledger keeps the version, so that an older Put that comes
// later is skipped. An id that the mirror never had costs no request.
func (m Mirror) Remove(ctx context.Context, externalID string, version int64) (Change, error) {
	s, err := m.newSession()
	if err != nil {
		return Change{ExternalID: externalID, Action: Delete, Err: err}, err
	}
	return s.writeOne(ctx, s.removalOf(externalID, version))
}

// CardID returns Sursa's id for a record's card, from the ledger. It is "" if the mirror has no such card.
func (m Mirror) CardID(ctx context.Context, externalID string) (string, error) {
	s, err := m.newSession()
	if err != nil {
		return "", err
	}
	row, stored, err := s.store.LoadRecord(ctx, s.addressOf(externalID), s.id)
	if err = errors.Join(err, s.checkSettings(stored)); err != nil || row.Owner != s.id {
		return "", err
	}
	return row.ID, nil
}

func (m Mirror) check() error {
	switch {
	case m.Client == nil || m.Ledger == nil || m.Name == "":
		return errors.New("sursasync: a mirror needs a Client, a Ledger and a Name")
	case m.MaxDeletes < 0 || m.Workers < 0:
		return errors.New("sursasync: MaxDeletes and Workers cannot be negative; leave them zero for the default")
	case m.Target != nil && m.Target.Put == nil:
		return errors.New("sursasync: a Target needs a Put")
	case m.Target != nil && len(m.ImportedAs) > 0:
		return errors.New("sursasync: ImportedAs is for cards, and this mirror has a Target")
	case len(m.ImportedAs) > 0:
		if _, err := sursa.DeriveKey(m.ImportedAs...); err != nil {
			return fmt.Errorf("sursasync: ImportedAs: %w", err)
		}
	}
	return nil
}
