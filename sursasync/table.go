package sursasync

import (
	"cmp"
	"context"
	"database/sql"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A table holds one value for each account and key. Its SQL serves both databases.
type table[Value any] struct {
	store         *store
	name, columns string
	fields        func(*Value) []any // pointers, one for each of the columns
	onConflict    string
	swaps         group[change[Value], bool]
}

type change[Value any] struct {
	address
	old   int64
	value Value
}

type address struct{ account, key text }

type row[Value any] struct {
	key   string
	value Value
}

const pageRows = 2000

// onePage ends a query for the next rows that meet a condition. It hides both from
// PostgreSQL's planner, which then follows the index. Seeing them, and with no
// statistics yet, it sorts all the remaining rows for every page.
func onePage(condition string) string {
	return " AND CASE WHEN " + condition + " THEN TRUE END ORDER BY key LIMIT (SELECT " + strconv.Itoa(pageRows) + ")"
}

func newTable[Value any](s *store, name, columns string, fields func(*Value) []any) *table[Value] {
	t := &table[Value]{store: s, name: name, columns: columns, fields: fields}
	t.onConflict = " ON CONFLICT (account, key) DO UPDATE SET previous = excluded.previous"
	for column := range strings.SplitSeq(columns, ", ") {
		t.onConflict += ", " + column + " = excluded." + column
	}
	t.onConflict += " WHERE " + name + ".version = excluded.previous RETURNING account, key"
	t.swaps.run = t.swapAll
	return t
}

func list(item string, n int) string { return strings.Repeat(item+", ", n-1) + item }

// swapAll makes one statement, and so one commit, of all changes. Of several to
// one row only the first is tried, which leaves the others to look again.
func (t *table[Value]) swapAll(ctx context.Context, changes []change[Value]) ([]bool, error) {
	first := make(map[address]int, len(changes))
	order := make([]int, 0, len(changes))
	for i, c := range changes {
		if _, again := first[c.address]; !again {
			first[c.address], order = i, append(order, i)
		}
	}
	// Locking rows in one order keeps two processes from deadlock.
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(changes[i].account, changes[j].account), cmp.Compare(changes[i].key, changes[j].key))
	})
	var args []any
	for _, i := range order {
		c := &changes[i]
		args = append(append(args, c.account, c.key, c.old), t.fields(&c.value)...)
	}
	values := list("("+list("?", len(args)/len(order))+")", len(order))
	stored := make([]bool, len(changes))
	return stored, t.store.run(ctx, "INSERT INTO "+t.name+" (account, key, previous, "+t.columns+") VALUES "+values+t.onConflict, args,
		func(rows *sql.Rows) error {
			var at address
			err := rows.Scan(&at.account, &at.key)
			stored[first[at]] = err == nil
			return err
		})
}

// An accountTable is one account's part of a table.
type accountTable[Value any] struct {
	*table[Value]
	account text
	loads   group[string, Value]
}

func (t *table[Value]) in(account string) *accountTable[Value] {
	a := &accountTable[Value]{table: t, account: text(account)}
	a.loads.run = a.loadAll
	return a
}

func (t *accountTable[Value]) load(ctx context.Context, key string) (Value, error) {
	return t.loads.do(ctx, key)
}

func (t *accountTable[Value]) swap(ctx context.Context, key string, old int64, value Value) (bool, error) {
	return t.swaps.do(ctx, change[Value]{address{t.account, text(key)}, old, value})
}

func (t *accountTable[Value]) loadAll(ctx context.Context, keys []string) ([]Value, error) {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = text(key).stored()
	}
	found, err := t.selectFrom(ctx, t.store.rowsByKey(t.name, len(keys)), args)
	values := make([]Value, len(keys))
	for _, row := range found {
		for i, key := range keys {
			if key == row.key {
				values[i] = row.value
			}
		}
	}
	return values, err
}

// selectFrom gives the account as the first parameter.
func (t *accountTable[Value]) selectFrom(ctx context.Context, source string, args []any) (found []row[Value], err error) {
	var next row[Value]
	into := append([]any{(*text)(&next.key)}, t.fields(&next.value)...)
	err = t.store.run(ctx, "SELECT key, "+t.columns+" FROM "+source, append([]any{t.account}, args...),
		func(rows *sql.Rows) error {
			err := rows.Scan(into...)
			found = append(found, next)
			return err
		})
	return found, err
}

// scan yields the rows whose keys are from or later and that meet a condition. It
// reads a page at a time, so the loop's body holds no connection or lock.
func (t *accountTable[Value]) scan(ctx context.Context, from, condition string, args ...any) iter.Seq2[row[Value], error] {
	return func(yield func(row[Value], error) bool) {
		for bound, key := "AND key >= ?", from; ; {
			page, err := t.selectFrom(ctx, t.name+" WHERE account = ? "+bound+onePage(condition), append([]any{text(key)}, args...))
			if err != nil {
				yield(row[Value]{}, err)
				return
			}
			for _, r := range page {
				if !yield(r, nil) {
					return
				}
			}
			if len(page) < pageRows {
				return
			}
			bound, key = "AND key > ?", page[len(page)-1].key
		}
	}
}

// deleteWhere goes a page at a time, so that running jobs get their turn to write.
func (t *accountTable[Value]) deleteWhere(ctx context.Context, from, condition string, args ...any) (total int, err error) {
	for {
		deleted, last := 0, from
		err := t.store.run(ctx, "DELETE FROM "+t.name+" WHERE account = ? AND "+condition+" AND key IN (SELECT key FROM "+t.name+
			" WHERE account = ? AND key >= ?"+onePage(condition)+") RETURNING key",
			slices.Concat([]any{t.account}, args, []any{t.account, from}, args),
			func(rows *sql.Rows) error {
				var key string // as it is stored
				err := rows.Scan(&key)
				deleted, last = deleted+1, max(last, key)
				return err
			})
		if err != nil || deleted == 0 {
			return total, err
		}
		total, from = total+deleted, last
	}
}
