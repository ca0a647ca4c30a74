package store

import (
	"context"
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
	// after is the key that a scan starts after.
	after string
}

func ofAccount(table, account, filter string, args ...any) selection {
	return selection{table: table, scope: "account = ?", filter: filter, args: append([]any{text(account).stored()}, args...)}
}

func ofMirror(mirror int64, filter string, args ...any) selection {
	return selection{table: "sursa_records", scope: "mirror = ?", filter: filter, args: append([]any{mirror}, args...)}
}

// Pages grow up to the database's longest, so that a short list is quick and a long one takes few round trips.
const firstPage = 2000

// page is the query for so many rows, whose keys come after a last parameter. It hides
// the filter and the limit from PostgreSQL's planner, which then follows the index.
// Seeing them, and with no statistics yet, it sorts all the remaining rows for every page.
func (sel selection) page(columns string, rows int) string {
	return "SELECT " + columns + " FROM " + sel.table + " WHERE " + sel.scope + " AND CASE WHEN " + sel.filter + " THEN TRUE END AND key > ?" +
		" ORDER BY key LIMIT (SELECT " + strconv.Itoa(rows) + ")"
}

// scan yields a selection. columnsOf must include "key". The loop's body holds no connection or lock.
func scan[R any](ctx context.Context, s *Store, sel selection, columnsOf func(*R) []column) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		pages := make(chan []R) // so that the next is read while this one is used
		var err error
		go func() {
			defer close(pages)
			err = readPages(ctx, s, sel, columnsOf, pages)
		}()
		for page := range pages {
			for _, r := range page {
				if !yield(r, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(*new(R), err)
		}
	}
}

func readPages[R any](ctx context.Context, s *Store, sel selection, columnsOf func(*R) []column, pages chan<- []R) error {
	var last R
	columns := columnsOf(&last)
	key := columns[slices.IndexFunc(columns, func(c column) bool { return c.name == "key" })].value.(*text)
	*key = text(sel.after)
	for size := firstPage; ; size = min(4*size, s.db.longestPage()) {
		page, err := fetch(ctx, s, columnsOf, sel.page(namesOf(columns), size), append(slices.Clip(sel.args), key.stored())...)
		if err != nil {
			return err
		}
		select {
		case pages <- page:
		case <-ctx.Done():
			return ctx.Err()
		}
		if len(page) < size {
			return nil
		}
		last = page[len(page)-1]
	}
}

// deleteAll goes a page at a time, so that running jobs get their turn to write. It skips rows that are being written.
func (s *Store) deleteAll(ctx context.Context, sel selection) (total int, err error) {
	statement := "DELETE FROM " + sel.table + " WHERE " + sel.scope + " AND (" + sel.filter + ") AND key IN (" + sel.page("key", firstPage) + s.db.skipLocked() + ") RETURNING key"
	for last := ""; ; {
		keys, err := fetch(ctx, s, oneText, statement, slices.Concat(sel.args, sel.args, []any{last})...)
		if err != nil || len(keys) == 0 {
			return total, err
		}
		total += len(keys)
		for _, key := range keys {
			last = max(last, text(key).stored())
		}
	}
}
