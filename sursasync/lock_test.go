package sursasync_test

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/internal/relay"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// openFragile returns a ledger, and a way to lose its runs' locks for a time. On
// PostgreSQL that keeps them from the database, and on SQLite it removes the lock files.
func openFragile(t *testing.T, place string) (ledger *sursasync.Ledger, loseLock func(time.Duration), closeAll func()) {
	if !isPostgres(place) {
		ledger, closeAll, err := openAt(t.Context(), place)
		expect.NoError(t, err)
		return ledger, func(d time.Duration) {
			files, _ := os.ReadDir(filepath.Dir(place))
			for _, file := range files {
				if locks, _ := filepath.Match("*-lock-*", file.Name()); locks {
					_ = os.Remove(filepath.Join(filepath.Dir(place), file.Name()))
				}
			}
			time.Sleep(d)
		}, closeAll
	}
	db, err := sql.Open(pgtest.Driver(), place)
	expect.NoError(t, err)
	db.SetMaxOpenConns(1)
	ledger, err = sursasync.OpenPostgresLedger(t.Context(), db)
	expect.NoError(t, err)
	return ledger, func(d time.Duration) {
		if conn, err := db.Conn(t.Context()); err == nil {
			defer conn.Close()
		}
		time.Sleep(d)
	}, func() { _ = db.Close() }
}

func TestARunThatLosesItsLockStops(t *testing.T) {
	older, newer := source{"a": "Old", "b": "B", "c": "C"}, source{"a": "New", "b": "B", "c": "C", "d": "D"}
	for _, moment := range []string{"reading", "between two beats", "at the end", "waiting out a 429", "waiting briefly", "dialing"} {
		t.Run(moment, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				if moment == "between two beats" && isPostgres(place) {
					return // a lease is not lost so soon
				}
				second := mirrorOf(sim.Client(t), open(t, place))
				run(t, second, source{"a": "First", "b": "B", "c": "C", "d": "D"})
				ledger, loseLock, closeAll := openFragile(t, place)
				defer closeAll()
				var meanwhile sync.WaitGroup
				var frozen atomic.Bool
				freezeAt := func(now string, d time.Duration) {
					if now == moment && !frozen.Swap(true) {
						meanwhile.Go(func() {
							time.Sleep(time.Millisecond)
							_, err := second.Run(t.Context(), newer.records())
							expect.Equal(t, "the second run", err, nil)
						})
						loseLock(d)
					}
				}
				if moment == "waiting out a 429" || moment == "waiting briefly" {
					sim.Script(everything, sursatest.Status(429).WithRetryAfter("1"))
				}
				base := sim.Transport()
				dial := base.DialContext
				base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
					freezeAt("dialing", 20*time.Second)
					return dial(ctx, network, address)
				}
				var transport http.RoundTripper = base
				if moment != "dialing" { // so that nothing can be stopped once it has left the retry loop
					transport = roundTripFunc(func(r *http.Request) (*http.Response, error) { return base.RoundTrip(r.WithContext(t.Context())) })
				}
				client := sim.Client(t, sursa.WithUserAgent("first"), sursa.WithHTTPClient(&http.Client{Transport: transport}), sursa.WithObserver(sursa.Observer{
					OnAttempt: func(context.Context, sursa.Attempt) {
						freezeAt("waiting out a 429", 150*time.Second)
						freezeAt("waiting briefly", 20*time.Second) // so that its claim still covers the retry
					},
				}))
				_, err := mirrorOf(client, ledger).Run(t.Context(), func(yield func(sursasync.Record, error) bool) {
					freezeAt("reading", 150*time.Second)
					freezeAt("between two beats", 100*time.Millisecond)
					older.records()(yield)
					if moment == "at the end" {
						time.Sleep(time.Second) // so that its write is done
					}
					freezeAt("at the end", 150*time.Second)
				})
				expect.Equal(t, fmt.Sprint("retryable: ", err), sursa.Retryable(err), true)
				meanwhile.Wait()
				time.Sleep(time.Minute)
				wantHeld(t, sim, newer)
				for _, r := range sim.Requests() {
					if r.Header.Get("User-Agent") == "sursa-go first" && r.Status == 200 && moment != "at the end" {
						t.Errorf("it went on to %s %s", r.Method, r.Path)
					}
				}
			})
		})
	}
}

