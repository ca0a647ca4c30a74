package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// clientOptions point a client at the server, or at a new simulator.
func (a *app) clientOptions() ([]sursa.Option, error) {
	pool := sursa.NewBaseTransport()
	pool.WriteBufferSize = 16 << 10 // most records are small, and each worker has a buffer
	options := []sursa.Option{
		sursa.WithBaseURL(a.baseURL), sursa.WithUserAgent("sursa-command"), sursa.WithObserver(a.out.observer()),
		sursa.WithHTTPClient(&http.Client{Transport: cmp.Or[http.RoundTripper](a.transport, pool)}),
	}
	if !a.simulate {
		return options, nil
	}
	sim, err := sursatest.Start(sursatest.WithoutRequestLog())
	if err != nil {
		return nil, err
	}
	a.atEnd(sim.Close)
	sim.SetLatency(a.simulatedLatency)
	return append(options, sim.ClientOptions()...), nil
}

func (a *app) newClient(more ...sursa.Option) (*sursa.Client, error) {
	options, err := a.clientOptions()
	if err != nil {
		return nil, err
	}
	return a.clientWith(append(options, more...))
}

func (a *app) clientWith(options []sursa.Option) (*sursa.Client, error) {
	client, err := sursa.NewClient(options...)
	if err != nil {
		return nil, wrongUse{err}
	}
	a.atEnd(client.CloseIdleConnections)
	return client, nil
}

// configFolder holds the default ledger and ticket files.
func configFolder() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "sursa-sync"), err
}

// openLedger opens the job's account in its ledger.
func (a *app) openLedger(ctx context.Context, options ...sursasync.OpenOption) (*sursasync.Ledger, error) {
	if a.simulate {
		return a.scratchLedger(ctx)
	}
	if a.ledgerPlace == "" {
		folder, err := configFolder()
		if err != nil {
			return nil, wrongUsef("name a place for the ledger with --ledger: %w", err)
		}
		a.ledgerPlace = filepath.Join(folder, "sursa.db")
	}
	store, err := a.openStore(ctx, a.ledgerPlace, options...)
	if err != nil {
		return nil, err
	}
	return store.Account(a.accountName()), nil
}

func (a *app) scratchLedger(ctx context.Context) (*sursasync.Ledger, error) {
	folder, err := os.MkdirTemp("", "sursa-")
	if err != nil {
		return nil, err
	}
	a.atEnd(func() { _ = os.RemoveAll(folder) })
	return a.openStore(ctx, filepath.Join(folder, "sursa.db"))
}

func (a *app) openStore(ctx context.Context, place string, options ...sursasync.OpenOption) (store *sursasync.Ledger, err error) {
	a.out.doing("opening the ledger")
	defer a.out.doing("")
	switch {
	case isPostgres(place):
		store, err = a.openPostgres(ctx, place, options)
	case !isPath(place):
		err = wrongUsef(`a ledger's place must be a path without "~" or quotes, or a URL that starts with postgres://`)
	default:
		store, err = sursasync.OpenLedger(ctx, absolute(place), options...)
	}
	if err == nil {
		a.atEnd(func() { _ = store.Close() })
	}
	return store, err
}

func isPostgres(place string) bool {
	return strings.HasPrefix(place, "postgres://") || strings.HasPrefix(place, "postgresql://")
}

// isPath is false for what the shell has not expanded, and for what is meant to be a database and may hold a password.
func isPath(place string) bool {
	for _, sign := range []string{"://", "postgres:", "postgresql:", "host=", "dbname=", "password="} {
		if strings.Contains(strings.ToLower(place), sign) {
			return false
		}
	}
	return !strings.ContainsAny(place[:1], `~"'`)
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func (a *app) openPostgres(ctx context.Context, address string, options []sursasync.OpenOption) (*sursasync.Ledger, error) {
	config, err := pgx.ParseConfig(address)
	// The parser's error quotes the URL, and a password that it splits wrongly would be shown as a host or a database.
	if err != nil || hasStrayAt(address, config) {
		return nil, wrongUsef("the ledger's URL cannot be read, and is not shown because it may hold a password; " +
			"in a password, write @ as %%40, : as %%3A, / as %%2F, ? as %%3F, # as %%23 and %% as %%25, or give it in PGPASSWORD")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	db := stdlib.OpenDB(*config)
	a.atEnd(func() { _ = db.Close() })
	store, err := sursasync.OpenPostgresLedger(ctx, db, options...)
	if isOutage(err) {
		return nil, passing{err}
	}
	return store, err
}

const connectTimeout = 30 * time.Second

// hasStrayAt reports an "@" after the one that was taken to end the password.
func hasStrayAt(address string, config *pgx.ConnConfig) bool {
	return strings.Count(address, "@") > 1 || strings.Contains(config.Database, "@")
}

// isOutage tells a database that is down, full or starting from one that refuses us.
func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, resources, operator = "08", "53", "57" // classes of codes
		return strings.HasPrefix(refusal.Code, connection) || strings.HasPrefix(refusal.Code, resources) || strings.HasPrefix(refusal.Code, operator)
	}
	_, onNetwork := errors.AsType[net.Error](err)
	return onNetwork || errors.Is(err, io.ErrUnexpectedEOF)
}

func (a *app) ledgerName() string {
	name := fmt.Sprintf("the ledger %q", absolute(a.ledgerPlace))
	if isPostgres(a.ledgerPlace) {
		name = "the PostgreSQL ledger" // its URL may hold a password
	}
	if account := a.accountName(); account != "" {
		return fmt.Sprintf("the account %q of %s", account, name)
	}
	return name
}
