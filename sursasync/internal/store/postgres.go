package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sursa-go/sursa/internal/call"
)

const postgresConnections = 4

type postgres struct {
	connections connections
	// options go before a statement's parameters. Only pgx has any.
	options []any
}

// OpenPostgres opens the ledger on the search path.
func OpenPostgres(ctx context.Context, db *sql.DB, mode Mode) (*Store, error) {
	p := &postgres{connections: connections{pool: db}}
	if driver := reflect.Indirect(reflect.ValueOf(db.Driver())); driver.IsValid() && driver.Type().PkgPath() == "github.com/jackc/pgx/v5/stdlib" {
		// By default pgx prepares each statement under a name. That is a round trip
		// more on each connection, and fails behind a pooler.
		p.options = []any{pgx.QueryExecModeExec}
	}
	var state schemaState
	// Under a stricter isolation, we would not see what was made while we waited for the lock.
	err := inTransaction(ctx, db, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(tx *sql.Tx) (err error) {
		state, err = setUpPostgres(ctx, transaction{tx, p.options}, mode)
		return err
	})
	if err != nil {
		return nil, explain(err)
	}
	return newStore(mode.guard(p), "the PostgreSQL ledger", postgresConnections, state), nil
}

func setUpPostgres(ctx context.Context, tx transaction, mode Mode) (schemaState, error) {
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
	case !onPath && mode != Create:
		return schemaState{}, ErrNoLedger
	case !onPath:
		return schemaState{}, createSchema(ctx, tx, postgresSchema)
	case mode == ReadOnly:
		state, err := readSchema(ctx, tx)
		if err == nil && state.version != schemaVersion {
			err = errors.New("it is from an earlier release, and looking at it does not upgrade it; run one of its jobs first")
		}
		return state, err
	}
	// An upgrade must put its tables beside the others.
	if err := tx.exec(ctx, "SET LOCAL search_path = "+schema); err != nil {
		return schemaState{}, err
	}
	return upgrade(ctx, tx, postgresSchema)
}

func (p *postgres) run(ctx context.Context, statement string, args []any, read func(*sql.Rows) error) error {
	statement, args = p.bind(statement, args)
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

// bind makes a statement take one round trip. Given parameters, a driver such as lib/pq takes two,
// and between them a pooler can give it another client's statement. So it gets literals.
func (p *postgres) bind(statement string, args []any) (string, []any) {
	var b strings.Builder
	for i, part := range strings.Split(statement, "?") {
		switch {
		case i == 0:
		case p.options != nil:
			b.WriteString("$" + strconv.Itoa(i))
		default:
			b.WriteString(literal(args[i-1]))
		}
		b.WriteString(part)
	}
	if p.options == nil {
		return b.String(), nil
	}
	return b.String(), slices.Concat(p.options, args)
}

var escapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// literal takes a number or a stored text, which is valid UTF-8 with no NUL. The form E'…' reads
// the same under every setting, and gets its type as a parameter would.
func literal(value any) string { return "E'" + escapes.Replace(fmt.Sprint(value)) + "'" }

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
	if code := sqlState(err); code == "42501" || code == "3F000" { // the second is a schema that the role may not use
		return fmt.Errorf("the role lacks rights: it needs SELECT, INSERT, UPDATE and DELETE on the tables whose names start with sursa_, "+
			"and to make or upgrade them, it must own them and have CREATE on their schema: %w", err)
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

func (*postgres) longestPage() int { return 32000 }

func (*postgres) skipLocked() string { return " FOR UPDATE SKIP LOCKED" }

func (*postgres) lockFile(string) (unlock func(), sure bool, err error) { return func() {}, false, nil }

func (p *postgres) release() error {
	p.connections.giveAllBack()
	return nil
}
