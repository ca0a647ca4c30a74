package main

import (
	"context"
	"database/sql"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/relay"
	"github.com/sursa-go/sursa/sursasync"
)

var postgresURL = flag.String("postgres", os.Getenv("SURSA_TEST_POSTGRES"), "also time a ledger in the throwaway database at this `URL`")

// A store is one new ledger, which can be opened as often as one likes.
type store struct {
	name string
	open func() *sursasync.Ledger
	// near runs work with no delay before the database, to set up what is not timed.
	near func(work func())
}

var distances = []time.Duration{0, 5 * time.Millisecond, 20 * time.Millisecond}

func eachStore(ctx context.Context, distances []time.Duration, work func(store)) {
	if !skips("SQLite") {
		folder := must(os.MkdirTemp("", "sursa-bench-"))
		open := func() *sursasync.Ledger { return must(sursasync.OpenLedger(ctx, filepath.Join(folder, "sursa.db"))) }
		work(store{"SQLite", open, func(work func()) { work() }})
		check(os.RemoveAll(folder))
	}
	for _, roundTrip := range distances {
		name := "PostgreSQL, " + roundTrip.String() + " away"
		if roundTrip == 0 {
			name = "PostgreSQL, local"
		}
		if *postgresURL != "" && !skips(name) {
			onPostgres(ctx, name, roundTrip, work)
		}
	}
}

// onPostgres uses a *sql.DB with its default settings.
func onPostgres(ctx context.Context, name string, roundTrip time.Duration, work func(store)) {
	address := must(url.Parse(*postgresURL))
	near := func(work func()) { work() }
	if roundTrip > 0 {
		link := must(relay.Start(ctx, address.Host))
		link.SetRoundTrip(roundTrip)
		address.Host = link.Address
		near = func(work func()) {
			link.SetRoundTrip(0)
			defer link.SetRoundTrip(roundTrip)
			work()
		}
	}
	db, account := must(sql.Open("pgx", address.String())), sursa.NewKey()[:8]
	defer db.Close()
	work(store{name, func() *sursasync.Ledger { return must(sursasync.OpenPostgresLedger(ctx, db)).Account(account) }, near})
}
