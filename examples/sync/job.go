package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

type job struct {
	path, baseURL string
	workers       int
	mirror        sursasync.Mirror

	importName, ticketPath string
	markDone, markNotDone  string
	ledgerPlace, account   string
	adopt, rehearsal       bool

	clientOptions  []sursa.Option
	stdout, stderr io.Writer
	watch          func(cardID string, err error) // optional; it hears how each write ended

	client   *sursa.Client
	ledger   *sursasync.Ledger
	progress *progress
}

func (j job) run(ctx context.Context) (err error) {
	if j.markDone != "" || j.markNotDone != "" {
		return j.mark(ctx)
	}
	source, err := openSource(j.path)
	if err != nil {
		return err
	}
	if j.client, err = sursa.NewClient(j.clientOptions...); err != nil { // so that bad settings start no ledger
		return err
	}
	if j.importName != "" || j.mirror.Name != "" {
		closeLedger, err := j.useLedger(ctx)
		if err != nil {
			return err
		}
		defer closeLedger()
	}
	j.progress = newProgress(ctx, j.stdout, j.stderr, source)
	records := j.progress.counting(source.records(ctx))

	switch {
	case j.mirror.Name != "":
		err = j.runMirror(ctx, records)
	case j.importName != "":
		err = j.runImport(ctx, records)
	default: // an upsert is safe on any day, under any API key
		err = j.runBatch(ctx, records, func(ctx context.Context, r record) (*sursa.Card, error) {
			return j.client.Cards.Upsert(ctx, r.id, r.params)
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("interrupted; run the same command again to finish: %w", context.Cause(ctx))
	case errors.Is(err, sursasync.ErrTooManyDeletes):
		return fmt.Errorf("%w (the flag is -max-deletes)", err)
	case errors.Is(err, sursa.ErrCredentialChanged):
		return fmt.Errorf("%w (the flags are -adopt and -account)", err)
	case err == nil && j.progress.records == 0:
		fmt.Fprintf(j.stdout, "There were no records in %q.\n", source.path)
	}
	return err
}

func (j job) runMirror(ctx context.Context, records iter.Seq2[record, error]) error {
	mirror := j.mirror
	mirror.Client, mirror.Ledger, mirror.Workers = j.client, j.ledger, j.workers
	mirror.Report = func(c sursasync.Change) {
		if c.Err != nil {
			j.progress.printf("%s %q: %s\n", c.Action, c.ExternalID, printable(c.Err))
		} else if mirror.DryRun || c.Action == sursasync.Delete {
			j.progress.printf("%s %q\n", c.Action, c.ExternalID)
		}
		if j.watch != nil && !mirror.DryRun {
			j.watch(c.CardID, c.Err)
		}
	}
	summary, err := mirror.Run(ctx, func(yield func(sursasync.Record, error) bool) {
		unreadable := 0
		for r, err := range records {
			if r.problem != nil {
				unreadable++
				j.list(r, r.problem)
			} else if !yield(sursasync.Record{ExternalID: r.id, Params: r.params}, err) {
				return
			}
		}
		if unreadable > 0 { // their cards would pass for those of records that have gone
			yield(sursasync.Record{}, fmt.Errorf("%d could not be read, so no card was deleted", unreadable))
		}
	})
	if mirror.DryRun {
		j.progress.printf("A dry run, which changed nothing: ")
	}
	j.progress.printf("%v\n", summary)
	return err
}

func (j job) runImport(ctx context.Context, records iter.Seq2[record, error]) error {
	ticket, err := j.loadTicket()
	if err != nil {
		return err
	}
	err = j.runBatch(ctx, records, func(ctx context.Context, r record) (*sursa.Card, error) {
		parts := []string{j.importName, "record", r.id}
		options := []sursa.CallOption{sursa.WithDerivedKey(parts...)}
		if ticket != nil {
			dated, err := ticket.Derive(parts...)
			if err != nil {
				return nil, err
			}
			options = append(options, sursa.WithTicket(dated))
		}
		return j.client.Cards.CreateText(ctx, r.params, options...)
	})
	if errors.Is(err, sursa.ErrOutcomeUnknown) && !j.rehearsal {
		return errors.Join(err, j.listUnknown(context.WithoutCancel(ctx)))
	}
	return err
}

func (j job) runBatch(ctx context.Context, records iter.Seq2[record, error], send func(context.Context, record) (*sursa.Card, error)) error {
	recalled := 0
	summary, err := sursa.Batch(ctx, records,
		func(r record) string { return r.id },
		func(ctx context.Context, r record) (*sursa.Card, error) {
			if r.problem != nil {
				return nil, r.problem
			}
			return send(ctx, r)
		},
		func(r record, card *sursa.Card, err error) {
			if err != nil {
				j.list(r, err)
				card = &sursa.Card{}
			} else if card.Response.Recalled {
				recalled++
			}
			if j.watch != nil {
				j.watch(card.ID, err)
			}
		},
		sursa.BatchLimits{Workers: j.workers, Grace: 10 * time.Second})
	j.progress.printf("%d records: %v\n", summary.Total(), summary)
	if recalled > 0 {
		j.progress.printf("The ledger had %d of them as done, so those were not sent.\n", recalled)
	}
	return err
}

func (j job) list(r record, err error) {
	j.progress.printf("%s, id %q: %s\n", r.place, r.id, printable(err))
}
