package sursasync_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func TestAFileThatIsNoWholeLedgerIsRefusedAndLeft(t *testing.T) {
	good := filepath.Join(t.TempDir(), "sursa.db")
	ledger := open(t, good)
	_, _, err := importAll(t.Context(), sursatest.New(t).Client(t, sursa.WithLedger(ledger)), 300)
	expect.NoError(t, err)
	expect.NoError(t, ledger.Close())
	whole, err := os.ReadFile(good)
	expect.NoError(t, err)
	if info, _ := os.Stat(good); info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
	foreign := filepath.Join(t.TempDir(), "other.db")
	_, err = direct(t, foreign).ExecContext(t.Context(), "CREATE TABLE invoices (id)")
	expect.NoError(t, err)
	others, err := os.ReadFile(foreign)
	expect.NoError(t, err)

	scribbled := bytes.Clone(whole)
	copy(scribbled[len(whole)-8192:], bytes.Repeat([]byte{0xff}, 4096))
	for name, c := range map[string]struct {
		content []byte
		cause   string
	}{
		"empty": {nil, "empty"}, "text": {[]byte("{}\n"), "not a ledger"}, "another program's": {others, "not a ledger"},
		"cut": {whole[:len(whole)/2], "damaged"}, "scribbled on": {scribbled, "damaged"},
	} {
		path := filepath.Join(t.TempDir(), "sursa.db")
		expect.NoError(t, os.WriteFile(path, c.content, 0o600))
		_, err := sursasync.OpenLedger(t.Context(), path)
		expect.Mentions(t, err, c.cause)
		expect.Mentions(t, err, path)
		left, _ := os.ReadFile(path)
		expect.Equal(t, name+" is as it was", bytes.Equal(left, c.content), true)
	}

	expect.NoError(t, os.Rename(good, good+"-wal"))
	for path, cause := range map[string]string{good: "-wal", t.TempDir(): "folder", "": "path", ":memory:": "path", "postgres://x": "path"} {
		_, err := sursasync.OpenLedger(t.Context(), path)
		expect.Mentions(t, err, cause)
	}
}

func TestANewerOrPartialSchemaIsRefused(t *testing.T) {
	for statement, cause := range map[string]string{
		"UPDATE sursa_schema SET version = 3": "newer release", "DROP TABLE sursa_keys": "damaged", "DROP TABLE sursa_schema": "sursa_",
	} {
		onBothStores(t, func(t *testing.T, place string) {
			expect.NoError(t, open(t, place).Close())
			_, err := direct(t, place).ExecContext(t.Context(), statement)
			expect.NoError(t, err)
			_, _, err = openAt(t.Context(), place)
			expect.Mentions(t, err, cause)
		})
	}
}

func TestADatabaseGoesAwayMidway(t *testing.T) {
	t.Parallel() // it mostly waits for a lease to run out
	for _, job := range []string{"import", "mirror"} {
		place, sim := pgtest.NewPlainDatabase(t), sursatest.New(t)
		name, ledger := pgtest.NameIn(t, place), open(t, place)
		sim.SetLatency(time.Millisecond)
		client := sim.Client(t, sursa.WithLedger(ledger), sursa.WithObserver(sursa.Observer{OnAttempt: func(_ context.Context, a sursa.Attempt) {
			if a.RequestID == "req_100" {
				pgtest.Exec(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false")
				pgtest.Exec(t, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '"+name+"'")
			}
		}}))
		const records = 3000
		err := runJob(t.Context(), job, client, ledger, records)
		expect.Mentions(t, err, "the PostgreSQL ledger")
		expect.Equal(t, "retryable", sursa.Retryable(err), true)

		pgtest.Exec(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS true")
		wantAllRecorded(t, sim, dump(t, place))
		expect.NoError(t, runJob(t.Context(), job, client, ledger, records))
		wantOneCardEach(t, sim.Cards(), records)
	}
}

// wantAllRecorded checks that the store has a row for everything that was sent.
func wantAllRecorded(t *testing.T, sim *sursatest.Server, stored string) {
	t.Helper()
	for _, r := range sim.Requests() {
		if key := r.IdempotencyKey + strings.TrimPrefix(strings.TrimPrefix(r.Path, "/v1/cards/text"), "/v1/cards-by-external-id/"); !strings.Contains(stored, " "+key+" ") {
			t.Errorf("%s was sent unrecorded", key)
		}
	}
}

// runJob imports or mirrors so many articles.
func runJob(ctx context.Context, job string, client *sursa.Client, ledger *sursasync.Ledger, records int) (err error) {
	if job == "import" {
		_, _, err = importAll(ctx, client, records)
		return err
	}
	mirror := mirrorOf(client, ledger)
	mirror.MaxDeletes = 1e6
	_, err = mirror.Run(ctx, func(yield func(sursasync.Record, error) bool) {
		for i := range records {
			if !yield(sursasync.Record{ExternalID: strconv.Itoa(i), Params: article(i)}, nil) {
				return
			}
		}
	})
	return err
}

func TestSwaps(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		ledger := open(t, place)
		swap := func(old, version int64) bool {
			stored, err := ledger.Swap(t.Context(), "k", old, sursa.LedgerEntry{Version: version})
			return stored && err == nil
		}
		expect.Equal(t, "the first", swap(0, 1), true)
		expect.Equal(t, "the same, sent again by a driver", swap(0, 1), true)
		for version := int64(1); version < 100; version++ {
			var stale sync.WaitGroup
			for range 8 {
				stale.Go(func() { expect.Equal(t, "a stale one", swap(-1, -2), false) })
			}
			runtime.Gosched()
			expect.Equal(t, "the right one among them", swap(version, version+1), true)
			stale.Wait()
		}
	})
}
