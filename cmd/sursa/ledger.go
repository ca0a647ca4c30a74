package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa/internal/wire"
	"github.com/sursa-go/sursa/sursasync"
)

// A ledgerTask works on a ledger that exists, and says what it has done.
type ledgerTask func(ctx context.Context, ledger *sursasync.Ledger, args []string) (done string, err error)

func (a *app) ledgerCommand() *cobra.Command {
	group := commandGroup("ledger", "Settle unknown writes, back up a ledger, or make it forget",
		a.ledgerTaskCommand(markDone, "mark-done KEY CARD_ID", "Record that you found an unknown write's card in Sursa", ""),
		a.ledgerTaskCommand(markNotDone, "mark-not-done KEY", "Record that an unknown write made no card, so that the next run sends it",
			"Look in Sursa first, and only while its job is not running. If the card is there, the next run makes a second."),
		a.ledgerTaskCommand(forget, "forget KEY", "Make an import's card again, after it has been deleted in Sursa",
			"KEY is NAME:record:ID, with each part escaped as in a URL's query."),
		a.ledgerTaskCommand(a.adopt, "adopt", "Accept a new API key of the same organisation",
			"It reads SURSA_API_KEY. Give a sandbox or another organisation an --account of its own instead, or its jobs skip every record."),
		a.ledgerTaskCommand(a.copyLedger, "copy TARGET", "Copy every account into a new ledger, to back it up or move it",
			"TARGET is a path or a postgres:// URL. It may run beside jobs; to move a ledger, stop them first."),
		a.ledgerTaskCommand(prune, "prune DATE", "Forget the keys of finished writes from before a date, such as 2027-01-31",
			"An import makes a forgotten record's card again, so prune only what no job will send again."),
		a.ledgerTaskCommand(a.dropAccount, "drop-account", "Forget all of the account that --account names",
			"It deletes nothing in Sursa. Stop the account's jobs first."))
	a.addServerFlag(group.PersistentFlags())
	a.addLedgerFlags(group.PersistentFlags())
	a.addJSONFlag(group.PersistentFlags())
	return group
}

type resultLine struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func (a *app) ledgerTaskCommand(task ledgerTask, use, short, more string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Long: short + ".\n" + more, Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			option := sursasync.MustExist()
			if cmd.Name() == "copy" && !isPostgres(a.ledgerPlace) { // so that a backup before an upgrade leaves the file as it is
				option = sursasync.ReadOnly()
			}
			ledger, err := a.openLedger(cmd.Context(), option)
			if err != nil {
				return err
			}
			done, err := task(cmd.Context(), ledger, args)
			switch {
			case err != nil:
			case a.asJSON:
				printJSON(a.out, resultLine{"summary", done})
			default:
				a.out.printf("%s", done)
			}
			return err
		},
	}
}

func markDone(ctx context.Context, ledger *sursasync.Ledger, args []string) (string, error) {
	key, cardID := args[0], wire.TrimSetting(args[1])
	if cardID == cardIDPlaceholder {
		return "", wrongUsef("give the card's own id in place of %s", cardIDPlaceholder)
	}
	return fmt.Sprintf("Marked %q as done. Run its job again to finish that.", key), ledger.MarkDone(ctx, key, cardID)
}

func markNotDone(ctx context.Context, ledger *sursasync.Ledger, args []string) (string, error) {
	return fmt.Sprintf("Marked %q as not done. Run its job again to send it.", args[0]), ledger.MarkNotDone(ctx, args[0])
}

func forget(ctx context.Context, ledger *sursasync.Ledger, args []string) (string, error) {
	return fmt.Sprintf("Forgot %q. Its job's next run makes the card again.", args[0]), ledger.Forget(ctx, args[0])
}

func (a *app) adopt(ctx context.Context, ledger *sursasync.Ledger, _ []string) (string, error) {
	client, err := a.newClient()
	if err != nil {
		return "", err
	}
	if err := a.insistOnAccount(ctx, ledger); err != nil {
		return "", err
	}
	return fmt.Sprintf("This API key now belongs to %s.", a.ledgerName()), ledger.Adopt(ctx, client)
}

// insistOnAccount keeps a mistyped name from passing for a success.
func (a *app) insistOnAccount(ctx context.Context, ledger *sursasync.Ledger) error {
	empty, err := ledger.IsEmpty(ctx)
	for _, listErr := range ledger.Mirrors(ctx) {
		empty, err = false, listErr
	}
	if empty {
		return fmt.Errorf(`there is nothing in %s; "sursa status" lists the accounts`, a.ledgerName())
	}
	return err
}

func (a *app) copyLedger(ctx context.Context, ledger *sursasync.Ledger, args []string) (string, error) {
	if a.account != "" {
		return "", wrongUsef("copy takes every account, so leave out --account")
	}
	target, err := a.openStore(ctx, args[0])
	if err != nil {
		return "", err
	}
	a.out.doing("copying")
	return "Copied every account.", ledger.CopyTo(ctx, target)
}

func prune(ctx context.Context, ledger *sursasync.Ledger, args []string) (string, error) {
	before, err := time.Parse(time.DateOnly, args[0])
	if err != nil || before.After(time.Now()) {
		return "", wrongUsef("the date must be in the past, and written as YYYY-MM-DD")
	}
	pruned, err := ledger.Prune(ctx, before)
	return fmt.Sprintf("Forgot %d entries from before %s UTC.", pruned, args[0]), err
}

func (a *app) dropAccount(ctx context.Context, ledger *sursasync.Ledger, _ []string) (string, error) {
	if a.accountName() == "" {
		return "", wrongUsef("name the account with --account")
	}
	if err := a.insistOnAccount(ctx, ledger); err != nil {
		return "", err
	}
	return fmt.Sprintf("Dropped %s.", a.ledgerName()), ledger.DropAccount(ctx)
}
