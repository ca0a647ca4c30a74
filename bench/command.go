package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// A sourceKind is one way to hand records to the command.
type sourceKind struct {
	name               string
	records, editEvery int
	write              func(path string, records iter.Seq2[sursasync.Record, error])
}

var sourceKinds = []sourceKind{
	{"A folder of 100 pages, one edited", 100, 100, writeFolder},
	{"A folder of 10,000 pages, one edited", 10_000, 10_000, writeFolder},
	{"A folder of 100,000 pages, one edited", 100_000, 100_000, writeFolder},
	{"JSON Lines, 100,000 with 1% changed", 100_000, 100, writeLines},
	{"A JSON array, 100,000 with 1% changed", 100_000, 100, writeArray},
	{"JSON Lines, a million with 1% changed", 1_000_000, 100, writeLines},
}

// A command is the built program, with a server and a folder to work in.
type command struct{ folder, url string }

func printCommand(ctx context.Context) {
	url, stop := startServer(ctx, "steady")
	defer stop()
	c := command{must(os.MkdirTemp("", "sursa-bench-")), url}
	defer os.RemoveAll(c.folder)
	check(exec.CommandContext(ctx, "go", "build", "-C", "../cmd/sursa", "-o", c.path("sursa"), ".").Run())

	printHead("sursa mirror", "Time", "Requests", "Those requests alone", "Peak memory")
	for _, kind := range sourceKinds {
		if !skips(kind.name) {
			c.printRerun(ctx, kind)
		}
	}
	if skips("First run") {
		return
	}
	printHead("First run", "sursa upsert", "sursa import", "sursa mirror", "openai-go")
	for _, records := range []int{100, 10_000} {
		writeLines(c.path("first"), pages(records, 0))
		row, name := []string{fmt.Sprint(records, " records")}, fmt.Sprint("first ", records)
		for _, args := range [][]string{{"upsert"}, {"import", name, "--new"}, {"mirror", name + " mirrored", "--new", "--prefix", name}} {
			took, _ := c.run(ctx, append(args, c.path("first"))...)
			row = append(row, seconds(took))
		}
		printRow(append(row, seconds(timePeer(ctx, url, name, contenderCalled("openai-go"), records, article)))...)
	}
}

func (c command) path(name string) string { return filepath.Join(c.folder, name) }

func (c command) printRerun(ctx context.Context, kind sourceKind) {
	setUp := newClient(c.url, sursa.WithHTTPClient(&http.Client{Transport: agreeing{}}))
	ledger := must(sursasync.OpenLedger(ctx, c.path("sursa.db")))
	mirror := sursasync.Mirror{Client: setUp, Ledger: ledger.Account("trial on " + strings.TrimPrefix(c.url, "http://") + "/"), Name: "bench"}
	kind.write(c.path("source"), pages(kind.records, kind.editEvery))

	var times, alone []float64
	var requests, peak int
	for range 5 {
		must(mirror.Run(ctx, pages(kind.records, 0)))
		before := statsOf(ctx, c.url).Requests
		took, megabytes := c.run(ctx, "mirror", "bench", c.path("source"), "--delete")
		requests, peak = statsOf(ctx, c.url).Requests-before, max(peak, megabytes)
		client := newClient(c.url)
		times, alone = append(times, took.Seconds()), append(alone, timed(func() {
			pool(workers, requests, func(i int) { must(client.Cards.Upsert(ctx, strconv.Itoa(i), article("").params())) })
		}).Seconds())
	}
	printRow(kind.name, fmt.Sprintf("%.2f s", median(times)), strconv.Itoa(requests), fmt.Sprintf("%.2f s", median(alone)), fmt.Sprint(peak, " MB"))
	check(errors.Join(ledger.Close(), os.RemoveAll(c.path("source")), os.Remove(c.path("sursa.db"))))
}

// run watches the child's memory, since its rusage would include this program's from before the exec.
func (c command) run(ctx context.Context, args ...string) (took time.Duration, peakMegabytes int) {
	job := exec.CommandContext(ctx, c.path("sursa"), args...)
	job.Env = append(os.Environ(), "SURSA_API_KEY="+sursatest.APIKey, "SURSA_BASE_URL="+c.url, "SURSA_LEDGER="+c.path("sursa.db"))
	start := time.Now()
	check(job.Start())
	ended := make(chan error)
	go func() { ended <- job.Wait() }()
	for poll := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-ended:
			check(err)
			return time.Since(start), peakMegabytes
		case <-poll:
			peakMegabytes = max(peakMegabytes, peakMegabytesOf(strconv.Itoa(job.Process.Pid)))
		}
	}
}

// pages are records of 2 KB that start with their title, and take their text from all over the sample.
func pages(records, editEvery int) iter.Seq2[sursasync.Record, error] {
	text := cut(englishMarkdown(), large)
	return func(yield func(sursasync.Record, error) bool) {
		for i := range records {
			title, start := fmt.Sprint("Article ", i), i*997%(len(text)-2<<10)
			if editEvery > 0 && i%editEvery == 0 {
				title += ", edited"
			}
			params := sursa.TextCardParams{Title: title, BodyMarkdown: "# " + title + "\n\n" + strings.ToValidUTF8(text[start:start+2<<10], "")}
			if !yield(sursasync.Record{ExternalID: fmt.Sprintf("part-%d/%d.md", i/100, i), Params: params}, nil) {
				return
			}
		}
	}
}

func writeFolder(folder string, records iter.Seq2[sursasync.Record, error]) {
	for r, err := range records {
		path := filepath.Join(folder, r.ExternalID)
		check(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)))
		check(os.WriteFile(path, []byte("---\nweight: 10\ntags: [help, billing]\n---\n"+r.Params.BodyMarkdown), 0o600))
	}
}

func writeLines(path string, records iter.Seq2[sursasync.Record, error]) {
	writeJSON(path, records, "", "", "")
}

func writeArray(path string, records iter.Seq2[sursasync.Record, error]) {
	writeJSON(path, records, "[", ",", "]")
}

func writeJSON(path string, records iter.Seq2[sursasync.Record, error], before, between, after string) {
	file := must(os.Create(path))
	out := bufio.NewWriter(file)
	for r, err := range records {
		check(err)
		must(out.WriteString(before))
		check(json.NewEncoder(out).Encode(map[string]string{"id": r.ExternalID, "title": r.Params.Title, "body_markdown": r.Params.BodyMarkdown}))
		before = between
	}
	must(out.WriteString(after))
	check(errors.Join(out.Flush(), file.Sync(), file.Close()))
}

func contenderCalled(name string) contender {
	return contenders[slices.IndexFunc(contenders, func(c contender) bool { return c.name == name })]
}
