package main

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// One worker imports records at 20 ms a request. "again" is the same workflow once the ledger has them all.
func BenchmarkAnImport(b *testing.B) {
	temporal := startServer(b).Client()
	db, err := sql.Open("pgx", pgtest.NewDatabase(b))
	expect.NoError(b, err)
	defer db.Close()
	ledger, err := sursasync.OpenPostgresLedger(b.Context(), db)
	expect.NoError(b, err)
	sim := sursatest.New(b, sursatest.OnLoopback(), sursatest.WithoutRequestLog())
	sim.SetLatency(20 * time.Millisecond)

	for _, records := range []int{100, 10_000} {
		for _, c := range []struct {
			way     string
			ledger  sursa.Option
			isRerun bool
		}{{"no ledger", nil, false}, {"ledger", sursa.WithLedger(ledger), false}, {"again", sursa.WithLedger(ledger), true}} {
			b.Run(fmt.Sprint(records, "/", c.way), func(b *testing.B) {
				queue := sursa.NewKey()
				w := worker.New(temporal, queue, worker.Options{MaxConcurrentActivityExecutionSize: 2})
				w.RegisterWorkflow(Import)
				w.RegisterActivity(&Activities{client: sim.Client(b, c.ledger), load: sampleRecord})
				expect.NoError(b, w.Start())
				defer w.Stop()
				importAs := func(name string) {
					run, err := temporal.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: queue}, Import, ImportRequest{Name: name, Records: records, ShardSize: 250})
					expect.NoError(b, err)
					expect.NoError(b, run.Get(b.Context(), nil))
				}
				name := sursa.NewKey()
				importAs(name)
				for b.Loop() {
					if !c.isRerun {
						name = sursa.NewKey()
					}
					importAs(name)
				}
			})
		}
	}
}
