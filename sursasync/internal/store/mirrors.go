package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"iter"
	"time"

	"github.com/sursa-go/sursa/internal/claim"
)

// A Mirror is what the ledger knows of one.
type Mirror struct {
	ID, Stamp             int64
	Account, Name, Prefix string
	HasTarget             bool
	// Runs counts the runs that have asked for the lock. Holder is the number of the
	// one that has it, or 0, and it adds to Beats while it lives.
	Runs, Holder, Beats  int64
	LastRun, LastSuccess time.Time
}

// MirrorID is the id of an account's mirror. It is positive, and is a stored format.
func MirrorID(account, name string) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(account), account, name))
	return int64(binary.BigEndian.Uint64(sum[:])>>1) | 1
}

func (m *Mirror) row() row {
	return row{
		table: "sursa_mirrors",
		key:   []column{{"id", (*number)(&m.ID)}},
		stamp: column{"stamp", (*number)(&m.Stamp)},
		rest: []column{
			{"account", (*text)(&m.Account)},
			{"name", (*text)(&m.Name)},
			{"prefix", (*text)(&m.Prefix)},
			{"has_target", (*flag)(&m.HasTarget)},
			{"runs", (*number)(&m.Runs)},
			{"holder", (*number)(&m.Holder)},
			{"beats", (*number)(&m.Beats)},
			{"last_run", (*moment)(&m.LastRun)},
			{"last_success", (*moment)(&m.LastSuccess)},
		},
	}
}

// LoadMirror returns a mirror, whose Stamp is 0 if there is none.
func (s *Store) LoadMirror(ctx context.Context, id int64) (Mirror, error) {
	m, err := s.mirrors.load(ctx, Mirror{ID: id})
	m.ID = id
	return m, err
}

// SwapMirror stores m if the stored one has the stamp old.
func (s *Store) SwapMirror(ctx context.Context, old int64, m Mirror) (bool, error) {
	return s.mirrors.swap(ctx, old, m)
}

// LockFile takes a lock that ends with the process, where the database has one:
// sure then says that no live run holds the mirror.
func (s *Store) LockFile(mirror int64) (unlock func(), sure bool, err error) {
	return s.db.lockFile(fmt.Sprintf("%016x", mirror))
}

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
	return scan(ctx, s, selection{"sursa_records", "mirror = ?", notRemoved, []any{mirror}}, func(l *Listed) []column {
		return []column{{"key", (*text)(&l.Key)}, {"wanted_hash", (*text)(&l.Hash)}, {"version", (*number)(&l.Version)}, {"pending", (*flag)(&l.Pending)}}
	})
}

// A Holding is as much of a record's row as tells whether it may be deleted.
type Holding struct {
	Key string
	claim.Row
}

// Holdings yields a mirror's records.
func (s *Store) Holdings(ctx context.Context, mirror int64) iter.Seq2[Holding, error] {
	return scan(ctx, s, selection{"sursa_records", "mirror = ?", notRemoved, []any{mirror}}, func(h *Holding) []column {
		return []column{
			{"key", (*text)(&h.Key)},
			{"wanted", (*text)(&h.Wanted.Kind)},
			{"wanted_hash", (*text)(&h.Wanted.Hash)},
			{"touched_in", (*number)(&h.TouchedIn)},
			{"writers", (*count)(&h.Writers)},
			{"in_sursa", (*flag)(&h.Exists)},
			{"id", (*text)(&h.ID)},
			{"id_unsure", (*flag)(&h.Unsure)},
		}
	})
}

// removed picks the records that are gone from Sursa, and to which nothing can arrive after a time.
const removed = "NOT pending AND wanted = 'removal' AND writers = 0 AND late_until < ?"

// ForgetUnversioned deletes a mirror's removed records that have no version to keep, unless they were touched in a run.
func (s *Store) ForgetUnversioned(ctx context.Context, mirror, run int64) error {
	_, err := s.deleteAll(ctx, selection{"sursa_records", "mirror = ?", removed + " AND version = 0 AND touched_in < ?", []any{mirror, micros(time.Now()), run}})
	return err
}

// PruneRecords deletes an account's records that were removed before a time.
func (s *Store) PruneRecords(ctx context.Context, account string, before time.Time) (total int, err error) {
	var mirrors []int64
	err = s.run(ctx, "SELECT id FROM sursa_mirrors WHERE account = ?", []any{text(account).stored()}, func(rows *sql.Rows) error {
		mirrors = append(mirrors, 0)
		return rows.Scan(&mirrors[len(mirrors)-1])
	})
	for _, mirror := range mirrors {
		if err != nil {
			break
		}
		var pruned int
		pruned, err = s.deleteAll(ctx, selection{"sursa_records", "mirror = ?", removed + " AND changed_at < ?", []any{mirror, micros(time.Now()), micros(before)}})
		total += pruned
	}
	return total, err
}
