package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// Everything in this file is a stored format. A change needs a new version, a
// migration, and the samples in testdata to go on opening.
const schemaVersion = 2

// In each table, previous is the stamp that a row replaced. It is what lets one
// statement compare and swap many rows. Times are Unix microseconds, or 0.
const (
	sinceSchema1 = `
CREATE TABLE sursa_schema (version BIGINT NOT NULL);
INSERT INTO sursa_schema VALUES (2);
CREATE TABLE sursa_keys (
	account TEXT {ordered} NOT NULL, key TEXT {ordered} NOT NULL, previous BIGINT NOT NULL, version BIGINT NOT NULL,
	state TEXT NOT NULL, operation TEXT NOT NULL, request TEXT NOT NULL, generation BIGINT NOT NULL, rejected BOOLEAN NOT NULL,
	first_attempt_at BIGINT NOT NULL, credential TEXT NOT NULL, host TEXT NOT NULL, id TEXT NOT NULL,
	PRIMARY KEY (account, key)
) {clustered};`

	sinceSchema2 = `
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
		"{record indexes}", "PRIMARY KEY (account, space, key)); CREATE INDEX sursa_records_by_mirror ON sursa_records (mirror, key)")
)

func execAll(ctx context.Context, tx *sql.Tx, statements string) error {
	for statement := range strings.SplitSeq(statements, ";") {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func createSchema(ctx context.Context, tx *sql.Tx, dialect *strings.Replacer) error {
	return execAll(ctx, tx, dialect.Replace(sinceSchema1+sinceSchema2))
}

type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// readVersion returns the number of a schema that this release can open, and that has all its tables.
func readVersion(ctx context.Context, db querier) (version int, err error) {
	if err := db.QueryRowContext(ctx, "SELECT version FROM sursa_schema").Scan(&version); err != nil {
		return 0, fmt.Errorf("it is damaged, or is not a ledger: %w", err)
	}
	tables := "sursa_keys, sursa_records"
	switch {
	case version > schemaVersion:
		return 0, fmt.Errorf("it has schema %d, from a newer release, and this one reads up to schema %d; upgrade the program", version, schemaVersion)
	case version < 1:
		return 0, fmt.Errorf("it is damaged: there is no schema %d", version)
	case version > 1:
		tables += ", sursa_members, sursa_webhooks, sursa_mirrors"
	}
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM "+tables+" WHERE 1 = 0").Scan(new(int)); err != nil {
		return 0, fmt.Errorf("it is damaged: %w", err)
	}
	return version, nil
}
