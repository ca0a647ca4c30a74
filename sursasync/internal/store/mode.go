package store

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Mode says what opening a store, and using it, may change.
type Mode int

// Each mode allows less than the one before.
const (
	Create Mode = iota
	MustExist
	ReadOnly
)

var (
	// ErrNoLedger is a place that has none.
	ErrNoLedger = errors.New("there is no ledger there")
	// ErrReadOnly is a write to a store that was opened to be looked at.
	ErrReadOnly = errors.New("it was opened read-only")
)

func (m Mode) guard(db database) database {
	if m == ReadOnly {
		return readOnly{db}
	}
	return db
}

type readOnly struct{ database }

func (r readOnly) run(ctx context.Context, statement string, args []any, read func(*sql.Rows) error) error {
	if !strings.HasPrefix(statement, "SELECT ") && !strings.HasPrefix(statement, "WITH RECURSIVE ") {
		return ErrReadOnly
	}
	return r.database.run(ctx, statement, args, read)
}

// moveToSnapshot makes s work on a copy of its file. Merely opening the file itself could recover it or upgrade it.
func (s *sqlite) moveToSnapshot(ctx context.Context) (err error) {
	s.snapshot, err = os.MkdirTemp("", "sursa-ledger-")
	if err != nil {
		return err
	}
	original := s.gate
	s.path = filepath.Join(s.snapshot, "ledger")
	take := func() error { return copyWithLeftover(s.path, original.path) }
	if _, err := os.Stat(original.path + "-lock"); errors.Is(err, fs.ErrNotExist) {
		return take() // no job uses it, and the gate would make its files
	}
	return original.pass(ctx, take)
}

func (s *sqlite) removeSnapshot() error { return os.RemoveAll(s.snapshot) }
