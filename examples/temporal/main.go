// Command temporal imports made-up records through Temporal, in shards that any
// number of workers share. The workers share a ledger in PostgreSQL. By default it
// expects "temporal server start-dev" and sursa-sim on this machine.
//
//	go run ./temporal -ledger postgres://…   # a worker; start as many as you like
//	go run ./temporal -start 10000           # starts an import and waits for it
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

func main() {
	address := flag.String("temporal", "127.0.0.1:7233", "Temporal's address")
	baseURL := flag.String("base-url", "http://127.0.0.1:8787", "where a worker writes, with SURSA_API_KEY")
	ledgerURL := flag.String("ledger", "", "the `URL` of the PostgreSQL database that the workers share")
	records := flag.Int("start", 0, "start an import of this many `records`, instead of being a worker")
	name := flag.String("name", "articles", "the import's name; a record is imported once under each")
	flag.Parse()

	temporal, err := client.Dial(client.Options{HostPort: *address})
	if err != nil {
		log.Fatal(err)
	}
	if *records > 0 {
		err = startImport(context.Background(), temporal, *name, *records)
	} else {
		err = work(context.Background(), temporal, *baseURL, *ledgerURL)
	}
	if temporal.Close(); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, temporal client.Client, baseURL, ledgerURL string) error {
	if ledgerURL == "" {
		return errors.New("a worker needs -ledger, with the URL of a PostgreSQL database")
	}
	db, err := sql.Open("pgx", ledgerURL)
	if err != nil {
		return err
	}
	defer db.Close()
	ledger, err := sursasync.OpenPostgresLedger(ctx, db)
	if err != nil {
		return err
	}
	sursaClient, err := sursa.NewClient(sursa.WithBaseURL(baseURL), sursa.WithLedger(ledger))
	if err != nil {
		return err
	}
	w := worker.New(temporal, taskQueue, worker.Options{MaxConcurrentActivityExecutionSize: 2, WorkerStopTimeout: 5 * time.Second})
	w.RegisterWorkflow(Import)
	w.RegisterActivity(&Activities{client: sursaClient, load: sampleRecord})
	return w.Run(worker.InterruptCh())
}

func startImport(ctx context.Context, temporal client.Client, name string, records int) error {
	run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue}, Import, ImportRequest{Name: name, Records: records, ShardSize: 250})
	if err != nil {
		return err
	}
	var rejected []int
	if err := run.Get(ctx, &rejected); err != nil {
		return err
	}
	fmt.Printf("%d records imported; rejected: %v\n", records-len(rejected), rejected)
	return nil
}

func sampleRecord(record int) sursa.TextCardParams {
	return sursa.TextCardParams{Title: fmt.Sprint("Article ", record), BodyMarkdown: "Sample text."}
}
