package store

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/sursa-go/sursa/internal/claim"
)

// An Address says where a record's row is.
type Address struct {
	Account string
	// Space is 0 for cards, whose ids all of an account's mirrors share, and otherwise a mirror's ID.
	Space int64
	// Key is the external id in Sursa.
	Key string
}

type recordRow struct {
	Address
	claim.Row
	pending bool // follows from the row, and is stored so that SQL need not know the rule
}

func claimColumns(r *claim.Row) []column {
	return []column{
		{"changed_at", (*moment)(&r.ChangedAt)},
		{"wanted", (*text)(&r.Wanted.Kind)},
		{"wanted_hash", (*text)(&r.Wanted.Hash)},
		{"claimed", (*text)(&r.Claimed.Kind)},
		{"claimed_hash", (*text)(&r.Claimed.Hash)},
		{"written", (*flag)(&r.Written)},
		{"writers", (*count)(&r.Writers)},
		{"claim_id", (*number)(&r.ClaimID)},
		{"claimed_until", (*moment)(&r.ClaimedUntil)},
		{"late_until", (*moment)(&r.LateUntil)},
		{"in_sursa", (*flag)(&r.Exists)},
		{"id", (*text)(&r.ID)},
		{"id_unsure", (*flag)(&r.Unsure)},
		{"failure_reason", (*text)(&r.FailureReason)},
		{"failure_status", (*count)(&r.FailureStatus)},
	}
}

func (r *recordRow) row() row {
	return row{
		table: "sursa_records",
		key:   []column{{"account", (*text)(&r.Account)}, {"space", (*number)(&r.Space)}, {"key", (*text)(&r.Key)}},
		stamp: column{"stamp", (*number)(&r.Stamp)},
		rest: append(claimColumns(&r.Row),
			column{"mirror", (*number)(&r.Owner)},
			column{"pending", (*flag)(&r.pending)},
			column{"version", (*number)(&r.Version)},
			column{"touched_in", (*number)(&r.TouchedIn)},
			column{"adopted", (*flag)(&r.Adopted)},
		),
		// A writer that was frozen must not bring back the claim of a record that has been removed and forgotten.
		strict: true,
	}
}

type recordInMirror struct {
	record recordRow
	mirror Mirror
}

// LoadRecord returns a record's row and a mirror, as they were at one moment.
func (s *Store) LoadRecord(ctx context.Context, at Address, mirror int64) (claim.Row, Mirror, error) {
	found, err := s.recordsInMirrors.do(ctx, recordInMirror{recordRow{Address: at}, Mirror{ID: mirror}})
	found.mirror.ID = mirror
	return found.record.Row, found.mirror, err
}

// SwapRecord stores row if the stored one has the stamp old.
func (s *Store) SwapRecord(ctx context.Context, at Address, old int64, row claim.Row) (bool, error) {
	return s.records.swap(ctx, old, recordRow{at, row, row.Pending()})
}

// notRemoved leaves out the rows that are kept only for their version.
const notRemoved = "pending OR wanted <> 'removal'"

// A Listed is as much of a record as tells whether it has changed.
type Listed struct {
	Key, Hash string
	Version   int64
	Pending   bool
}

// Listing yields a mirror's records.
func (s *Store) Listing(ctx context.Context, mirror int64) iter.Seq2[Listed, error] {
	return scan(ctx, s, ofMirror(mirror, notRemoved), func(l *Listed) []column {
		return []column{{"key", (*text)(&l.Key)}, {"wanted_hash", (*text)(&l.Hash)}, {"version", (*number)(&l.Version)}, {"pending", (*flag)(&l.Pending)}}
	})
}

// A Holding is as much of a record's row as tells whether it may be deleted. Only the
// fields that [Store.Holdings] names are set, which is enough for MayExist and no other method.
type Holding struct {
	Key string
	claim.Row
}

// Holdings yields a mirror's records.
func (s *Store) Holdings(ctx context.Context, mirror int64) iter.Seq2[Holding, error] {
	return scan(ctx, s, ofMirror(mirror, notRemoved), func(h *Holding) []column {
		return []column{
			{"key", (*text)(&h.Key)},
			{"wanted", (*text)(&h.Wanted.Kind)},
			{"wanted_hash", (*text)(&h.Wanted.Hash)},
			{"version", (*number)(&h.Version)},
			{"touched_in", (*number)(&h.TouchedIn)},
			{"writers", (*count)(&h.Writers)},
			{"in_sursa", (*flag)(&h.Exists)},
			{"id", (*text)(&h.ID)},
			{"id_unsure", (*flag)(&h.Unsure)},
		}
	})
}

// forgettable picks the records that are gone from Sursa, to which nothing can arrive
// after a time, and that were last touched before a run.
func forgettable(mirror int64, run int64, and string, args ...any) selection {
	now := micros(time.Now())
	return ofMirror(mirror, "NOT pending AND wanted = 'removal' AND claimed_until < ? AND late_until < ? AND touched_in < ? AND "+and, append([]any{now, now, run}, args...)...)
}

// ForgetUnversioned deletes a mirror's removed records that have no version to keep, unless they were touched in this run.
func (s *Store) ForgetUnversioned(ctx context.Context, mirror, run int64) error {
	_, err := s.deleteAll(ctx, forgettable(mirror, run, "version = 0"))
	return err
}

// PruneRecords deletes an account's records that were removed before a time, but for those that a run under way must know of.
func (s *Store) PruneRecords(ctx context.Context, account string, before time.Time) (total int, err error) {
	mirrors, err := s.Mirrors(ctx, account)
	if err != nil {
		return 0, err
	}
	for _, m := range mirrors {
		pruned, err := s.deleteAll(ctx, forgettable(m.ID, cmp.Or(m.Holder, m.Runs+1), "changed_at < ?", micros(before)))
		total += pruned
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// A Status is as much of a record as a person wants to know.
type Status struct {
	Key, ID       string
	Pending       bool
	FailureReason string
	FailureStatus int
}

// Statuses yields a mirror's records.
func (s *Store) Statuses(ctx context.Context, mirror int64) iter.Seq2[Status, error] {
	return scan(ctx, s, ofMirror(mirror, notRemoved), func(r *Status) []column {
		return []column{
			{"key", (*text)(&r.Key)},
			{"id", (*text)(&r.ID)},
			{"pending", (*flag)(&r.Pending)},
			{"failure_reason", (*text)(&r.FailureReason)},
			{"failure_status", (*count)(&r.FailureStatus)},
		}
	})
}

// Count returns how many records [Store.Statuses] has, and how many of those are pending.
func (s *Store) Count(ctx context.Context, mirror int64) (records, pending int, err error) {
	const statement = "SELECT count(*), count(*) FILTER (WHERE pending) FROM sursa_records WHERE mirror = ? AND (" + notRemoved + ")"
	counts, err := fetch(ctx, s, func(c *[2]int) []column { return []column{{value: (*count)(&c[0])}, {value: (*count)(&c[1])}} }, statement, mirror)
	if err != nil {
		return 0, 0, err
	}
	return counts[0][0], counts[0][1], nil
}
