// Package pgtest gives the tests of every module a PostgreSQL database of their own.
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
)

// Variable holds the URL of a server on which tests may create databases.
const Variable = "SURSA_TEST_POSTGRES"

// NewDatabase returns the URL of an empty database, which lasts until the test
// ends. The caller registers the driver "pgx". Outside CI, a test with no server is skipped.
func NewDatabase(tb testing.TB) string {
	tb.Helper()
	address, err := url.Parse(os.Getenv(Variable))
	if os.Getenv(Variable) == "" && os.Getenv("CI") == "" {
		tb.Skip(Variable + " is not set")
	} else if err != nil || address.Host == "" {
		tb.Fatal(Variable + " must be the URL of a PostgreSQL server")
	}
	name := "sursa_test_" + strings.ToLower(rand.Text())
	Exec(tb, "CREATE DATABASE "+name)
	tb.Cleanup(func() { Exec(tb, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = name
	return address.String()
}

// Exec runs a statement on the server, outside any test's database.
func Exec(tb testing.TB, statement string) {
	tb.Helper()
	db, err := sql.Open("pgx", os.Getenv(Variable))
	if err == nil {
		defer db.Close()
		_, err = db.ExecContext(context.WithoutCancel(tb.Context()), statement)
	}
	if err != nil {
		tb.Fatal(err)
	}
}
