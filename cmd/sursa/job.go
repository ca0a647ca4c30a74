package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/sursasync"
)

const sourceHelp = `SOURCE is a folder of Markdown, a file of JSON, or - for JSON on standard input. The JSON
is one object on each line, or one array of objects, with "id", "title" and "body_markdown".`

// A job is what mirror, import and upsert have in common: a source, and a summary of how its records ended.
type job struct {
	*app
	source  *source.Source
	summary *summary
}

func (a *app) newJob(path string) (*job, error) {
	j := &job{app: a, summary: &summary{Type: "summary", Simulated: a.simulate}}
	a.out.summary = j.summary
	if path != "-" {
		path = absolute(path) // so that an error shows where we looked
	}
	var err error
	j.source, err = source.Open(path, a.stdin, a.sourceOptions)
	if err == nil && !j.source.IsFolder() && (len(a.sourceOptions.Exclude) > 0 || a.sourceOptions.NoIgnore) {
		err = wrongUsef("--exclude and --no-ignore are for a folder, and would leave out none of these records")
	}
	return j, err
}

func (j *job) records(ctx context.Context) iter.Seq2[source.Record, error] {
	return func(yield func(source.Record, error) bool) {
		defer func() { j.summary.note(j.source.Notes(), j.sourceOptions.Exclude) }()
		for r, err := range j.source.Records(ctx) {
			if err == nil {
				j.out.read.Add(1)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func paramsOf(r source.Record) sursa.TextCardParams {
	return sursa.TextCardParams{Title: r.Title, BodyMarkdown: r.Body}
}

// A newness is what the command line says of a job, to be held against what the ledger says.
type newness struct {
	kind, name string
	isNew      bool
}

// openOptions let only a new job make a ledger.
func (n newness) openOptions() []sursasync.OpenOption {
	if n.isNew {
		return nil
	}
	return []sursasync.OpenOption{sursasync.MustExist()}
}

func (n newness) check(a *app, known bool) error {
	switch {
	case a.simulate, known != n.isNew:
		return nil
	case known:
		return fmt.Errorf("%s already has the %s %q, so nothing was sent; to carry it on, leave out --new", a.ledgerName(), n.kind, n.name)
	}
	return fmt.Errorf("%s does not have the %s %q, so nothing was sent. If it has run before, check the name, --ledger and --account, "+
		"or put back the ledger: starting again could make every card again. If this is its first run, give --new", a.ledgerName(), n.kind, n.name)
}

// explain turns a ledger that is not there into a job that is not known.
func (n newness) explain(a *app, openErr error) error {
	if errors.Is(openErr, sursasync.ErrNoLedger) {
		return fmt.Errorf("there is no ledger: %w", n.check(a, false))
	}
	return openErr
}

// runBatch sends each record that can be read.
func (j *job) runBatch(ctx context.Context, action string, send func(context.Context, source.Record) (*sursa.Card, error)) error {
	counts := new(batchCounts)
	j.summary.batchCounts = counts
	ended, err := sursa.Batch(ctx, j.records(ctx),
		func(r source.Record) string { return r.ID },
		func(ctx context.Context, r source.Record) (*sursa.Card, error) {
			if r.Err != nil {
				return nil, r.Err
			}
			return send(ctx, r)
		},
		func(r source.Record, card *sursa.Card, err error) {
			switch {
			case err != nil:
				j.out.change(change{Action: action, ID: r.ID, Place: r.Place, err: err})
			case card.Response.Recalled:
				counts.Recalled++
			default:
				j.out.change(change{Action: action, ID: r.ID, CardID: card.ID})
			}
		},
		sursa.BatchLimits{Workers: j.workers, Grace: 10 * time.Second})
	counts.Done = ended.Done
	j.summary.failures = failures{NotDone: ended.NotDone, Unknown: ended.Unknown, NotSent: ended.NotSent}
	return err
}
