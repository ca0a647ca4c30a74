package sursasync

import (
	"context"
	"fmt"
	"slices"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/claim"
)

// admit settles whose a record is, before the mirror writes it: another mirror's, an import's, or its own.
func (s *session) admit(ctx context.Context, t task, row claim.Row) (claim.Row, error) {
	if row.Stamp != 0 && row.Owner != s.id {
		switch {
		case row.MayExist() && t.write.Kind == claim.Removal:
			return row, errNotOursToRemove
		case row.MayExist():
			return row, s.duplicate(ctx, t, row.Owner)
		}
		// The other mirror has no card under the id, but its last write may still arrive.
		row = claim.Row{Stamp: row.Stamp, ChangedAt: row.ChangedAt, Claimed: row.Claimed, LateUntil: row.LateUntil}
	}
	if t.cardless && row.MayExist() {
		return row, errNotOursToRemove
	}
	if len(s.ImportedAs) == 0 || t.cardless || row.MayExist() || row.Wanted.Kind == claim.Removal {
		return row, nil
	}
	return s.takeOver(ctx, t, row)
}

func (s *session) duplicate(ctx context.Context, t task, owner int64) error {
	other, err := s.store.LoadMirror(ctx, owner)
	if err != nil {
		return &claim.LedgerError{Err: err}
	}
	return fmt.Errorf("sursasync: %w: %q belongs to the mirror %q, and was not sent", ErrDuplicateID, s.Prefix+t.ExternalID, other.Name)
}

// takeOver gives a new record the card that an import has made for it, if there is one.
func (s *session) takeOver(ctx context.Context, t task, row claim.Row) (claim.Row, error) {
	key, err := sursa.DeriveKey(append(slices.Clip(s.ImportedAs), t.ExternalID)...)
	if err != nil {
		return row, err
	}
	entry, err := s.Ledger.Load(ctx, key)
	switch {
	case err != nil:
		return row, &claim.LedgerError{Err: err}
	case entry.Version == 0, entry.State == sursa.LedgerNotDone:
		return row, nil
	case entry.State == sursa.LedgerDone && entry.ID != "":
		row.Exists, row.ID, row.Adopted = true, entry.ID, true
		return row, nil
	}
	return row, fmt.Errorf("sursasync: %w: the import may have made a card whose id the ledger lacks, so the record was not sent; "+
		"look in Sursa, and call the ledger's MarkDone or MarkNotDone with the key %q", sursa.ErrOutcomeUnknown, key)
}
