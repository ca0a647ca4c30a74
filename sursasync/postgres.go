package sursasync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// OpenPostgresLedger opens the ledger in a PostgreSQL database, for jobs on many
// machines. If its three tables are not on the search path it makes them; their
// names start with "sursa_". It leaves nothing set on a connection, so it works
// through PgBouncer in transaction mode. A running [Mirror] keeps one connection busy.
func OpenPostgresLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	if db == nil {
		return nil, errors.New("sursasync: OpenPostgresLedger needs a database")
	}
	err := inTransaction(ctx, db, func(tx *sql.Tx) error {
		var exists bool
		if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtextextended('sursa_schema', 0))"); err != nil {
			return err
		}
		// Not to_regclass, whose cache may not know of a table that was made while we waited.
		const find = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'sursa_schema' AND schemaname = ANY (current_schemas(false)))"
		if err := tx.QueryRowContext(ctx, find).Scan(&exists); err != nil || exists {
			return err
		}
		return createSchema(ctx, tx, `COLLATE "C"`, "")
	})
	if err == nil {
		err = checkSchema(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("sursasync: cannot use the PostgreSQL ledger: %w", err)
	}
	return openStore(postgres{db}, "the PostgreSQL ledger"), nil
}

func inTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

type postgres struct{ db *sql.DB }

func (p postgres) query(ctx context.Context, statement string, args []any) (*sql.Rows, error) {
	var numbered strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return p.db.QueryContext(ctx, numbered.String(), args...)
}

// rowsByKey leaves the planner no choice. Given IN, it reads the whole of an
// account that its statistics have not met yet, for every lookup.
func (postgres) rowsByKey(table string, n int) string {
	return "CAST(? AS TEXT) AS owner, unnest(ARRAY[" + list("CAST(? AS TEXT)", n) + "]) AS wanted, " +
		"LATERAL (SELECT * FROM " + table + " WHERE account = owner AND key = wanted LIMIT 1) AS found"
}

// lock holds a transaction open, with a lock that ends when that does. The server
// ends it when the process dies, or after a minute of silence if its machine does.
func (p postgres) lock(ctx context.Context, name string, lost func(error)) (unlock func(), err error) {
	if p.db.Stats().MaxOpenConnections == 1 {
		return nil, errors.New("a mirror needs two connections, and SetMaxOpenConns allows one")
	}
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	held, release := context.WithCancel(context.WithoutCancel(ctx)) // past ctx, while the last writes end
	tx, err := conn.BeginTx(held, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	var heartbeat sync.WaitGroup
	stop := make(chan struct{})
	unlock = func() {
		close(stop)
		heartbeat.Wait()
		if tx != nil {
			_ = tx.Rollback()
		}
		release()
		_ = conn.Close()
	}
	locked := false
	if err == nil {
		err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock(hashtextextended($1, 'sursa_schema'::regclass::oid::bigint)),
			set_config('idle_in_transaction_session_timeout', '1min', true)`, strconv.QuoteToASCII(name)).Scan(&locked, new(string))
	}
	if err == nil && !locked {
		err = ErrBusy
	}
	if err != nil {
		unlock()
		return nil, err
	}
	heartbeat.Go(func() {
		if err := keepAlive(held, tx, stop); err != nil {
			lost(fmt.Errorf("the mirror's lock was lost: %w", err))
		}
	})
	return unlock, nil
}

func keepAlive(ctx context.Context, tx *sql.Tx, stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(5 * time.Second):
		}
		beat, cancel := context.WithTimeout(ctx, statementTimeout)
		_, err := tx.ExecContext(beat, "SELECT 1")
		if cancel(); err != nil {
			return err
		}
	}
}

func (postgres) release() error { return nil }
