package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sursa-go/sursa"
)

type job struct {
	client                       *sursa.Client
	path, importName, ticketPath string
	workers                      int
	stdout, stderr               io.Writer
	watch                        func(record, *sursa.Card, error) // optional
}

type sender func(context.Context, record) (*sursa.Card, error)

func (j job) run(ctx context.Context) error {
	path, err := filepath.Abs(j.path) // so that an error shows where "go run -C" looked
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	send, err := j.sender()
	if err != nil {
		return err
	}
	progress, err := newProgress(j.stderr, file)
	if err != nil {
		return err
	}

	summary, err := sursa.Batch(ctx, readRecords(file),
		func(r record) string { return r.id },
		func(ctx context.Context, r record) (*sursa.Card, error) {
			if r.problem != nil {
				return nil, r.problem
			}
			return send(ctx, r)
		},
		func(r record, card *sursa.Card, err error) {
			if err != nil {
				progress.clear()
				fmt.Fprintf(j.stdout, "line %d, id %q: %v\n", r.line, r.id, err)
			}
			progress.add()
			if j.watch != nil {
				j.watch(r, card, err)
			}
		},
		sursa.BatchLimits{Workers: j.workers})

	progress.clear()
	fmt.Fprintf(j.stdout, "%d records: %v\n", summary.Total(), summary)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("interrupted; run the same command again to finish: %w", context.Cause(ctx))
	}
	return err
}

func (j job) sender() (sender, error) {
	// An upsert is safe on any day, under any API key.
	if j.importName == "" {
		return func(ctx context.Context, r record) (*sursa.Card, error) {
			return j.client.Cards.Upsert(ctx, r.id, r.params)
		}, nil
	}

	// A key is safe for 24 hours under one API key. The import's ticket, saved
	// before anything is sent, holds every record of every restart to that.
	ticket, err := loadOrSaveTicket(j.client, j.importName, j.ticketPath)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, r record) (card *sursa.Card, err error) {
		ticket := ticket
		if ticket.Key, err = sursa.DeriveKey(j.importName, "record", r.id); err != nil {
			return nil, err
		}
		return j.client.Cards.CreateText(ctx, r.params, sursa.WithTicket(ticket))
	}, nil
}
