// Command river keeps cards in step with a PostgreSQL table, through River's job
// queue. By default it expects sursa-sim on this machine.
//
//	go run ./river -database postgres://… -edits 1000   # the application: makes its tables, and edits articles
//	go run ./river -database postgres://…               # a replica that works the jobs; start as many as you like
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

func main() {
	database := flag.String("database", "", "the `URL` of a PostgreSQL database that is only for trials")
	baseURL := flag.String("base-url", "http://127.0.0.1:8787", "where a replica writes, with SURSA_API_KEY")
	timeout := flag.Duration("attempt-timeout", 15*time.Second, "the longest that a request to Sursa may take")
	edits := flag.Int("edits", 0, "make this `many` edits, instead of being a replica")
	flag.Parse()
	if *database == "" {
		log.Fatal("-database is needed")
	}
	db, err := sql.Open("pgx", *database)
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if *edits > 0 {
		err = makeEdits(ctx, db, *edits)
	} else {
		err = work(ctx, db, sursa.WithBaseURL(*baseURL), sursa.WithRetryPolicy(sursa.RetryPolicy{AttemptTimeout: *timeout}))
	}
	stop()
	if err = errors.Join(err, db.Close()); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, db *sql.DB, opts ...sursa.Option) error {
	ledger, err := sursasync.OpenPostgresLedger(ctx, db)
	if err != nil {
		return err
	}
	client, err := sursa.NewClient(opts...)
	if err != nil {
		return err
	}
	mirror := sursasync.Mirror{Client: client, Ledger: ledger, Name: "articles", Prefix: "articles/", Delete: true}

	workers := river.NewWorkers()
	river.AddWorker(workers, syncArticle(db, mirror))
	river.AddWorker(workers, &syncAllWorker{db: db, mirror: mirror})
	nightly := river.NewPeriodicJob(river.PeriodicInterval(24*time.Hour),
		func() (river.JobArgs, *river.InsertOpts) { return SyncAll{}, nil },
		&river.PeriodicJobOpts{RunOnStart: true})
	return runReplica(ctx, db, workers, nightly)
}

// runReplica works jobs until ctx ends.
func runReplica(ctx context.Context, db *sql.DB, workers *river.Workers, periodic ...*river.PeriodicJob) error {
	jobs, err := river.NewClient(riverdatabasesql.New(db), &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 32}},
		Workers:           workers,
		PeriodicJobs:      periodic,
		FetchCooldown:     10 * time.Millisecond,
		FetchPollInterval: 100 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	if err := jobs.Start(ctx); err != nil {
		return err
	}
	<-jobs.Stopped()
	return nil
}

// setUp makes the application's table and River's, and returns a client that only enqueues.
func setUp(ctx context.Context, db *sql.DB) (*river.Client[*sql.Tx], error) {
	if _, err := db.ExecContext(ctx, createTable); err != nil {
		return nil, err
	}
	migrator, err := rivermigrate.New(riverdatabasesql.New(db), nil)
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	return river.NewClient(riverdatabasesql.New(db), &river.Config{})
}

func makeEdits(ctx context.Context, db *sql.DB, edits int) error {
	jobs, err := setUp(ctx, db)
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for i := 0; i < edits && err == nil; i++ {
		err = editOne(ctx, db, jobs, random, max(edits/5, 1))
	}
	return err
}

// editOne edits, deletes or brings back one of so many articles.
func editOne(ctx context.Context, db *sql.DB, jobs *river.Client[*sql.Tx], random *rand.Rand, articles int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	a := Article{ID: fmt.Sprint(random.IntN(articles)), Title: fmt.Sprint("Draft ", random.IntN(4)), Body: "Sample text.", Deleted: random.IntN(5) == 0}
	if err := Save(ctx, tx, jobs, a); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
