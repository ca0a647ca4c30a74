package sursasync

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
)

// Everything in this file is a stored format. A change needs a new version, a
// migration, and the sample in testdata to go on opening.
const schemaVersion = 1

// In each table, previous is the version that a row replaced. It is what lets one
// statement compare and swap many rows. Times are Unix microseconds, or 0.
const schema = `
CREATE TABLE sursa_schema (version BIGINT NOT NULL);
CREATE TABLE sursa_keys (
	account TEXT %[1]s NOT NULL, key TEXT %[1]s NOT NULL, previous BIGINT NOT NULL, version BIGINT NOT NULL,
	state TEXT NOT NULL, operation TEXT NOT NULL, request TEXT NOT NULL, generation BIGINT NOT NULL, rejected BOOLEAN NOT NULL,
	first_attempt_at BIGINT NOT NULL, credential TEXT NOT NULL, host TEXT NOT NULL, id TEXT NOT NULL,
	PRIMARY KEY (account, key)
) %[2]s;
CREATE TABLE sursa_records (
	account TEXT %[1]s NOT NULL, key TEXT %[1]s NOT NULL, previous BIGINT NOT NULL, version BIGINT NOT NULL,
	mirror TEXT NOT NULL, state TEXT NOT NULL, content TEXT NOT NULL, card_id TEXT NOT NULL, card_id_unsure BOOLEAN NOT NULL,
	late_until BIGINT NOT NULL, stray_content TEXT NOT NULL, stray_until BIGINT NOT NULL,
	PRIMARY KEY (account, key)
) %[2]s;
INSERT INTO sursa_schema VALUES (1)`

func keysTable(s *store) *table[sursa.LedgerEntry] {
	return newTable(s, "sursa_keys", "version, state, operation, request, generation, rejected, first_attempt_at, credential, host, id",
		func(e *sursa.LedgerEntry) []any {
			return []any{
				&e.Version, (*text)(&e.State), (*text)(&e.Operation), (*text)(&e.Request), &e.Generation, &e.Rejected,
				(*moment)(&e.FirstAttemptAt), (*text)(&e.Credential), (*text)(&e.Host), (*text)(&e.ID),
			}
		})
}

func recordsTable(s *store) *table[mirrored] {
	return newTable(s, "sursa_records", "version, mirror, state, content, card_id, card_id_unsure, late_until, stray_content, stray_until",
		func(m *mirrored) []any {
			return []any{
				&m.version, (*text)(&m.mirror), (*text)(&m.state), (*text)(&m.content), (*text)(&m.cardID), &m.cardIDUnsure,
				(*moment)(&m.lateUntil), (*text)(&m.strayContent), (*moment)(&m.strayUntil),
			}
		})
}

func createSchema(ctx context.Context, tx *sql.Tx, collation, tableOptions string) error {
	for statement := range strings.SplitSeq(fmt.Sprintf(schema, collation, tableOptions), ";") {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func checkSchema(ctx context.Context, db *sql.DB) error {
	var version, rows int
	if err := db.QueryRowContext(ctx, "SELECT version FROM sursa_schema").Scan(&version); err != nil {
		return fmt.Errorf("it is damaged, or is not a ledger: %w", err)
	}
	if version != schemaVersion {
		return fmt.Errorf("it has schema %d, from a newer release, and this one reads schema %d; upgrade the program", version, schemaVersion)
	}
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM sursa_keys k, sursa_records r WHERE k.previous = r.previous AND 1 = 0").Scan(&rows); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

// A text is stored as it is, or in Go's quoted form if it starts with a quote or
// holds what PostgreSQL refuses. One bad value would fail a whole group of writes.
type text string

func (t text) stored() string {
	s := string(t)
	if strings.HasPrefix(s, `"`) || strings.Contains(s, "\x00") || !utf8.ValidString(s) {
		return strconv.QuoteToASCII(s)
	}
	return s
}

func (t text) Value() (driver.Value, error) { return t.stored(), nil }

func (t *text) Scan(value any) (err error) {
	var s sql.NullString
	if plain, ok := value.(string); ok {
		s.String = plain
	} else if err := s.Scan(value); err != nil {
		return err
	}
	if strings.HasPrefix(s.String, `"`) {
		s.String, err = strconv.Unquote(s.String)
	}
	*t = text(s.String)
	return err
}

// maxKeyBytes leaves room for the account in a row of a PostgreSQL index.
const maxKeyBytes = 2000

// bounded replaces a long name with its hash.
func bounded(name string) string {
	if len(name) > 64 {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name)))
	}
	return name
}

type moment time.Time

func (m moment) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMicro(), nil
}

func (m *moment) Scan(value any) error {
	micros, ok := value.(int64)
	if !ok {
		return errors.New("a time is not a whole number")
	}
	if *m = (moment{}); micros != 0 {
		*m = moment(time.UnixMicro(micros).UTC())
	}
	return nil
}
