// Package store owns the ledger's tables, on SQLite and PostgreSQL. It has no
// rules: it loads rows, and swaps one if nobody has changed it meanwhile.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
)

// statementTimeout keeps a database that has gone silent from holding a job for ever.
const statementTimeout = 30 * time.Second

// A Store is the tables of all accounts, in one database.
type Store struct {
	db    database
	name  string     // for errors
	turns call.Turns // bound the statements that run at once, and so the connections

	epoch  atomic.Pointer[string]
	closed atomic.Bool
	// unfinished says that a copy into the store has begun and not ended.
	unfinished atomic.Bool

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
	// run runs a statement whose parameters are written "?", and has committed it once it
	// returns nil. read takes all its rows, and is called again if the statement has to be.
	run(ctx context.Context, statement string, args []any, read func(*sql.Rows) error) error
	// given is a table of that name, whose column "value" has each element of a parameter that is a JSON array.
	given() string
	// join adds to each row so far the one row of a table that meets a condition, or nulls.
	join(table, condition string) string
	// longestPage is the most rows that a scan asks for at once.
	longestPage() int
	// skipLocked ends a query for rows to delete, so that it never waits for a writer.
	skipLocked() string
	// lockFile returns ErrLocked if a live process holds name. sure is false if the database cannot tell.
	lockFile(name string) (unlock func(), sure bool, err error)
	release() error
}

// ErrLocked is a lock that a live process holds.
var ErrLocked = errors.New("it is locked")

func newStore(db database, name string, statementsAtOnce int, state schemaState) *Store {
	s := &Store{db: db, name: name, turns: call.NewTurns(statementsAtOnce)}
	s.newEpoch()
	s.unfinished.Store(state.unfinishedCopy)
	s.keys = newTable(s, (*keyRow).row)
	s.members = newTable(s, (*memberRow).row)
	s.webhooks = newTable(s, (*webhookRow).row)
	s.mirrors = newTable(s, (*Mirror).row)
	s.records = newTable(s, (*recordRow).row)
	s.recordsInMirrors = newLookup(s, func(r *recordInMirror) []row { return []row{r.record.row(), r.mirror.row()} })
	return s
}

// Epoch differs between stores, and after one has dropped an account. What is known of an account's members holds within it.
func (s *Store) Epoch() string { return *s.epoch.Load() }

func (s *Store) newEpoch() { s.epoch.Store(new(rand.Text())) }

// Close ends the use of the store, once the statements that callers have given up on have ended.
func (s *Store) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), once.Grace)
	defer cancel()
	for range cap(s.turns) {
		if s.turns.Take(ctx) == nil {
			defer s.turns.End()
		}
	}
	return s.db.release()
}

// ErrUnfinished is a store that holds a part of another, and must not pass for the whole.
var ErrUnfinished = errors.New("a copy into it has not finished, so it may lack keys; copy into it again")

type ofCopy struct{}

// inTurn does some work on the database, within the time limit of a statement.
func (s *Store) inTurn(ctx context.Context, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	if err = s.turns.Take(ctx); err == nil {
		defer s.turns.End()
		switch {
		case s.closed.Load():
			err = errors.New("it is closed")
		case s.unfinished.Load() && ctx.Value(ofCopy{}) == nil:
			err = ErrUnfinished
		default:
			err = work(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("sursasync: %s: %w", s.name, err)
	}
	return nil
}

// fetch runs a statement in its turn, and returns its rows.
func fetch[R any](ctx context.Context, s *Store, columnsOf func(*R) []column, statement string, args ...any) (all []R, err error) {
	err = s.inTurn(ctx, func(ctx context.Context) error {
		all, _, err = query(ctx, s.db, columnsOf, statement, args...)
		return err
	})
	return all, err
}

// query is fetch for a caller that has its turn. It repeats a statement that met a dead
// connection, and reports that, since the statement may then have run twice.
func query[R any](ctx context.Context, db database, columnsOf func(*R) []column, statement string, args ...any) (all []R, repeated bool, err error) {
	for tries := 1; ; tries++ {
		all, err = queryOnce(ctx, db, columnsOf, statement, args...)
		if !wasDead(err) || tries == 2*postgresConnections { // each try drops one
			return all, tries > 1, err
		}
	}
}

// queryOnce returns when ctx ends, even if the driver does not.
func queryOnce[R any](ctx context.Context, db database, columnsOf func(*R) []column, statement string, args ...any) ([]R, error) {
	var all []R
	ended := make(chan error, 1)
	go func() {
		ended <- db.run(ctx, statement, args, func(rows *sql.Rows) (err error) {
			all, err = readAll(rows, columnsOf)
			return err
		})
	}()
	select {
	case err := <-ended:
		return all, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func readAll[R any](rows *sql.Rows, columnsOf func(*R) []column) (all []R, err error) {
	var current R
	into := scanners(columnsOf(&current))
	for err == nil && rows.Next() {
		err = rows.Scan(into...)
		all = append(all, current)
	}
	return all, errors.Join(err, rows.Close(), rows.Err())
}

// These describe a result of one column.
func oneNumber(n *int64) []column { return []column{{value: (*number)(n)}} }
func oneText(t *string) []column  { return []column{{value: (*text)(t)}} }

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
