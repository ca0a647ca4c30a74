package sursasync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sursa-go/sursa"
)

// A store is the tables of all accounts, in one database.
type store struct {
	database
	name    string // for errors
	closed  atomic.Bool
	keys    *table[sursa.LedgerEntry]
	records *table[mirrored]
}

// A database is what differs between SQLite and PostgreSQL.
type database interface {
	// query runs a statement whose parameters are written "?".
	query(ctx context.Context, statement string, args []any) (*sql.Rows, error)
	// rowsByKey is what follows FROM to find the rows of an account and n keys, which are its parameters.
	rowsByKey(table string, n int) string
	// lock returns ErrBusy if another holds name. Death releases it. lost is
	// called if it is lost before that.
	lock(ctx context.Context, name string, lost func(error)) (unlock func(), err error)
	release() error
}

func openStore(db database, name string) *Ledger {
	s := &store{database: db, name: name}
	s.keys, s.records = keysTable(s), recordsTable(s)
	return newLedger(s, "", true)
}

func (s *store) close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.release()
}

func (s *store) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sursasync: %s: %w", s.name, err)
}

// run calls each for every row. A write has been committed once it returns nil.
func (s *store) run(ctx context.Context, statement string, args []any, each func(*sql.Rows) error) error {
	if s.closed.Load() {
		return s.failed(errors.New("it is closed"))
	}
	rows, err := s.query(ctx, statement, args)
	if err != nil {
		return s.failed(err)
	}
	for err == nil && rows.Next() {
		err = each(rows)
	}
	return s.failed(errors.Join(err, rows.Close(), rows.Err()))
}
