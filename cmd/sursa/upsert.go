package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
)

func (a *app) upsertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upsert SOURCE",
		Short: "Send every record under its own id, with no ledger",
		Long: `Send every record under its own id, with no ledger. It deletes nothing, and is safe to
repeat on any day. A page's id is its path, so two folders that each have a README.md share
that card; "sursa mirror" keeps them apart.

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
	return j.runBatch(ctx, "upsert", func(ctx context.Context, r source.Record) (*sursa.Card, error) {
		return client.Cards.Upsert(ctx, r.ID, paramsOf(r))
	})
}
