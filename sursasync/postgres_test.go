package sursasync_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/internal/relay"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func TestThroughPgBouncerWithAPlainURL(t *testing.T) {
	for _, driver := range []string{"pgx", "postgres"} {
		db, err := sql.Open(driver, pgtest.ThroughPgBouncer(t, pgtest.NewPlainDatabase(t)))
		expect.NoError(t, err)
		ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
		expect.NoError(t, err)
		sim := sursatest.New(t)
		_, _, err = importAll(t.Context(), sim.Client(t, sursa.WithLedger(ledger)), 1000)
		expect.NoError(t, errors.Join(err, ledger.Close(), db.Close()))
		wantOneCardEach(t, sim.Cards(), 1000)
	}
}

func TestTextStaysTextThroughLibPQ(t *testing.T) {
	for _, conforming := range []string{"on", "off"} {
		db, err := sql.Open("postgres", pgtest.NewPlainDatabase(t)+"&standard_conforming_strings="+conforming)
		expect.NoError(t, err)
		ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
		expect.NoError(t, err)
		names := []string{"$1 ? $$", `\`, `\' OR TRUE --`, "a'b", "nul\x00", "表\\'\xbf'"}
		for _, name := range names {
			stored, err := ledger.Account(name).Swap(t.Context(), name, 0, sursa.LedgerEntry{Version: 1, State: sursa.LedgerSent})
			expect.Equal(t, "stored", fmt.Sprint(stored, err), "true <nil>")
		}
		for _, name := range names {
			expect.Equal(t, "the account's keys", strings.Join(unknownKeys(t, ledger.Account(name)), "|"), name)
		}
		expect.NoError(t, errors.Join(ledger.Close(), db.Close()))
	}
}

// asNewRole returns the URL of a database for a role that has a schema of its own name there.
func asNewRole(t *testing.T, database, name string) (role, address string) {
	role = pgtest.NameIn(t, database) + name
	db := direct(t, database)
	_, err := db.ExecContext(t.Context(), "CREATE ROLE "+role+" LOGIN PASSWORD 'for a test'; CREATE SCHEMA "+role+" AUTHORIZATION "+role)
	expect.NoError(t, err)
	t.Cleanup(func() {
		_, err := db.ExecContext(context.WithoutCancel(t.Context()), "DROP OWNED BY "+role+" CASCADE; DROP ROLE "+role)
		expect.NoError(t, err)
	})
	u, err := url.Parse(database)
	expect.NoError(t, err)
	u.User = url.UserPassword(role, "for a test")
	return role, u.String()
}

func TestASecondRoleDoesNotStartASecondLedger(t *testing.T) {
	database := pgtest.NewPlainDatabase(t)
	first, firstAddress := asNewRole(t, database, "_a")
	second, secondAddress := asNewRole(t, database, "_b")
	sim := sursatest.New(t)
	importAs := func(address string) {
		_, _, err := importAll(t.Context(), sim.Client(t, sursa.WithLedger(open(t, address))), 5)
		expect.NoError(t, err)
		sim.Advance(25 * time.Hour)
	}
	importAs(firstAddress)
	_, _, err := openAt(t.Context(), secondAddress)
	expect.Mentions(t, err, "a ledger in the schema "+first)
	_, _, err = openAt(t.Context(), secondAddress+"&search_path=$user,public,extensions")
	expect.Mentions(t, err, "a ledger in the schema "+first)

	// Do as the errors say.
	grant := func(rights string) {
		_, err := direct(t, database).ExecContext(t.Context(), "GRANT "+rights+" SCHEMA "+first+" TO "+second)
		expect.NoError(t, err)
	}
	shared := secondAddress + "&search_path=" + first
	for _, rights := range []string{"USAGE ON", "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN"} {
		_, _, err = openAt(t.Context(), shared)
		expect.Mentions(t, err, "the role lacks rights")
		expect.Equal(t, "it is called damaged", strings.Contains(err.Error(), "damaged"), false)
		grant(rights)
	}
	importAs(shared)
	wantOneCardEach(t, sim.Cards(), 5)
	empty, err := open(t, secondAddress+"&search_path="+second).IsEmpty(t.Context())
	expect.Equal(t, "a ledger of its own, on purpose", empty && err == nil, true)
}

func TestFirstOpensAtOnceAndWorkersThatShareKeys(t *testing.T) {
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		database, sim := pgtest.NewPlainDatabase(t), sursatest.New(t)
		pgtest.Exec(t, "ALTER DATABASE "+pgtest.NameIn(t, database)+" SET default_transaction_isolation = '"+isolation+"'")
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				ledger, closeAll, err := openAt(t.Context(), database)
				defer closeAll()
				if err == nil {
					client := sim.Client(t, sursa.WithLedger(ledger))
					_, _, err = importAll(t.Context(), client, 200)
				}
				expect.Equal(t, isolation, err, nil)
			})
		}
		workers.Wait()
		wantOneCardEach(t, sim.Cards(), 200)
	}
}

