package store

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"strconv"
)

// A selection is some rows of a table, which are read a page at a time in the order of their column "key".
type selection struct {
	table string
	// scope picks the stretch of an index, and filter the rows in it. args are the parameters of both.
	scope, filter string
	args          []any
}

// Pages grow, so that a short list is quick and a long one takes few round trips.
const firstPage, longestPage = 2000, 32000

// page is the query for so many rows, whose keys come after a last parameter. It hides
// the filter and the limit from PostgreSQL's planner, which then follows the index.
// Seeing them, and with no statistics yet, it sorts all the remaining rows for every page.
func (sel selection) page(columns string, rows int) string {
	return "SELECT " + columns + " FROM " + sel.table + " WHERE " + sel.scope + " AND CASE WHEN " + sel.filter + " THEN TRUE END AND key > ?" +
		" ORDER BY key LIMIT (SELECT " + strconv.Itoa(rows) + ")"
}

// scan yields a selection. columnsOf must give the key first. The loop's body holds no connection or lock.
func scan[R any](ctx context.Context, s *Store, sel selection, columnsOf func(*R) []column) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		var current R
		var page []R
		columns := columnsOf(&current)
		key, into := columns[0].value.(*text), scanners(columns)
		for size := firstPage; ; size = min(4*size, longestPage) {
			page = page[:0]
			err := s.run(ctx, sel.page(namesOf(columns), size), append(slices.Clip(sel.args), key.stored()), func(rows *sql.Rows) error {
				err := rows.Scan(into...)
				page = append(page, current)
				return err
			})
			if err != nil {
				yield(*new(R), err)
				return
			}
			for _, r := range page {
				if !yield(r, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
		}
	}
}

// deleteAll goes a page at a time, so that running jobs get their turn to write.
func (s *Store) deleteAll(ctx context.Context, sel selection) (total int, err error) {
	statement := "DELETE FROM " + sel.table + " WHERE " + sel.scope + " AND " + sel.filter + " AND key IN (" + sel.page("key", firstPage) + ") RETURNING key"
	for last := ""; ; {
		deleted := 0
		err := s.run(ctx, statement, slices.Concat(sel.args, sel.args, []any{last}), func(rows *sql.Rows) error {
			var key string // as it is stored
			err := rows.Scan(&key)
			deleted, last = deleted+1, max(last, key)
			return err
		})
		if err != nil || deleted == 0 {
			return total, err
		}
		total += deleted
	}
}

// has reports whether a table has a row of an account.
func (s *Store) has(ctx context.Context, table, account string) (found bool, err error) {
	err = s.run(ctx, "SELECT 1 FROM "+table+" WHERE account = ? LIMIT 1", []any{text(account).stored()}, func(*sql.Rows) error {
		found = true
		return nil
	})
	return found, err
}

// IsEmpty reports whether an account has no key, member, webhook or record.
func (s *Store) IsEmpty(ctx context.Context, account string) (bool, error) {
	for _, table := range []string{"sursa_members", "sursa_keys", "sursa_webhooks", "sursa_records"} {
		if found, err := s.has(ctx, table, account); found || err != nil {
			return false, err
		}
	}
	return true, nil
}
