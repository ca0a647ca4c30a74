package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// agreeing stands in for the server while a large mirror is set up, which is not timed.
type agreeing struct{}

func (agreeing) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"id":"card_` + newID() + `"}`))}, nil
}

// articles is a source of records of 2 KB, of which every so many are edited.
func articles(records, editEvery int) iter.Seq2[sursasync.Record, error] {
	return func(yield func(sursasync.Record, error) bool) {
		for i := range records {
			record := sursasync.Record{ExternalID: fmt.Sprint("articles/", i), Params: article(strconv.Itoa(i)).params()}
			if editEvery > 0 && i%editEvery == 0 {
				record.Params.Title += ", edited"
			}
			if !yield(record, nil) {
				return
			}
		}
	}
}

var articleText = sync.OnceValue(func() string { return cut(englishMarkdown(), 2<<10) })

func article(id string) content { return content{"Article " + id, articleText()} }

// onMirror includes opening the ledger.
func onMirror(s store, client *sursa.Client, name string, work func(sursasync.Mirror)) {
	ledger := s.open()
	defer ledger.Close()
	work(sursasync.Mirror{Client: client, Ledger: ledger, Name: name, Prefix: name + "/", Delete: true})
}

func printMirror(ctx context.Context) {
	url, stop := startServer(ctx, "steady")
	defer stop()
	client := newClient(url)
	printHead("Ledger", "First run of 10,000", "Apply of those, 1% changed", "One Put", "One unchanged Put")
	const records, puts = 10_000, 100
	perPut := func(put func(sursasync.Record)) string {
		took := timed(func() {
			for record, err := range articles(puts, 0) {
				check(err)
				put(record)
			}
		})
		return fmt.Sprintf("%.1f ms", took.Seconds()*1000/puts)
	}
	upsert := func(r sursasync.Record) { must(client.Cards.Upsert(ctx, r.ExternalID, r.Params)) }
	plain := seconds(timed(func() {
		pool(workers, records, func(i int) {
			upsert(sursasync.Record{ExternalID: strconv.Itoa(i), Params: article(strconv.Itoa(i)).params()})
		})
	}))
	printRow("None: plain upserts", plain, "", perPut(upsert), "")

	eachStore(ctx, distances, func(s store) {
		row := []string{s.name}
		onMirror(s, client, "first", func(m sursasync.Mirror) {
			row = append(row, seconds(timed(func() { must(m.Run(ctx, articles(records, 0))) })))
			row = append(row, seconds(timed(func() { must(m.Apply(ctx, articles(records, 100))) })))
		})
		onMirror(s, client, "live", func(m sursasync.Mirror) {
			put := func(r sursasync.Record) { must(m.Put(ctx, r)) }
			put(sursasync.Record{ExternalID: "the first also makes the mirror", Params: article("").params()})
			row = append(row, perPut(put), perPut(put))
		})
		printRow(row...)
	})
}

func printLargeMirror(ctx context.Context) {
	url, stop := startServer(ctx, "steady")
	defer stop()
	client, setUp := newClient(url), newClient(url, sursa.WithHTTPClient(&http.Client{Transport: agreeing{}}))
	printHead("Ledger", "100,000 with 1% changed", "A million unchanged", "Its peak memory", "The same, less one", "100 unchanged, alone", "The same, beside the million")
	eachStore(ctx, distances, func(s store) {
		run := func(client *sursa.Client, name string, records, editEvery int) string {
			return seconds(timed(func() {
				onMirror(s, client, name, func(m sursasync.Mirror) { must(m.Run(ctx, articles(records, editEvery))) })
			}))
		}
		small := func() (took string) {
			onMirror(s, client, "small", func(m sursasync.Mirror) {
				must(m.Run(ctx, articles(100, 0)))
				took = fmt.Sprint(timed(func() { must(m.Run(ctx, articles(100, 0))) }).Milliseconds(), " ms")
			})
			return took
		}
		alone := small()
		s.near(func() { run(setUp, "large", 100_000, 0) })
		changed := run(client, "large", 100_000, 100)
		s.near(func() { run(setUp, "large", 1_000_000, 0) })
		resetPeakMemory()
		unchanged := run(client, "large", 1_000_000, 0)
		printRow(s.name, changed, unchanged, peakMemory(), run(client, "large", 999_999, 0), alone, small())
	})
	if !skips("stock") {
		peer, _ := fastestPeer(func(peer contender) time.Duration { return timePeer(ctx, url, peer.name, peer, jobRecords, article) })
		printRow("None: all through "+peer.name+", the fastest stock client", seconds(timePeer(ctx, url, "all", peer, 100_000, article)))
	}
}

// printCare times looking into a ledger and copying it.
func printCare(ctx context.Context) {
	setUp := newClient("http://127.0.0.1:0", sursa.WithHTTPClient(&http.Client{Transport: agreeing{}}))
	printHead("Ledger", "Records", "Opening", "Mirrors, twice", "CopyTo a file", "Its peak memory")
	eachStore(ctx, distances[:1], func(s store) {
		for _, records := range []int{100_000, 1_000_000} {
			onMirror(s, setUp, "large", func(m sursasync.Mirror) { must(m.Run(ctx, articles(records, 0))) })
			var ledger *sursasync.Ledger
			opening := timed(func() { ledger = s.open() })
			list := func() {
				for _, err := range ledger.Mirrors(ctx) {
					check(err)
				}
			}
			listing := seconds(timed(list)) + ", " + seconds(timed(list))
			folder := must(os.MkdirTemp("", "sursa-bench-"))
			backup := must(sursasync.OpenLedger(ctx, filepath.Join(folder, "backup.db")))
			resetPeakMemory()
			copying := timed(func() { check(ledger.CopyTo(ctx, backup)) })
			printRow(s.name, strconv.Itoa(records), seconds(opening), listing, seconds(copying), peakMemory())
			check(errors.Join(ledger.Close(), backup.Close(), os.RemoveAll(folder)))
		}
	})
}
