package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// One replica works a queue of changes at 20 ms a request, through the mirror or with a plain upsert.
func BenchmarkAQueueOfChanges(b *testing.B) {
	for _, changes := range []int{100, 10_000} {
		for _, way := range []string{"upsert", "mirror"} {
			b.Run(fmt.Sprint(changes, "/", way), func(b *testing.B) {
				for b.Loop() {
					workQueue(b, changes, way)
				}
			})
		}
	}
}

func workQueue(b *testing.B, changes int, way string) {
	b.StopTimer()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	db, err := sql.Open("pgx", pgtest.NewDatabase(b))
	expect.NoError(b, err)
	defer db.Close()
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	enqueue(b, db, changes)
	sim := sursatest.New(b, sursatest.OnLoopback(), sursatest.WithoutRequestLog())
	sim.SetLatency(20 * time.Millisecond)
	client, workers := sim.Client(b), river.NewWorkers()
	if way == "mirror" {
		ledger, err := sursasync.OpenPostgresLedger(ctx, db)
		expect.NoError(b, err)
		river.AddWorker(workers, syncArticle(db, sursasync.Mirror{Client: client, Ledger: ledger, Name: "articles"}))
	} else {
		river.AddWorker(workers, upsertArticle(db, client))
	}

	b.StartTimer()
	ended := make(chan error, 1)
	go func() { ended <- runReplica(ctx, db, workers) }()
	for poll := time.Tick(time.Millisecond); sim.Stats().Cards < changes && len(ended) == 0; {
		<-poll
	}
	b.StopTimer()
	stop()
	expect.NoError(b, <-ended)
	b.StartTimer()
}

func enqueue(b *testing.B, db *sql.DB, changes int) {
	jobs, err := setUp(b.Context(), db)
	expect.NoError(b, err)
	tx, err := db.BeginTx(b.Context(), nil)
	expect.NoError(b, err)
	for i := range changes {
		expect.NoError(b, Save(b.Context(), tx, jobs, Article{ID: fmt.Sprint(i), Title: fmt.Sprint("Article ", i), Body: strings.Repeat("Sample text. ", 160)}))
	}
	expect.NoError(b, tx.Commit())
	_, err = db.ExecContext(b.Context(), "ANALYZE")
	expect.NoError(b, err)
}

func upsertArticle(db *sql.DB, client *sursa.Client) river.Worker[ArticleChanged] {
	return river.WorkFunc(func(ctx context.Context, job *river.Job[ArticleChanged]) error {
		a, err := scanArticle(db.QueryRowContext(ctx, "SELECT "+columns+" FROM articles WHERE id = $1", job.Args.ID))
		if err == nil {
			_, err = client.Cards.Upsert(ctx, a.ID, a.record().Params)
		}
		return err
	})
}
