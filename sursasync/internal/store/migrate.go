package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/ensure"
	"github.com/sursa-go/sursa/internal/once"
)

// upgrade brings the schema up to date, inside a transaction that keeps other openers out.
func upgrade(ctx context.Context, tx *sql.Tx, dialect *strings.Replacer) error {
	version, err := readVersion(ctx, tx)
	if err != nil || version == schemaVersion {
		return err
	}
	err = execAll(ctx, tx, "ALTER TABLE sursa_records RENAME TO sursa_records_1;"+dialect.Replace(sinceSchema2))
	if err == nil {
		err = migrateOwnEntries(ctx, tx, dialect)
	}
	if err == nil {
		err = migrateMirrors(ctx, tx, dialect)
	}
	if err == nil {
		err = execAll(ctx, tx, "DROP TABLE sursa_records_1; UPDATE sursa_schema SET version = 2")
	}
	if err != nil {
		return fmt.Errorf("it is left at schema 1, because its upgrade failed: %w", err)
	}
	return nil
}

// ownEntries picks the entries whose keys start with a space, which in schema 1 were among the callers' keys.
const ownEntries = "key = ' account' OR key LIKE ' sursa-go:webhook:%'"

func migrateOwnEntries(ctx context.Context, tx *sql.Tx, dialect *strings.Replacer) error {
	entries, err := readAll(ctx, tx, "FROM sursa_keys WHERE "+ownEntries, func(r *keyRow) []column {
		return slices.Concat(r.row().key, r.row().values())
	})
	if err != nil {
		return err
	}
	var rows []row
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.key, ensure.NamePrefix); ok {
			webhook, err := ensure.RowOf(entry.Entry)
			if err != nil {
				return err
			}
			rows = append(rows, (&webhookRow{entry.account, name, webhook}).row())
			continue
		}
		for position, member := range once.MembersIn(entry.Entry) {
			rows = append(rows, (&memberRow{entry.account, int64(position), once.NewVersion(), member}).row())
		}
	}
	for _, r := range rows {
		if err := insert(ctx, tx, dialect, r); err != nil {
			return err
		}
	}
	return execAll(ctx, tx, "DELETE FROM sursa_keys WHERE "+ownEntries)
}

// In schema 1, a record's content is a hash, "deleted" or "placeholder". Its state is
// "sending" while a write is in flight, and "gone" if there is as good as no row. A
// stray write is one that a killed run had in flight.
//
// The parameters are the time, and the longest that any write is now taken to be on its way.
const migrateRecords = `
INSERT INTO sursa_records (
	mirror, key, account, space, pending, version, touched_in, adopted,
	wanted, wanted_hash, claimed, claimed_hash, written, writers, claim_id, claimed_until, late_until,
	in_sursa, id, id_unsure, failure_reason, failure_status, changed_at, previous, stamp)
SELECT mirror_id, key, account, 0, NOT settled, 0, 0, FALSE,
	CASE WHEN leaving THEN 'removal' ELSE 'content' END,
	CASE WHEN leaving THEN '' ELSE content END,
	CASE WHEN mixed THEN 'mixed' WHEN content = 'deleted' THEN 'removal' WHEN leaving THEN 'placeholder' ELSE 'content' END,
	CASE WHEN mixed OR leaving THEN '' ELSE content END,
	settled, 0, 0, 0,
	CASE WHEN quiet_at > %[2]d THEN %[2]d ELSE quiet_at END,
	card_id <> '' OR state = 'matching', card_id, card_id_unsure OR card_id = '', '', 0, %[1]d, 0, version
FROM (
	SELECT old.*, m.id AS mirror_id,
		old.state = 'matching' AS settled,
		old.content IN ('deleted', 'placeholder') AS leaving,
		old.state <> 'matching' AND old.stray_until > %[1]d AND old.stray_content <> old.content AS mixed,
		CASE WHEN old.stray_until > old.late_until THEN old.stray_until ELSE old.late_until END AS quiet_at
	FROM sursa_records_1 AS old JOIN sursa_mirrors AS m ON m.account = old.account AND m.name = old.mirror
	WHERE old.state <> 'gone'
) AS records`

func migrateMirrors(ctx context.Context, tx *sql.Tx, dialect *strings.Replacer) error {
	mirrors, err := readAll(ctx, tx, "FROM sursa_records_1 GROUP BY account, mirror", func(m *Mirror) []column {
		return []column{{"account", (*text)(&m.Account)}, {"mirror", (*text)(&m.Name)}}
	})
	if err != nil {
		return err
	}
	for _, m := range mirrors {
		m.ID, m.Stamp = MirrorID(m.Account, m.Name), once.NewVersion()
		if err := insert(ctx, tx, dialect, m.row()); err != nil {
			return err
		}
	}
	now := time.Now()
	_, err = tx.ExecContext(ctx, fmt.Sprintf(migrateRecords, micros(now), micros(now.Add(ensure.LongestInFormat2))))
	return err
}

func readAll[R any](ctx context.Context, tx *sql.Tx, from string, columnsOf func(*R) []column) (all []R, err error) {
	var current R
	columns := columnsOf(&current)
	rows, err := tx.QueryContext(ctx, "SELECT "+namesOf(columns)+" "+from)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		err = rows.Scan(scanners(columns)...)
		all = append(all, current)
	}
	return all, errors.Join(err, rows.Close(), rows.Err())
}

func insert(ctx context.Context, tx *sql.Tx, dialect *strings.Replacer, r row) error {
	columns := slices.Concat(r.key, []column{previous(new(int64))}, r.values())
	given := dialect.Replace("(SELECT {JSON parameter} AS value) AS given")
	_, err := tx.ExecContext(ctx, "INSERT INTO "+r.table+" ("+namesOf(columns)+") SELECT "+joined(columns, ", ", element)+" FROM "+given, string(appendArray(nil, columns)))
	return err
}
