package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "modernc.org/sqlite"
)

// Everything in this file is a stored format. A change needs a new version, a
// migration, and the samples in testdata to go on opening.
const schemaVersion = 2

// In each table, previous is the stamp that a row replaced. It is what lets one
// statement compare and swap many rows. Times are Unix microseconds, or 0.
const (
	sinceSchema1 = `
CREATE TABLE sursa_schema (version BIGINT NOT NULL);
INSERT INTO sursa_schema VALUES (1);
CREATE TABLE sursa_keys (
	account TEXT {ordered} NOT NULL, key TEXT {ordered} NOT NULL, previous BIGINT NOT NULL, version BIGINT NOT NULL,
	state TEXT NOT NULL, operation TEXT NOT NULL, request TEXT NOT NULL, generation BIGINT NOT NULL, rejected BOOLEAN NOT NULL,
	first_attempt_at BIGINT NOT NULL, credential TEXT NOT NULL, host TEXT NOT NULL, id TEXT NOT NULL,
	PRIMARY KEY (account, key)
) {clustered};`

	sinceSchema2 = `
ALTER TABLE sursa_schema ADD COLUMN unfinished_copy BIGINT NOT NULL DEFAULT 0;
UPDATE sursa_schema SET version = 2;
CREATE TABLE sursa_members (
	account TEXT {ordered} NOT NULL, position BIGINT NOT NULL, previous BIGINT NOT NULL, stamp BIGINT NOT NULL,
	credential TEXT NOT NULL, host TEXT NOT NULL,
	PRIMARY KEY (account, position)
) {clustered};
CREATE TABLE sursa_webhooks (
	account TEXT {ordered} NOT NULL, key TEXT {ordered} NOT NULL, generation BIGINT NOT NULL, had_events BOOLEAN NOT NULL,` + claimSchema + `
	PRIMARY KEY (account, key)
) {clustered};
CREATE TABLE sursa_mirrors (
	id BIGINT NOT NULL PRIMARY KEY, previous BIGINT NOT NULL, stamp BIGINT NOT NULL,
	account TEXT {ordered} NOT NULL, name TEXT {ordered} NOT NULL, prefix TEXT NOT NULL, has_target BOOLEAN NOT NULL,
	runs BIGINT NOT NULL, holder BIGINT NOT NULL, beats BIGINT NOT NULL, last_run BIGINT NOT NULL, last_success BIGINT NOT NULL
) {clustered};
CREATE INDEX sursa_mirrors_by_account ON sursa_mirrors (account);
CREATE TABLE sursa_records (
	mirror BIGINT NOT NULL, key TEXT {ordered} NOT NULL, account TEXT {ordered} NOT NULL, space BIGINT NOT NULL,
	pending BOOLEAN NOT NULL, version BIGINT NOT NULL, touched_in BIGINT NOT NULL, adopted BOOLEAN NOT NULL,` + claimSchema + `
	{record indexes}`

	claimSchema = `
	wanted TEXT NOT NULL, wanted_hash TEXT NOT NULL, claimed TEXT NOT NULL, claimed_hash TEXT NOT NULL, written BOOLEAN NOT NULL,
	writers BIGINT NOT NULL, claim_id BIGINT NOT NULL, claimed_until BIGINT NOT NULL, late_until BIGINT NOT NULL,
	in_sursa BOOLEAN NOT NULL, id TEXT NOT NULL, id_unsure BOOLEAN NOT NULL, failure_reason TEXT NOT NULL, failure_status BIGINT NOT NULL,
	changed_at BIGINT NOT NULL, previous BIGINT NOT NULL, stamp BIGINT NOT NULL,`
)

// A record is found by its address, and a mirror's records are read in the order of
// their keys. SQLite keeps the rows themselves in that order. On PostgreSQL only the
// address is unique, since a second unique index would fail two inserts at once.
var (
	sqliteSchema = strings.NewReplacer("{ordered}", "", "{clustered}", "WITHOUT ROWID", "{JSON parameter}", "?",
		"{record indexes}", "PRIMARY KEY (mirror, key), UNIQUE (account, space, key)) WITHOUT ROWID")
	postgresSchema = strings.NewReplacer("{ordered}", `COLLATE "C"`, "{clustered}", "", "{JSON parameter}", "CAST(CAST($1 AS TEXT) AS JSONB)",
		"{record indexes}", "PRIMARY KEY (account, space, key));\nCREATE INDEX sursa_records_by_mirror ON sursa_records (mirror, key)")
)

// A transaction is where the schema is read and changed.
type transaction struct {
	querier interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
	options []any // go before a statement's parameters
}

// exec runs statements, each of which ends a line with ";".
func (tx transaction) exec(ctx context.Context, statements string, args ...any) error {
	for statement := range strings.SplitSeq(statements, ";\n") {
		if _, err := tx.querier.ExecContext(ctx, statement, slices.Concat(tx.options, args)...); err != nil {
			return err
		}
	}
	return nil
}

func (tx transaction) row(ctx context.Context, query string) *sql.Row {
	return tx.querier.QueryRowContext(ctx, query, tx.options...)
}

func createSchema(ctx context.Context, tx transaction, dialect *strings.Replacer) error {
	return tx.exec(ctx, dialect.Replace(sinceSchema1+sinceSchema2))
}

type schemaState struct {
	version        int
	unfinishedCopy bool
}

// readSchema refuses a schema that this release cannot open, or that lacks a table.
func readSchema(ctx context.Context, tx transaction) (state schemaState, err error) {
	if err := tx.row(ctx, "SELECT version FROM sursa_schema").Scan(&state.version); err != nil {
		return state, damage("it is damaged, or is not a ledger", err)
	}
	check := "SELECT count(*) > 0 FROM sursa_keys, sursa_records WHERE 1 = 0"
	switch {
	case state.version > schemaVersion:
		return state, fmt.Errorf("it has schema %d, from a newer release, and this one reads up to schema %d; upgrade the program", state.version, schemaVersion)
	case state.version < 1:
		return state, fmt.Errorf("it is damaged: there is no schema %d", state.version)
	case state.version > 1:
		check = "SELECT unfinished_copy <> 0 FROM sursa_schema WHERE NOT EXISTS (SELECT 1 FROM sursa_keys, sursa_records, sursa_members, sursa_webhooks, sursa_mirrors WHERE 1 = 0)"
	}
	err = tx.row(ctx, check).Scan(&state.unfinishedCopy)
	return state, damage("it is damaged", err)
}

// damage blames the ledger for an error, unless that has another cause.
func damage(what string, err error) error {
	const undefinedTable, undefinedColumn = "42P01", "42703"
	_, fromSQLite := errors.AsType[*driver.Error](err)
	if code := sqlState(err); fromSQLite || code == undefinedTable || code == undefinedColumn || errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("%s: %w", what, err)
	}
	return err
}
