package sursasync

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
)

// An Entry is a write that was sent and has no verdict.
type Entry struct {
	Key string
	// Operation is a name such as "cards.create_text".
	Operation      string
	FirstAttemptAt time.Time
}

// Unknown yields the writes whose outcome is unknown, in the order of their keys.
// Those that a running job has in flight are among them. Making the same call
// again settles one while its key is young. After that, look in Sursa and call
// [Ledger.MarkDone] or [Ledger.MarkNotDone], which the loop's body may do.
func (l *Ledger) Unknown(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for open, err := range l.store.OpenKeys(ctx, l.account) {
			if !yield(Entry(open), err) {
				return
			}
		}
	}
}

// Keys yields the account's keys that were derived from these parts and more, in order.
// If an import that has run before finds none of its own, its ledger has been lost.
func (l *Ledger) Keys(ctx context.Context, parts ...string) iter.Seq2[string, error] {
	start, err := keys.StartOfDerived(parts...)
	if err != nil {
		return func(yield func(string, error) bool) { yield("", fmt.Errorf("sursasync: %w", err)) }
	}
	return l.store.KeysThatStart(ctx, l.account, start)
}

// MarkDone records that a person found the write under key in Sursa, with this id.
func (l *Ledger) MarkDone(ctx context.Context, key, id string) error {
	if id == "" {
		return errors.New("sursasync: MarkDone needs the id that Sursa has for it")
	}
	return l.change(ctx, key, func(e once.Entry) (once.Entry, error) {
		markedByHand := e.Host == "" // and so may have been mistyped
		if e.State == once.Done && id != e.ID && !markedByHand {
			return e, alreadyDone(key, e)
		}
		return e.MarkedDone(id), nil
	})
}

// MarkNotDone records that a person found no trace in Sursa of the write under
// key, so the next call sends it. Do not mark a write that a job has in flight.
func (l *Ledger) MarkNotDone(ctx context.Context, key string) error {
	return l.change(ctx, key, func(e once.Entry) (once.Entry, error) {
		if e.State == once.Done {
			return e, alreadyDone(key, e)
		}
		return e.MarkedNotDone(), nil
	})
}

func alreadyDone(key string, e once.Entry) error {
	return fmt.Errorf("sursasync: the ledger already has the key %q as done, with the id %q", key, e.ID)
}

// Forget is for a card that has been deleted: the next call under its derived key makes
// it again, even within 24 hours. A key of your own from WithIdempotencyKey cannot move
// on, so it is refused until Sursa has forgotten it too.
func (l *Ledger) Forget(ctx context.Context, key string) error {
	return l.change(ctx, key, func(e once.Entry) (once.Entry, error) {
		switch e.State {
		case once.Done:
			return e.Forgotten(), nil
		case once.NotDone:
			return e, nil
		}
		return e, fmt.Errorf("sursasync: the key %q has no outcome to forget; look in Sursa, and call MarkDone or MarkNotDone", key)
	})
}

// change stores a step on the entry of a caller's key.
func (l *Ledger) change(ctx context.Context, key string, step func(once.Entry) (once.Entry, error)) error {
	for {
		entry, err := l.store.Load(ctx, l.account, key)
		if err != nil {
			return err
		}
		if entry.Version == 0 || keys.Check(key) != nil {
			return fmt.Errorf("sursasync: the ledger has no key %q in this account; a derived key is written as DeriveKey gives it", key)
		}
		if entry, err = step(entry); err != nil {
			return err
		}
		if stored, err := once.Swap(ctx, once.StoreOf(l), key, &entry); stored || err != nil {
			return err
		}
	}
}

// Prune forgets the keys that are done or not done and were first sent before a
// time, and the versions of records that mirrors removed before it. It returns how
// many. A call with a forgotten key writes again, so prune only what no job will send
// again. Unknown writes, mirrors' records and the webhooks of Ensure are kept.
func (l *Ledger) Prune(ctx context.Context, before time.Time) (int, error) {
	prunedKeys, err := l.store.PruneKeys(ctx, l.account, before)
	if err != nil {
		return prunedKeys, err
	}
	prunedRecords, err := l.store.PruneRecords(ctx, l.account, before)
	return prunedKeys + prunedRecords, err
}
