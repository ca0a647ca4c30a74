package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/ensure"
	"github.com/sursa-go/sursa/internal/once"
)

// upgrade brings the schema up to date, inside a transaction that keeps other openers out.
func upgrade(ctx context.Context, tx transaction, dialect *strings.Replacer) (schemaState, error) {
	state, err := readSchema(ctx, tx)
	if err != nil || state.version == schemaVersion {
		return state, err
	}
	if state.version == 1 {
		err = migrateTo2(ctx, tx, dialect)
	}
	if err != nil {
		return state, fmt.Errorf("it is left at schema %d, because its upgrade failed: %w", state.version, err)
	}
	return schemaState{version: schemaVersion}, nil
}

func migrateTo2(ctx context.Context, tx transaction, dialect *strings.Replacer) error {
	err := tx.exec(ctx, "ALTER TABLE sursa_records RENAME TO sursa_records_1;"+dialect.Replace(sinceSchema2))
	if err == nil {
		err = migrateOwnEntries(ctx, tx, dialect)
	}
	if err == nil {
		err = migrateMirrors(ctx, tx, dialect)
	}
	if err == nil {
		err = tx.exec(ctx, "DROP TABLE sursa_records_1")
	}
	return err
}

// ownEntries picks the entries whose keys start with a space, which in schema 1 were among the callers' keys.
const ownEntries = "key = ' account' OR key LIKE ' sursa-go:webhook:%'"

func migrateOwnEntries(ctx context.Context, tx transaction, dialect *strings.Replacer) error {
	entries, err := selectAll(ctx, tx, "FROM sursa_keys WHERE "+ownEntries, func(r *keyRow) []column {
		return r.row().all()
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
			if latest := time.Now().Add(ensure.LongestInFormat2); webhook.LateUntil.After(latest) {
				webhook.LateUntil = latest
			}
			rows = append(rows, (&webhookRow{entry.account, name, webhook}).row())
			continue
		}
		for _, member := range memberRowsOf(entry.account, entry.Entry) {
			rows = append(rows, member.row())
		}
	}
	for _, r := range rows {
		if err := insert(ctx, tx, dialect, r); err != nil {
			return err
		}
	}
	return tx.exec(ctx, "DELETE FROM sursa_keys WHERE "+ownEntries)
}

// In schema 1, a record's content is a hash, "deleted" or "placeholder". Its state is
// "sending" while a write is in flight, and "gone" if there is as good as no row. A
// stray write is one that a killed run had in flight.
const oldRecords = `(
	SELECT old.*, m.id AS mirror_id,
		old.state = 'matching' AS written,
		old.content IN ('deleted', 'placeholder') AS leaving,
		old.state <> 'matching' AND old.stray_until > {now} AND old.stray_content <> old.content AS mixed,
		CASE WHEN old.stray_until > old.late_until THEN old.stray_until ELSE old.late_until END AS quiet_at
	FROM sursa_records_1 AS old JOIN sursa_mirrors AS m ON m.account = old.account AND m.name = old.mirror
	WHERE old.state <> 'gone'
) AS records`

// newRecords gives each column of schema 2 in terms of oldRecords.
var newRecords = map[string]string{
	"mirror": "mirror_id", "key": "key", "account": "account", "stamp": "version", "changed_at": "{now}",

	"wanted":       "CASE WHEN leaving THEN 'removal' ELSE 'content' END",
	"wanted_hash":  "CASE WHEN leaving THEN '' ELSE content END",
	"claimed":      "CASE WHEN mixed THEN 'mixed' WHEN content = 'deleted' THEN 'removal' WHEN leaving THEN 'placeholder' ELSE 'content' END",
	"claimed_hash": "CASE WHEN mixed OR leaving THEN '' ELSE content END",
	"written":      "written",
	"pending":      "leaving OR NOT written", // a finished delete left no row
	"late_until":   "CASE WHEN quiet_at > {latest} THEN {latest} ELSE quiet_at END",
	"in_sursa":     "written OR card_id <> ''",
	"id":           "card_id",
	"id_unsure":    "card_id_unsure OR card_id = ''",

	"space": "0", "previous": "0", "version": "0", "touched_in": "0", "adopted": "FALSE",
	"writers": "0", "claim_id": "0", "claimed_until": "0", "failure_reason": "''", "failure_status": "0",
}

func migrateMirrors(ctx context.Context, tx transaction, dialect *strings.Replacer) error {
	mirrors, err := selectAll(ctx, tx, "FROM sursa_records_1 GROUP BY account, mirror", func(m *Mirror) []column {
		return []column{{"account", (*text)(&m.Account)}, {"mirror", (*text)(&m.Name)}}
	})
	if err != nil {
		return err
	}
	for _, m := range mirrors {
		m.ID, m.Stamp = MirrorID(m.Account, m.Name), once.NewStamp()
		if err := insert(ctx, tx, dialect, m.row()); err != nil {
			return err
		}
	}
	var names, values []string
	for name, value := range newRecords {
		names, values = append(names, name), append(values, value)
	}
	now := time.Now()
	times := strings.NewReplacer("{now}", fmt.Sprint(micros(now)), "{latest}", fmt.Sprint(micros(now.Add(ensure.LongestInFormat2))))
	return tx.exec(ctx, times.Replace("INSERT INTO sursa_records ("+strings.Join(names, ", ")+") SELECT "+strings.Join(values, ", ")+" FROM "+oldRecords))
}

func selectAll[R any](ctx context.Context, tx transaction, from string, columnsOf func(*R) []column) ([]R, error) {
	rows, err := tx.querier.QueryContext(ctx, "SELECT "+namesOf(columnsOf(new(R)))+" "+from, tx.options...)
	if err != nil {
		return nil, err
	}
	return readAll(rows, columnsOf)
}

func insert(ctx context.Context, tx transaction, dialect *strings.Replacer, r row) error {
	columns := slices.Concat(r.key, []column{previous(new(int64))}, r.values())
	given := dialect.Replace("(SELECT {JSON parameter} AS value) AS given")
	return tx.exec(ctx, "INSERT INTO "+r.table+" ("+namesOf(columns)+") SELECT "+joined(columns, ", ", element)+" FROM "+given, string(appendArray(nil, columns)))
}
