package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sursa-go/sursa/internal/call"
)

const postgresConnections = 4

type postgres struct {
	connections connections
	// options go before a statement's parameters.
	options []any
}

// OpenPostgres opens the ledger on the search path, and makes or upgrades its tables if need be.
func OpenPostgres(ctx context.Context, db *sql.DB) (*Store, error) {
	p := &postgres{connections: connections{pool: db}}
	if driver := reflect.Indirect(reflect.ValueOf(db.Driver())); driver.IsValid() && driver.Type().PkgPath() == "github.com/jackc/pgx/v5/stdlib" {
		// By default pgx prepares each statement under a name. That is a round trip
		// more on each connection, and fails behind a pooler.
		p.options = []any{pgx.QueryExecModeExec}
	}
	var state schemaState
	// Under a stricter isolation, we would not see what was made while we waited for the lock.
	err := inTransaction(ctx, db, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(tx *sql.Tx) (err error) {
		state, err = setUpPostgres(ctx, transaction{tx, p.options})
		return err
	})
	if err != nil {
		return nil, explain(err)
	}
	return newStore(p, "the PostgreSQL ledger", postgresConnections, state), nil
}

func setUpPostgres(ctx context.Context, tx transaction) (schemaState, error) {
	if err := tx.exec(ctx, "SELECT pg_advisory_xact_lock(hashtextextended('sursa_schema', 0))"); err != nil {
		return schemaState{}, err
	}
	// Not to_regclass, whose cache may not know of a table that was made while we waited.
	const find = `SELECT quote_ident(schemaname), schemaname = ANY (current_schemas(false)), strpos(current_setting('search_path'), '$user') > 0
		FROM pg_tables WHERE tablename = 'sursa_schema' ORDER BY array_position(current_schemas(false), schemaname) NULLS LAST LIMIT 1`
	var schema string
	var onPath, pathVariesByRole bool
	err := tx.row(ctx, find).Scan(&schema, &onPath, &pathVariesByRole)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return schemaState{}, err
	case !onPath && pathVariesByRole:
		return schemaState{}, fmt.Errorf("the database has a ledger in the schema %s, which this role does not see, and a second would make every card again; "+
			"set search_path to that schema, or to another one if this job is to have a ledger of its own", schema)
	case !onPath:
		return schemaState{}, createSchema(ctx, tx, postgresSchema)
	}
	// An upgrade must put its tables beside the others.
	if err := tx.exec(ctx, "SET LOCAL search_path = "+schema); err != nil {
		return schemaState{}, err
	}
	return upgrade(ctx, tx, postgresSchema)
}

func (p *postgres) run(ctx context.Context, statement string, args []any, read func(*sql.Rows) error) error {
	statement, args = numbered(statement), append(p.options[:len(p.options):len(p.options)], args...)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := p.connections.with(ctx, func(conn *sql.Conn) error {
			rows, err := conn.QueryContext(ctx, statement, args...)
			if err != nil {
				return err
			}
			return read(rows)
		})
		// Under repeatable read or serializable, the server undoes a statement that meets another, and asks for it again.
		if sqlState(err) != "40001" {
			return explain(err)
		}
		call.Sleep(ctx, rand.N(pause))
	}
}

func numbered(statement string) string {
	var b strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			b.WriteString("$" + strconv.Itoa(i))
		}
		b.WriteString(part)
	}
	return b.String()
}

// sqlState returns the server's code for an error, as pgx and lib/pq give it.
func sqlState(err error) string {
	type coded interface {
		error
		SQLState() string
	}
	if e, ok := errors.AsType[coded](err); ok {
		return e.SQLState()
	}
	return ""
}

// explain names the cause of the errors whose own text does not.
func explain(err error) error {
	switch sqlState(err) {
	case "42501", "3F000": // the second is a schema that the role may not use
		return fmt.Errorf("the role lacks rights: it needs SELECT, INSERT, UPDATE and DELETE on the tables whose names start with sursa_, "+
			"and to make or upgrade them, it must own them and have CREATE on their schema: %w", err)
	case "42P05", "26000", "08P01", "22P02": // the last is one statement given another's parameters
		return fmt.Errorf("behind a pooler such as PgBouncer, add default_query_exec_mode=exec to the URL for pgx, or binary_parameters=yes for lib/pq: %w", err)
	}
	return err
}

func (*postgres) given() string {
	return "jsonb_array_elements(CAST(CAST(? AS TEXT) AS JSONB)) AS given (value)"
}

// join leaves the planner no choice. Given a plain join, it reads the whole of a
// table that its statistics have not met yet, for every lookup.
func (*postgres) join(table, condition string) string {
	return " LEFT JOIN LATERAL (SELECT * FROM " + table + " WHERE " + condition + " LIMIT 1) AS " + table + " ON TRUE"
}

func (*postgres) skipLocked() string { return " FOR UPDATE SKIP LOCKED" }

func (*postgres) lockFile(string) (unlock func(), sure bool, err error) { return func() {}, false, nil }

func (p *postgres) release() error {
	p.connections.giveAllBack()
	return nil
}
