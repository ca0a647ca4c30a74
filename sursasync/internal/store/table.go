package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The SQL in this file serves both databases. Each statement takes all its rows in
// one parameter, as JSON, so its text is the same whatever their number.

// A row ties the fields of a Go value to the columns of a table.
type row struct {
	table string
	key   []column
	// stamp differs after each change.
	stamp column
	rest  []column
	// strict refuses to replace a row that has been deleted.
	strict bool
}

type column struct {
	name  string
	value value
}

func (r row) values() []column { return append([]column{r.stamp}, r.rest...) }

func (r row) all() []column { return slices.Concat(r.key, r.values()) }

// joined writes something for each column, with sep between.
func joined(columns []column, sep string, write func(i int, c column) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = write(i, c)
	}
	return strings.Join(parts, sep)
}

func namesOf(columns []column) string {
	return joined(columns, ", ", func(_ int, c column) string { return c.name })
}

func scanners(columns []column) []any {
	into := make([]any, len(columns))
	for i, c := range columns {
		into[i] = c.value
	}
	return into
}

// appendArray writes the columns' values as a JSON array.
func appendArray(b []byte, columns []column) []byte {
	b = append(b, '[')
	for _, c := range columns {
		b = append(c.value.appendJSON(b), ',')
	}
	b[len(b)-1] = ']'
	return b
}

// element is the SQL for a column at a place in such an array.
func element(place int, c column) string {
	return fmt.Sprintf("CAST(given.value->>%d AS %s)", place, c.value.sqlType())
}

// matching is the condition that finds r's row by a key that starts at a place in the array.
func (r row) matching(place int) string {
	return joined(r.key, " AND ", func(i int, c column) string { return r.table + "." + c.name + " = " + element(place+i, c) })
}

func arrayOf(arrays [][]byte) string { return "[" + string(bytes.Join(arrays, []byte(","))) + "]" }

// A placed is a value and its place among those of one statement.
type placed[R any] struct {
	place int
	value R
}

// newLookup returns a group that takes values whose keys are set, and fills each from one row of each of some tables.
func newLookup[R any](s *Store, rowsOf func(*R) []row) *group[R, R] {
	columnsOf := func(p *placed[R], pick func(row) []column) []column {
		columns := []column{{value: (*count)(&p.place)}}
		for _, r := range rowsOf(&p.value) {
			columns = append(columns, pick(r)...)
		}
		return columns
	}
	statement, tables, keyAt := "SELECT "+element(0, column{value: new(count)}), " FROM "+s.db.given(), 1
	for _, r := range rowsOf(new(R)) {
		statement += ", " + joined(r.values(), ", ", func(_ int, c column) string { return r.table + "." + c.name })
		tables += s.db.join(r.table, r.matching(keyAt))
		keyAt += len(r.key)
	}
	statement += tables

	return &group[R, R]{store: s, run: func(ctx context.Context, wanted []R) ([]R, error) {
		var current placed[R]
		keys, arrays := columnsOf(&current, func(r row) []column { return r.key }), make([][]byte, len(wanted))
		for i, value := range wanted {
			current = placed[R]{i, value}
			arrays[i] = appendArray(nil, keys)
		}
		rows, _, err := query(ctx, s.db, func(p *placed[R]) []column { return columnsOf(p, row.values) }, statement, arrayOf(arrays))
		if err != nil {
			return nil, err
		}
		found := make([]R, len(wanted))
		for _, p := range rows {
			found[p.place] = p.value
		}
		return found, nil
	}}
}

// A table loads and swaps rows, many in one statement and so with one flush to disk.
type table[R any] struct {
	store *Store
	rowOf func(*R) row
	// swapping stores each row whose stamp is still the one in its column "previous".
	swapping string
	loads    *group[R, R]
	swaps    group[change[R], bool]
}

type change[R any] struct {
	old   int64
	value R
}

func previous(stamp *int64) column { return column{"previous", (*number)(stamp)} }

func newTable[R any](s *Store, rowOf func(*R) row) *table[R] {
	t := &table[R]{store: s, rowOf: rowOf, loads: newLookup(s, func(r *R) []row { return []row{rowOf(r)} })}
	t.swaps.store, t.swaps.run = s, t.swapAll

	r := rowOf(new(R))
	changing := append([]column{previous(new(int64))}, r.values()...)
	all := slices.Concat(r.key, changing)
	mayInsert := "TRUE"
	if r.strict {
		mayInsert = element(len(r.key), changing[0]) + " = 0 OR (SELECT TRUE FROM " + r.table + " WHERE " + r.matching(0) + ")"
	}
	// A row that has the new stamp was stored by this very swap, which has been sent again.
	stamp := r.table + "." + r.stamp.name
	t.swapping = "INSERT INTO " + r.table + " (" + namesOf(all) + ") SELECT " + joined(all, ", ", element) + " FROM " + s.db.given() + " WHERE " + mayInsert +
		" ON CONFLICT (" + namesOf(r.key) + ") DO UPDATE SET " + joined(changing, ", ", func(_ int, c column) string { return c.name + " = excluded." + c.name }) +
		" WHERE " + stamp + " IN (excluded.previous, excluded." + r.stamp.name + ") RETURNING " + namesOf(r.key)
	return t
}

// load returns what is stored under wanted's key, or zeros. It leaves the key out.
func (t *table[R]) load(ctx context.Context, wanted R) (R, error) { return t.loads.do(ctx, wanted) }

func (t *table[R]) swap(ctx context.Context, old int64, value R) (bool, error) {
	return t.swaps.do(ctx, change[R]{old, value})
}

func (t *table[R]) swapAll(ctx context.Context, changes []change[R]) ([]bool, error) {
	var current change[R]
	r := t.rowOf(&current.value)
	all := slices.Concat(r.key, []column{previous(&current.old)}, r.values())
	waiting := map[string][]int{} // by key
	for i := range changes {
		current = changes[i]
		key := string(appendArray(nil, r.key))
		waiting[key] = append(waiting[key], i)
	}

	// A statement can change a row only once, so further changes to it take further turns.
	stored := make([]bool, len(changes))
	for len(waiting) > 0 {
		var arrays [][]byte
		for _, queue := range waiting {
			current = changes[queue[0]]
			arrays = append(arrays, appendArray(nil, all))
		}
		slices.SortFunc(arrays, bytes.Compare) // locking rows in one order keeps two processes from deadlock
		swapped, repeated, err := query(ctx, t.store.db, func(value *R) []column { return t.rowOf(value).key }, t.swapping, arrayOf(arrays))
		if err != nil {
			return nil, err
		}
		if repeated && len(swapped) < len(arrays) { // the first try may have stored a row that has changed again since
			return nil, errors.New("the connection was lost, and a change may or may not have been stored")
		}
		for _, current.value = range swapped {
			key := string(appendArray(nil, r.key))
			stored[waiting[key][0]] = true
			waiting[key] = waiting[key][:1] // the others cannot know the new stamp
		}
		for key, queue := range waiting {
			waiting[key] = queue[1:]
			if len(queue) == 1 {
				delete(waiting, key)
			}
		}
	}
	return stored, nil
}
