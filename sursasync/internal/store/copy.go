package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sursa-go/sursa/internal/once"
)

// CopyTo copies every account into a store that is empty, or holds only a copy that was cut short.
// Until it has ended, the target refuses all other use.
func (s *Store) CopyTo(ctx context.Context, target *Store) error {
	if s == target {
		return errors.New("sursasync: a ledger cannot be copied into itself")
	}
	c := copying{from: s, to: target, reading: ctx, writing: context.WithValue(ctx, ofCopy{}, true), token: once.NewStamp()}
	if err := c.begin(); err != nil {
		return err
	}
	accounts, err := s.Accounts(ctx)
	if err != nil {
		return err
	}
	for _, account := range accounts {
		if err := c.copyAccount(account); err != nil {
			return err
		}
	}
	return c.end()
}

type copying struct {
	from, to         *Store
	reading, writing context.Context
	token            int64
}

func (c copying) begin() error {
	earlier, err := fetch(c.writing, c.to, oneNumber, "SELECT unfinished_copy FROM sursa_schema WHERE unfinished_copy <> 0")
	if err != nil {
		return err
	}
	accounts, err := c.to.Accounts(c.writing)
	if err != nil {
		return err
	}
	if len(accounts) > 0 && len(earlier) == 0 {
		return fmt.Errorf("sursasync: %s is not empty, so nothing was copied into it", c.to.name)
	}
	c.to.unfinished.Store(true)
	if _, err := fetch(c.writing, c.to, oneNumber, "UPDATE sursa_schema SET unfinished_copy = ?", c.token); err != nil {
		return err
	}
	for _, account := range accounts {
		if err := c.to.DropAccount(c.writing, account); err != nil {
			return err
		}
	}
	return nil
}

func (c copying) end() error {
	ours, err := fetch(c.writing, c.to, oneNumber, "UPDATE sursa_schema SET unfinished_copy = 0 WHERE unfinished_copy = ? RETURNING 1", c.token)
	if err == nil && len(ours) == 0 {
		err = fmt.Errorf("sursasync: another copy into %s has begun meanwhile", c.to.name)
	}
	c.to.unfinished.Store(err != nil)
	return err
}

// copyAccount may run beside jobs. The members come last, so that they cover all that was copied.
func (c copying) copyAccount(account string) error {
	mirrors, err := c.from.Mirrors(c.reading, account)
	if err != nil {
		return err
	}
	if err := insertAll(c, c.to.mirrors, unlocked(mirrors)); err != nil {
		return err
	}
	if err := copyRows(c, c.to.keys, ofAccount("sursa_keys", account, "TRUE")); err != nil {
		return err
	}
	if err := copyRows(c, c.to.webhooks, ofAccount("sursa_webhooks", account, "TRUE")); err != nil {
		return err
	}
	for _, m := range mirrors {
		if err := c.copyMirror(m); err != nil {
			return err
		}
	}
	members, err := c.from.loadMembers(c.reading, account)
	if err != nil {
		return err
	}
	return insertAll(c, c.to.members, memberRowsOf(account, members))
}

func (c copying) copyMirror(before Mirror) error {
	if err := copyRows(c, c.to.records, ofMirror(before.ID, "TRUE")); err != nil {
		return err
	}
	// The records may name runs that have begun meanwhile, whose numbers must not be given out again.
	now, err := c.from.LoadMirror(c.reading, before.ID)
	if err != nil || now.Runs <= before.Runs {
		return err
	}
	_, err = fetch(c.writing, c.to, oneNumber, "UPDATE sursa_mirrors SET runs = ? WHERE id = ?", now.Runs, before.ID)
	return err
}

// unlocked frees the mirrors, since a run that holds one holds it in the source.
func unlocked(mirrors []Mirror) []Mirror {
	mirrors = slices.Clone(mirrors)
	for i := range mirrors {
		mirrors[i].Holder = 0
	}
	return mirrors
}

func copyRows[R any](c copying, to *table[R], sel selection) error {
	rows := scan(c.reading, c.from, sel, func(r *R) []column { return to.rowOf(r).all() })
	for chunk, err := range chunks(rows, firstPage) {
		if err == nil {
			err = insertAll(c, to, chunk)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func chunks[R any](rows iter.Seq2[R, error], size int) iter.Seq2[[]R, error] {
	return func(yield func([]R, error) bool) {
		var chunk []R
		for r, err := range rows {
			chunk = append(chunk, r)
			if err == nil && len(chunk) < size {
				continue
			}
			if !yield(chunk, err) {
				return
			}
			chunk = chunk[:0]
		}
		yield(chunk, nil)
	}
}

func insertAll[R any](c copying, to *table[R], rows []R) error {
	changes := make([]change[R], len(rows))
	for i, r := range rows {
		changes[i].value = r
	}
	return c.to.inTurn(c.writing, func(ctx context.Context) error {
		stored, err := to.swapAll(ctx, changes)
		if err == nil && slices.Contains(stored, false) {
			return errors.New("something else has written to it during the copy")
		}
		return err
	})
}
