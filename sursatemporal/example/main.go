// Command example imports made-up records through Temporal, in shards that any
// number of workers share. By default it expects "temporal server start-dev" and
// sursa-sim on this machine.
//
//	go run ./example                # a worker; start as many as you like
//	go run ./example -start 10000   # starts an import and waits for it
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sursa-go/sursa"
)

func main() {
	address := flag.String("temporal", "127.0.0.1:7233", "Temporal's address")
	baseURL := flag.String("base-url", "http://127.0.0.1:8787", "where a worker writes, with SURSA_API_KEY")
	records := flag.Int("start", 0, "start an import of this many `records`, instead of being a worker")
	flag.Parse()
	if err := run(*address, *baseURL, *records); err != nil {
		log.Fatal(err)
	}
}

func run(address, baseURL string, records int) error {
	temporal, err := client.Dial(client.Options{HostPort: address})
	if err != nil {
		return err
	}
	defer temporal.Close()
	if records > 0 {
		return startImport(context.Background(), temporal, records)
	}

	sursaClient, err := sursa.NewClient(sursa.WithBaseURL(baseURL))
	if err != nil {
		return err
	}
	w := worker.New(temporal, taskQueue, worker.Options{MaxConcurrentActivityExecutionSize: 2})
	w.RegisterWorkflow(Import)
	w.RegisterActivity(&Activities{client: sursaClient, load: sampleRecord})
	return w.Run(worker.InterruptCh())
}

func startImport(ctx context.Context, temporal client.Client, records int) error {
	run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue}, Import, ImportRequest{Records: records, ShardSize: 250})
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
