package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"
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
		strict: true, // a run must not bring back the mirror of an account that has been dropped
	}
}

// LoadMirror returns a mirror, whose Stamp is 0 if there is none.
func (s *Store) LoadMirror(ctx context.Context, id int64) (Mirror, error) {
	m, err := s.mirrors.load(ctx, Mirror{ID: id})
	m.ID = id
	return m, err
}

// Mirrors returns an account's, by name.
func (s *Store) Mirrors(ctx context.Context, account string) ([]Mirror, error) {
	columnsOf := func(m *Mirror) []column { return m.row().all() }
	statement := "SELECT " + namesOf(columnsOf(new(Mirror))) + " FROM sursa_mirrors WHERE account = ? ORDER BY name"
	return fetch(ctx, s, columnsOf, statement, text(account).stored())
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
