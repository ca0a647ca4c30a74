package store

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
)

// OpenPostgres opens the ledger on the search path, and makes or upgrades its tables if need be.
func OpenPostgres(ctx context.Context, db *sql.DB) (*Store, error) {
	// Under a stricter isolation, we would not see what was made while we waited for the lock.
	err := inTransaction(ctx, db, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtextextended('sursa_schema', 0))"); err != nil {
			return err
		}
		// Not to_regclass, whose cache may not know of a table that was made while we waited. An
		// upgrade must put its tables beside the others, so this narrows the path until the commit.
		const find = `SELECT set_config('search_path', quote_ident(schemaname), true) FROM (
			SELECT schemaname FROM pg_tables WHERE tablename = 'sursa_schema' AND schemaname = ANY (current_schemas(false))
			ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1) AS found`
		err := tx.QueryRowContext(ctx, find).Scan(new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return createSchema(ctx, tx, postgresSchema)
		} else if err != nil {
			return err
		}
		return upgrade(ctx, tx, postgresSchema)
	})
	if err != nil {
		return nil, err
	}
	return newStore(postgres{db}, "the PostgreSQL ledger", 3, 3), nil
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

func (postgres) given() string {
	return "jsonb_array_elements(CAST(CAST(? AS TEXT) AS JSONB)) AS given (value)"
}

// join leaves the planner no choice. Given a plain join, it reads the whole of a
// table that its statistics have not met yet, for every lookup.
func (postgres) join(table, condition string) string {
	return " LEFT JOIN LATERAL (SELECT * FROM " + table + " WHERE " + condition + " LIMIT 1) AS " + table + " ON TRUE"
}

func (postgres) lockFile(string) (unlock func(), sure bool, err error) { return func() {}, false, nil }

func (postgres) release() error { return nil }