func TestARunTakesOverFromAKilledOne(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		dying := open(t, place)
		_, err := mirrorOf(sim.Client(t), dying).Run(t.Context(), func(func(sursasync.Record, error) bool) { _ = dying.Close() })
		expect.Mentions(t, err, "closed")
		start := time.Now()
		run(t, mirrorOf(sim.Client(t), open(t, place)), sourceOf(1))
		expect.Equal(t, "within fifteen seconds", time.Since(start) < 15*time.Second, true)
	})
}

func TestTenMirrorsShareOneConnection(t *testing.T) {
	place := pgtest.NewDatabase(t)
	synctest.Test(t, func(t *testing.T) {
		sim, db := sursatest.New(t), direct(t, place)
		db.SetMaxOpenConns(1)
		ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
		expect.NoError(t, err)
		sim.SetLatency(3 * time.Second)
		var tenants sync.WaitGroup
		for tenant := range 10 {
			m := mirrorOf(sim.Client(t), ledger.Account(strconv.Itoa(tenant)))
			m.Prefix = strconv.Itoa(tenant) + "/"
			tenants.Go(func() {
				_, err := m.Run(t.Context(), sourceOf(100).records())
				expect.Equal(t, "a run", err, nil)
			})
		}
		time.Sleep(time.Second)
		start := time.Now()
		expect.NoError(t, db.PingContext(t.Context()))
		expect.Equal(t, "the application's wait", time.Since(start), 0)
		tenants.Wait()
		expect.Equal(t, "cards", len(sim.Cards()), 1000)
	})
}

func TestARunThatCannotStartIsRetryable(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		run(t, m, sourceOf(1))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		down := mirrorOf(sim.Client(t), open(t, place))
		expect.NoError(t, down.Ledger.Close())
		for ctx, m := range map[context.Context]sursasync.Mirror{ended: m, t.Context(): down} {
			_, runErr := m.Run(ctx, sourceOf(2).records())
			_, applyErr := m.Apply(ctx, sourceOf(2).records())
			_, putErr := m.Put(ctx, record("1", "Title"))
			for _, err := range []error{runErr, applyErr, putErr} {
				expect.Equal(t, fmt.Sprint("retryable: ", err), sursa.Retryable(err), true)
			}
		}
		expect.Equal(t, "then", run(t, m, sourceOf(2)), summary{Created: 1, Unchanged: 1})
	})
}

func TestTheRoundTripsOfAPut(t *testing.T) {
	address, err := url.Parse(pgtest.NewPlainDatabase(t))
	expect.NoError(t, err)
	link, err := relay.Start(t.Context(), address.Host)
	expect.NoError(t, err)
	address.Host = link.Address
	db, err := sql.Open("pgx", address.String())
	expect.NoError(t, err)
	defer db.Close()
	ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
	expect.NoError(t, err)
	m := mirrorOf(sursatest.New(t).Client(t), ledger)
	run(t, m, source{"a": "A"})
	for _, c := range []struct {
		record sursasync.Record
		trips  int
	}{{record("b", "B"), 3}, {record("a", "Edited"), 3}, {record("a", "Edited"), 1}} {
		before := link.Trips()
		put(t, m, c.record)
		expect.Equal(t, "round trips", link.Trips()-before, c.trips)
	}
}

func TestOneRunAtATime(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m, second := mirrorOf(sim.Client(t), open(t, place)), mirrorOf(sim.Client(t), open(t, place))
		_, err := m.Run(t.Context(), func(func(sursasync.Record, error) bool) {
			time.Sleep(2 * time.Minute)
			start := time.Now()
			_, err := second.Run(t.Context(), sourceOf(1).records())
			expect.Equal(t, "within three seconds", time.Since(start) < 3*time.Second, true)
			expect.Matches(t, err, sursasync.ErrBusy)
			expect.Equal(t, "retryable", sursa.Retryable(err), true)
			run(t, mirrorOf(m.Client, m.Ledger.Account("another")), source{})
			run(t, sursasync.Mirror{Client: m.Client, Ledger: m.Ledger, Name: "another"}, source{})
		})
		expect.NoError(t, err)
		expect.Equal(t, "afterwards", run(t, second, sourceOf(1)), summary{Created: 1})
	})
}
