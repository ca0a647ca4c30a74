package sursasync_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// These are calls that overlap in time, where the newer one must stay.

func TestAPutFromBeforeTheRunDoesNotBeatIt(t *testing.T) {
	for name, newer := range map[string]source{"edit": {"a": "Newest", "b": "B"}, "delete": {"b": "B"}} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				m := mirrorOf(sim.Client(t), open(t, place))
				run(t, m, source{"a": "First", "b": "B"})
				_, _ = failingOnce(t, sim, place, true).Put(t.Context(), record("a", "Killed"))
				var old sync.WaitGroup
				old.Go(func() { _, _ = m.Put(t.Context(), record("a", "Old")) }) // waits out the claim
				time.Sleep(time.Minute)
				_, err := m.Run(t.Context(), func(yield func(sursasync.Record, error) bool) {
					time.Sleep(2 * time.Second) // the source's query
					newer.records()(yield)
				})
				expect.NoError(t, err)
				old.Wait()
				time.Sleep(time.Hour)
				wantHeld(t, sim, newer)
			})
		})
	}
}

func TestAnotherMirrorsRemoveDoesNotCancelAWaitingPut(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		other := m
		other.Name = "other"
		put(t, m, version("a", "1", 1))
		sim.Script(everything, sursatest.GatewayTimeout(time.Second))
		_, _ = failingOnce(t, sim, place, false).Remove(t.Context(), "a", 2)
		remove(t, m, "a", 2)
		var w sync.WaitGroup
		w.Go(func() { put(t, m, version("a", "3", 3)) })
		time.Sleep(10 * time.Second)
		remove(t, other, "a", 2)
		w.Wait()
		wantHeld(t, sim, source{"a": "3"})
	})
}

func TestAHigherVersionThatComesAgainInARunIsRecorded(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		m := mirrorOf(sim.Client(t), open(t, place))
		_, err := m.Run(t.Context(), listOf(nil, version("a", "X", 1), version("a", "X", 3)))
		expect.NoError(t, err)
		put(t, m, version("a", "Y", 2))
		wantHeld(t, sim, source{"a": "X"})
	})
}

// A lossy connection runs a swap of records, and then may lose its answer.
type lossy struct {
	driver.Connector
	after *atomic.Pointer[func()]
}

func (l lossy) Connect(ctx context.Context) (driver.Conn, error) {
	c, err := l.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return lossyConn{c.(*stdlib.Conn), l.after}, nil
}

type lossyConn struct {
	*stdlib.Conn
	after *atomic.Pointer[func()]
}

func (c lossyConn) QueryContext(ctx context.Context, q string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.Conn.QueryContext(ctx, q, args)
	if err == nil && strings.HasPrefix(q, "INSERT INTO sursa_records") {
		if f := c.after.Swap(nil); f != nil {
			_ = rows.Close()
			(*f)()
			return nil, driver.ErrBadConn
		}
	}
	return rows, err
}

func TestASwapThatIsRepeatedDoesNotReleaseAClaimTwice(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		if !isPostgres(place) {
			return
		}
		m := mirrorOf(sim.Client(t), open(t, place))
		put(t, m, version("a", "First", 1))
		connector, err := stdlib.GetDefaultDriver().(driver.DriverContext).OpenConnector(place)
		expect.NoError(t, err)
		var after atomic.Pointer[func()]
		db := sql.OpenDB(lossy{connector, &after})
		defer db.Close()
		ledger, err := sursasync.OpenPostgresLedger(t.Context(), db)
		expect.NoError(t, err)
		defer ledger.Close()

		var w sync.WaitGroup
		sim.Script(everything, sursatest.Delay(30*time.Second))
		slow := mirrorOf(sim.Client(t, oneAttempt), open(t, place))
		w.Go(func() { _, _ = slow.Put(t.Context(), version("a", "Old", 2)) })
		time.Sleep(100 * time.Millisecond)
		meanwhile := func() {
			w.Go(func() { put(t, m, version("a", "New", 3)) })
			time.Sleep(50 * time.Millisecond)
		}
		twin := mirrorOf(sim.Client(t, sursa.WithObserver(sursa.Observer{OnOutcome: func(context.Context, sursa.Outcome) { after.Store(&meanwhile) }})), ledger)
		_, err = twin.Put(t.Context(), version("a", "Old", 2))
		expect.Mentions(t, err, "the connection was lost")
		w.Wait()
		time.Sleep(time.Hour)
		wantHeld(t, sim, source{"a": "New"})
	})
}