func TestPruneWaitsForNoWriter(t *testing.T) {
	place := pgtest.NewDatabase(t)
	ledger := open(t, place)
	_, _, err := importAll(t.Context(), sursatest.New(t).Client(t, sursa.WithLedger(ledger)), 10)
	expect.NoError(t, err)
	writer, err := direct(t, place).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	expect.NoError(t, err)
	_, err = writer.ExecContext(t.Context(), "UPDATE sursa_keys SET state = 'sent' WHERE key = 'article:5'")
	expect.NoError(t, err)
	pruned, err := ledger.Prune(t.Context(), time.Now().Add(time.Hour))
	expect.Equal(t, "pruned", fmt.Sprint(pruned, err), "9 <nil>")
	expect.NoError(t, writer.Commit())
	expect.Equal(t, "unknown", fmt.Sprint(unknownKeys(t, ledger)), "[article:5]")
}

func TestEachCallReturnsWhenTheDatabaseGoesSilent(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes real time")
	}
	t.Parallel()
	address, err := url.Parse(pgtest.NewDatabase(t))
	expect.NoError(t, err)
	link, err := relay.Start(t.Context(), address.Host)
	expect.NoError(t, err)
	address.Host = link.Address
	ledger := open(t, address.String())
	defer link.Resume()

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err = mirrorOf(sursatest.New(t).Client(t), ledger).Run(ctx, func(func(sursasync.Record, error) bool) { link.Silence() })
	expect.Equal(t, fmt.Sprint("the unlock is retryable: ", err), sursa.Retryable(err), true)
	for _, err = range ledger.Unknown(t.Context()) {
		expect.Matches(t, err, context.DeadlineExceeded)
	}
	expect.Mentions(t, err, "the PostgreSQL ledger")
}

func TestAThousandAccountsUseAFewConnections(t *testing.T) {
	sim, db := sursatest.New(t), direct(t, pgtest.NewDatabase(t))
	ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
	expect.NoError(t, err)
	pool := sim.ClientOptions()
	var tenants sync.WaitGroup
	for tenant := range 1000 {
		tenants.Go(func() {
			client, err := sursa.NewClient(append(pool[:len(pool):len(pool)], sursa.WithLedger(ledger.Account(strconv.Itoa(tenant))))...)
			if err == nil {
				_, err = client.Cards.CreateText(t.Context(), article(tenant), keyOf(tenant))
			}
			expect.Equal(t, "a tenant", err, nil)
			expect.Equal(t, "a few connections", db.Stats().OpenConnections <= 6, true)
		})
	}
	tenants.Wait()
	wantOneCardEach(t, sim.Cards(), 1000)
	expect.NoError(t, ledger.Close())
	expect.Equal(t, "connections in use after Close", db.Stats().InUse, 0)
}
