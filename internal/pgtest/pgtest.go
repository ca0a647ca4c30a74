// Package pgtest gives the tests of every module a PostgreSQL database of their own.
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/servertest"
)

const (
	// Variable holds the URL of a server on which tests may create databases.
	Variable = "SURSA_TEST_POSTGRES"
	// VariantVariable is "pgbouncer", "libpq" or "serializable", to reach each database in that way.
	VariantVariable = "SURSA_TEST_VARIANT"
)

// Driver is the name of the driver that tests should use, and must register.
func Driver() string {
	if os.Getenv(VariantVariable) == "libpq" {
		return "postgres"
	}
	return "pgx"
}

// NewDatabase returns the URL of an empty database, which lasts until the test
// ends. The caller registers the driver "pgx". Outside CI, a test with no server is skipped.
func NewDatabase(tb testing.TB) string {
	tb.Helper()
	address := NewPlainDatabase(tb)
	switch variant := os.Getenv(VariantVariable); variant {
	case "pgbouncer":
		return ThroughPgBouncer(tb, address)
	case "serializable":
		Exec(tb, "ALTER DATABASE "+NameIn(tb, address)+" SET default_transaction_isolation = serializable")
	case "libpq", "":
	default:
		tb.Fatalf("there is no variant %q", variant)
	}
	return address
}

// NewPlainDatabase is [NewDatabase] with no variant.
func NewPlainDatabase(tb testing.TB) string {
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

// NameIn returns the name of the database at a URL.
func NameIn(tb testing.TB, database string) string {
	address, err := url.Parse(database)
	expect.NoError(tb, err)
	return strings.TrimPrefix(address.Path, "/")
}

// ThroughPgBouncer returns a plain URL that reaches a database through a new PgBouncer in transaction mode.
func ThroughPgBouncer(tb testing.TB, database string) string {
	tb.Helper()
	server, err := url.Parse(database)
	expect.NoError(tb, err)
	program, address := servertest.Find(tb, "pgbouncer"), servertest.FreeAddress(tb)
	_, port, _ := net.SplitHostPort(address)
	login := "user=" + server.User.Username()
	if password, set := server.User.Password(); set {
		login += " password=" + password
	}
	settings := filepath.Join(tb.TempDir(), "pgbouncer.ini")
	expect.NoError(tb, os.WriteFile(settings, fmt.Appendf(nil, "[databases]\n* = host=%s port=%s %s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n",
		server.Hostname(), server.Port(), login, port), 0o600))
	args := []string{settings}
	if os.Getuid() == 0 {
		args = append(args, "-u", "nobody")
	}
	servertest.Start(tb, address, program, args...)
	return "postgres://anyone@" + address + server.Path + "?sslmode=disable"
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
