package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/internal/call"
)

func (a *app) upsertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upsert SOURCE",
		Short: "Send every record under its own id, with no ledger",
		Long: `Send every record under its own id, with no ledger. It deletes nothing, and is safe to
repeat on any day. A page's id is its path, so two folders that each have a README.md share
that card. It does not see the cards of an import, or of a mirror with a prefix, and would
make them again.

` + sourceHelp,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.upsert(cmd.Context(), args[0]) },
	}
	a.addJobFlags(cmd.Flags())
	return cmd
}

func (a *app) upsert(ctx context.Context, path string) error {
	j, err := a.newJob(path)
	if err != nil {
		return err
	}
	client, err := a.newClient()
	if err != nil {
		return err
	}
	var late lateWrites
	err = j.runBatch(ctx, "upsert", func(ctx context.Context, r source.Record) (*sursa.Card, error) {
		card, err := client.Cards.Upsert(ctx, r.ID, paramsOf(r))
		late.note(card, err)
		return card, err
	})
	// With no ledger, the next run cannot know of these, and one could land on its newer write.
	if wait := time.Until(late.until); wait > 0 && ctx.Err() == nil {
		a.out.announceWait(wait, "because a request that got no answer may still arrive")
		call.Sleep(ctx, wait)
	}
	return err
}

// lateWrites knows until when a request that got no answer may still arrive.
type lateWrites struct {
	mu    sync.Mutex
	until time.Time
}

func (l *lateWrites) note(card *sursa.Card, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if failed, ok := errors.AsType[*sursa.Error](err); ok {
		l.until = call.Latest(l.until, failed.LateUntil)
	} else if err == nil {
		l.until = call.Latest(l.until, card.Response.LateUntil)
	}
}
