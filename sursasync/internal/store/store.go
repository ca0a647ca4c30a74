// Package store owns the ledger's tables, on SQLite and PostgreSQL. It has no
// rules: it loads rows, and swaps one if nobody has changed it meanwhile.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// statementTimeout keeps a database that has gone silent from holding a job for ever.
const statementTimeout = 30 * time.Second

// A Store is the tables of all accounts, in one database.
type Store struct {
	// ID tells this store from the others that the program has opened.
	ID string

	db     database
	name   string // for errors
	closed atomic.Bool
	// readers and writers bound the statements that run at once, and so the connections.
	readers, writers call.Turns

	keys     *table[keyRow]
	members  *table[memberRow]
	webhooks *table[webhookRow]
	mirrors  *table[Mirror]
	records  *table[recordRow]
	// recordsInMirrors loads a record and its mirror in one round trip.
	recordsInMirrors *group[recordInMirror, recordInMirror]
}

// A database is what differs between SQLite and PostgreSQL.
type database interface {
	// query runs a statement whose parameters are written "?".
	query(ctx context.Context, statement string, args []any) (*sql.Rows, error)
	// given is a table of that name, whose column "value" has each element of a parameter that is a JSON array.
	given() string
	// join adds to each row so far the one row of a table that meets a condition, or nulls.
	join(table, condition string) string
	// lockFile returns ErrLocked if a live process holds name. sure is false if the database cannot tell.
	lockFile(name string) (unlock func(), sure bool, err error)
	release() error
}

// ErrLocked is a lock that a live process holds.
var ErrLocked = errors.New("it is locked")

func newStore(db database, name string, readers, writers int) *Store {
	s := &Store{ID: rand.Text(), db: db, name: name, readers: call.NewTurns(readers), writers: call.NewTurns(writers)}
	s.keys = newTable(s, (*keyRow).row)
	s.members = newTable(s, (*memberRow).row)
	s.webhooks = newTable(s, (*webhookRow).row)
	s.mirrors = newTable(s, (*Mirror).row)
	s.records = newTable(s, (*recordRow).row)
	s.recordsInMirrors = newLookup(s, func(r *recordInMirror) []row { return []row{r.record.row(), r.mirror.row()} })
	return s
}

// Close ends the use of the store.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.db.release()
}

// run calls each for every row. A write has been committed once it returns nil.
func (s *Store) run(ctx context.Context, statement string, args []any, each func(*sql.Rows) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("sursasync: %s: %w", s.name, err)
		}
	}()
	if s.closed.Load() {
		return errors.New("it is closed")
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	turns := s.writers
	if strings.HasPrefix(statement, "SELECT") {
		turns = s.readers
	}
	if err := turns.Take(ctx); err != nil {
		return err
	}
	defer turns.End()
	rows, err := s.db.query(ctx, statement, args)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = each(rows)
	}
	return errors.Join(err, rows.Close(), rows.Err())
}

func inTransaction(ctx context.Context, db *sql.DB, options *sql.TxOptions, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}
