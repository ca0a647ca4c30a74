package sursasync_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// onBothStores gives test the place of an empty ledger: a path, and then a URL.
func onBothStores(t *testing.T, test func(t *testing.T, place string)) {
	if os.Getenv(pgtest.VariantVariable) == "" {
		t.Run("SQLite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "new folder?#%", "sursa.db")) })
	}
	t.Run("PostgreSQL", func(t *testing.T) { test(t, pgtest.NewDatabase(t)) })
}

// inMemory runs test on each store, on the fake clock and against a simulator.
func inMemory(t *testing.T, test func(t *testing.T, sim *sursatest.Server, place string)) {
	onBothStores(t, func(t *testing.T, place string) {
		synctest.Test(t, func(t *testing.T) {
			test(t, sursatest.New(t, sursatest.WithAPIKeys("rotated"), sursatest.WithOrganisation("sandbox")), place)
		})
	})
}

func isPostgres(place string) bool { return strings.HasPrefix(place, "postgres://") }

func openAt(ctx context.Context, place string, options ...sursasync.OpenOption) (ledger *sursasync.Ledger, closeAll func(), err error) {
	if !isPostgres(place) {
		ledger, err = sursasync.OpenLedger(ctx, place, options...)
		if err != nil {
			return nil, func() {}, err
		}
		return ledger, func() { _ = ledger.Close() }, nil
	}
	db, err := sql.Open(pgtest.Driver(), place)
	if err != nil {
		return nil, nil, err
	}
	ledger, err = sursasync.OpenPostgresLedger(ctx, db, options...)
	if err != nil {
		_ = db.Close()
		return nil, func() {}, err
	}
	return ledger, func() { _, _ = ledger.Close(), db.Close() }, nil
}

func open(t *testing.T, place string) *sursasync.Ledger {
	t.Helper()
	ledger, closeAll, err := openAt(t.Context(), place)
	expect.NoError(t, err)
	t.Cleanup(closeAll)
	return ledger
}

// direct goes to the database behind the ledger's back.
func direct(t *testing.T, place string) *sql.DB {
	t.Helper()
	driver, address := "pgx", place+"&default_query_exec_mode=exec"
	if !isPostgres(place) {
		driver, address = "sqlite", "file:"+strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(place)+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, address)
	expect.NoError(t, err)
	if !isPostgres(place) { // a ledger of an earlier release is not upgraded while another program has it open
		db.SetMaxIdleConns(0)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// dump returns every value in the store.
func dump(t *testing.T, place string) string {
	t.Helper()
	var all strings.Builder
	db := direct(t, place)
	for _, table := range []string{"sursa_keys", "sursa_records", "sursa_members", "sursa_webhooks", "sursa_mirrors"} {
		rows, err := db.QueryContext(t.Context(), "SELECT * FROM "+table+" ORDER BY 1, 2")
		expect.NoError(t, err)
		columns, _ := rows.Columns()
		values, into := make([]string, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		for rows.Next() {
			expect.NoError(t, rows.Scan(into...))
			fmt.Fprintln(&all, table, values)
		}
		expect.NoError(t, errors.Join(rows.Err(), rows.Close()))
	}
	return all.String()
}

func upTo(n int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := range n {
			if !yield(i, nil) {
				return
			}
		}
	}
}

func article(i int) sursa.TextCardParams {
	return sursa.TextCardParams{Title: fmt.Sprint("Article ", i), BodyMarkdown: "Private text"}
}

func keyOf(i int) sursa.CallOption { return sursa.WithDerivedKey("article", strconv.Itoa(i)) }

// importAll returns the id of each record that is done.
func importAll(ctx context.Context, client *sursa.Client, n int) (map[int]string, sursa.BatchSummary, error) {
	ids := map[int]string{}
	summary, err := sursa.Batch(ctx, upTo(n), strconv.Itoa,
		func(ctx context.Context, i int) (*sursa.Card, error) {
			return client.Cards.CreateText(ctx, article(i), keyOf(i))
		},
		func(i int, card *sursa.Card, err error) {
			if err == nil {
				ids[i] = card.ID
			}
		}, sursa.BatchLimits{Workers: 16})
	return ids, summary, err
}

func unknownKeys(t *testing.T, ledger *sursasync.Ledger) (keys []string) {
	t.Helper()
	for entry, err := range ledger.Unknown(t.Context()) {
		expect.NoError(t, err)
		keys = append(keys, entry.Key)
	}
	return keys
}

func wantOneCardEach(t *testing.T, cards []sursatest.Card, n int) {
	t.Helper()
	titles := map[string]bool{}
	for _, card := range cards {
		titles[card.Title] = true
	}
	if len(cards) != n || len(titles) != n {
		t.Errorf("%d cards with %d titles for %d records", len(cards), len(titles), n)
	}
}

func someFaults(sim *sursatest.Server, seed uint64) (stop func()) {
	return sim.Randomly(everything, seed, sursatest.Rate{Share: 0.04, Fault: sursatest.DropAfterCommit()},
		sursatest.Rate{Share: 0.04, Fault: sursatest.CutBody()}, sursatest.Rate{Share: 0.04, Fault: sursatest.Status(503)})
}

var (
	everything = sursatest.Match{}
	oneAttempt = sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})
	rotated    = sursa.WithAPIKey("rotated")
	sandbox    = sursa.WithAPIKey("sandbox")
)

// failingOnce is a mirror whose calls make one attempt. If it is killed, it records nothing after that.
func failingOnce(t *testing.T, sim *sursatest.Server, place string, killed bool) sursasync.Mirror {
	ledger := open(t, place)
	return mirrorOf(sim.Client(t, oneAttempt, sursa.WithObserver(sursa.Observer{OnOutcome: func(context.Context, sursa.Outcome) {
		if killed {
			_ = ledger.Close()
		}
	}})), ledger)
}
