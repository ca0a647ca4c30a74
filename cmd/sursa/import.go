package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/sursasync"
)

func (a *app) importCommand() *cobra.Command {
	var isNew bool
	var ticketPath string
	cmd := &cobra.Command{
		Use:   "import NAME SOURCE",
		Short: "Make a card of each record, once",
		Long: `Make a card of each record, once. Run it again under the same NAME on any day, and it sends
only the records that have no card yet. For records that change, use "sursa mirror".

` + sourceHelp,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runImport(cmd.Context(), newness{"import", args[0], isNew}, args[1], ticketPath)
		},
	}
	a.addJobFlags(cmd.Flags())
	a.addLedgerFlags(cmd.Flags())
	cmd.Flags().BoolVar(&isNew, "new", false, "this is the import's first run")
	cmd.Flags().StringVar(&ticketPath, "ticket", "", "the ticket `FILE` of an import that began without a ledger; the default ledger is then beside it")
	return cmd
}

// keyParts come before a record's id in its key. They are a stored format.
func keyParts(importName string) []string { return []string{importName, "record"} }

// An importing is one run of an import.
type importing struct {
	*job
	newness
	client *sursa.Client
	ledger *sursasync.Ledger
	ticket *sursa.Ticket // nil unless it began without a ledger
	// successor is the mirror that has taken it over, if one has.
	successor *sursasync.Mirror
	metEdit   atomic.Bool
}

func (a *app) runImport(ctx context.Context, n newness, path, ticketPath string) error {
	j, err := a.newJob(path)
	if err != nil {
		return err
	}
	i := &importing{job: j, newness: n}
	if err := i.prepare(ctx, ticketPath); err != nil {
		return err
	}
	err = j.runBatch(ctx, "create", i.send)

	ctx = context.WithoutCancel(ctx)
	if n.isNew {
		j.summary.hasBegun, _ = hasImport(ctx, i.ledger, n.name)
	}
	if errors.Is(err, sursa.ErrOutcomeUnknown) && !sursa.Retryable(err) {
		i.adviseOnUnknown(ctx)
	}
	if i.metEdit.Load() {
		i.adviseOnTakeOver(path)
	}
	return err
}

func (i *importing) prepare(ctx context.Context, ticketPath string) error {
	server, err := i.clientOptions()
	if err != nil {
		return err
	}
	plain, err := i.clientWith(server) // so that bad settings start no ledger
	if err != nil {
		return err
	}
	if !i.simulate {
		i.ticket, err = loadTicket(i.name, ticketPath)
		if err != nil {
			return err
		}
	}
	if ticketPath != "" && i.ledgerPlace == "" {
		i.ledgerPlace = filepath.Join(filepath.Dir(ticketPath), "sursa.db")
	}
	options := i.openOptions()
	if i.ticket != nil { // which guards it, with or without a ledger
		options = nil
		if err := plain.CheckTicket(*i.ticket); err != nil {
			i.out.notef("The import began with a ticket file, so it will not send the records that the ledger has no outcome for: %v.", err)
		}
	}
	i.ledger, err = i.openLedger(ctx, options...)
	if err != nil {
		return i.explain(i.app, err)
	}
	known, err := hasImport(ctx, i.ledger, i.name)
	if err != nil {
		return err
	}
	if err := i.check(i.app, known || i.ticket != nil); err != nil {
		return err
	}
	i.client, err = i.clientWith(append(server, sursa.WithLedger(i.ledger)))
	if err != nil {
		return err
	}
	prefix, isMirrored, err := i.ledger.MirrorPrefix(ctx, i.name)
	if isMirrored {
		i.successor = &sursasync.Mirror{Client: i.client, Ledger: i.ledger, Name: i.name, Prefix: prefix}
	}
	return err
}

func (i *importing) send(ctx context.Context, r source.Record) (*sursa.Card, error) {
	parts := append(keyParts(i.name), r.ID)
	if err := i.refuseIfMirrored(ctx, r.ID, parts); err != nil {
		return nil, err
	}
	options := []sursa.CallOption{sursa.WithDerivedKey(parts...)}
	if i.ticket != nil {
		dated, err := i.ticket.Derive(parts...)
		if err != nil {
			return nil, err
		}
		options = append(options, sursa.WithTicket(dated))
	}
	card, err := i.client.Cards.CreateText(ctx, paramsOf(r), options...)
	if errors.Is(err, sursa.ErrIdempotencyMismatch) {
		i.metEdit.Store(true)
	}
	return card, err
}

// refuseIfMirrored keeps the import from making a second card of a record that came after the mirror took over.
func (i *importing) refuseIfMirrored(ctx context.Context, id string, parts []string) error {
	if i.successor == nil {
		return nil
	}
	cardID, err := i.successor.CardID(ctx, id)
	if cardID == "" || err != nil {
		return err
	}
	key, _ := sursa.DeriveKey(parts...) // no part is empty
	if entry, err := i.ledger.Load(ctx, key); entry.State == sursa.LedgerDone || err != nil {
		return err
	}
	return fmt.Errorf("the mirror %q has made its card, so it was not sent; run that mirror in place of the import", i.name)
}

func (i *importing) adviseOnUnknown(ctx context.Context) {
	start, _ := keys.StartOfDerived(keyParts(i.name)...) // the ledger has accepted these
	for entry, err := range i.ledger.Unknown(ctx) {
		if err == nil && strings.HasPrefix(entry.Key, start) {
			i.summary.Next = append(i.summary.Next, i.stepsForUnknown(i.accountName(), entry)...)
		}
	}
}
