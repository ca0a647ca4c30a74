package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// agreeing stands in for the server while a large mirror is set up, which is not timed.
type agreeing struct{}

func (agreeing) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"id":"card_` + newID() + `"}`))}, nil
}

func printMirror(ctx context.Context) {
	url, stop := startServer(ctx, "steady")
	defer stop()
	text := cut(englishMarkdown(), 2<<10)
	article := func(id string) content { return content{"Article " + id, text} }
	client := newClient(url)
	printHead("Run", "Time", "Requests", "Peak memory")
	row := func(name string, work func()) {
		before := statsOf(ctx, url).Requests
		took := timed(work)
		_, memory := usage()
		printRow(name, seconds(took), strconv.Itoa(statsOf(ctx, url).Requests-before), memory)
	}

	row("10,000 plain upserts", func() {
		pool(workers, 10_000, func(i int) {
			must(client.Cards.Upsert(ctx, "plain"+strconv.Itoa(i), article(strconv.Itoa(i)).params()))
		})
	})
	eachStore(ctx, func(store string, open func() *sursasync.Ledger) {
		run := func(client *sursa.Client, records, editEvery int) {
			ledger := open()
			defer ledger.Close()
			must(sursasync.Mirror{Client: client, Ledger: ledger, Name: "bench"}.Run(ctx, func(yield func(sursasync.Record, error) bool) {
				for i := range records {
					record := sursasync.Record{ExternalID: fmt.Sprint("articles/", i), Params: article(strconv.Itoa(i)).params()}
					if editEvery > 0 && i%editEvery == 0 {
						record.Params.Title += ", edited"
					}
					if !yield(record, nil) {
						return
					}
				}
			}))
		}
		setUp := newClient(url, sursa.WithHTTPClient(&http.Client{Transport: agreeing{}}))
		row(store+": a first run of 10,000", func() { run(client, 10_000, 0) })
		run(setUp, 100_000, 0)
		row(store+": 100,000 unchanged", func() { run(client, 100_000, 0) })
		row(store+": 100,000 with 1% changed", func() { run(client, 100_000, 100) })
		run(setUp, 1_000_000, 0)
		row(store+": a million unchanged", func() { run(client, 1_000_000, 0) })
	})
	if !skips("stock") {
		peer, _ := fastestPeer(func(peer contender) time.Duration { return timePeer(ctx, url, peer.name, peer, jobRecords, article) })
		row("All 100,000 through "+peer.name+", the fastest stock client", func() { timePeer(ctx, url, "all", peer, 100_000, article) })
	}
}
