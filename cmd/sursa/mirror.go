package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/sursasync"
)

// A mirroring is one run of a mirror.
type mirroring struct {
	*job
	newness
	mirror      sursasync.Mirror
	hasPrefix   bool
	sourceEnded bool
	wait        time.Duration
	// importKeys is filled for the run that takes over an import. It has the keys whose records the source has not shown.
	importKeys map[string]bool
}

func (a *app) mirrorCommand() *cobra.Command {
	m := &mirroring{newness: newness{kind: "mirror"}, importKeys: map[string]bool{}}
	cmd := &cobra.Command{
		Use:   "mirror NAME SOURCE",
		Short: "Keep Sursa equal to a source, sending only what has changed",
		Long: `Keep Sursa equal to a source, sending only what has changed since the last run under this
NAME. A new mirror takes over the cards of the import with the same name.

` + sourceHelp,
		Example: "  sursa mirror handbook docs --dry-run\n  sursa mirror handbook docs --new\n  sursa mirror handbook docs --delete",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch limited := cmd.Flags().Changed("max-deletes"); {
			case limited && !m.mirror.Delete:
				return wrongUsef("--max-deletes goes with --delete")
			case limited && m.mirror.MaxDeletes < 1:
				return wrongUsef("--max-deletes must be 1 or more; to delete nothing, leave out --delete")
			case m.wait < 0:
				return wrongUsef("--wait cannot be negative")
			}
			m.name, m.hasPrefix = args[0], cmd.Flags().Changed("prefix")
			m.job, err = a.newJob(args[1])
			if err != nil {
				return err
			}
			return m.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	a.addJobFlags(flags)
	a.addLedgerFlags(flags)
	flags.BoolVar(&m.isNew, "new", false, "this is the mirror's first run")
	flags.BoolVar(&m.mirror.Delete, "delete", false, "delete the cards whose records have gone")
	flags.IntVar(&m.mirror.MaxDeletes, "max-deletes", 0, "delete none if over `N` have gone (default: 10 or a tenth of the mirror, and at most half)")
	flags.BoolVar(&m.mirror.DryRun, "dry-run", false, "list what would be done, and change nothing; it needs no API key")
	flags.BoolVar(&m.mirror.Refresh, "refresh", false, "send unchanged records too, to undo edits made in Sursa")
	flags.StringVar(&m.mirror.Prefix, "prefix", "", "put `P` before each id in Sursa (default: the one it began with, which for a folder is NAME/)")
	flags.DurationVar(&m.wait, "wait", 0, "wait for this `DURATION`, such as 10m, if another run of the mirror is under way")
	return cmd
}

func (m *mirroring) run(ctx context.Context) error {
	m.summary.DryRun, m.out.listsAll = m.mirror.DryRun, m.mirror.DryRun
	if err := m.prepare(ctx); err != nil {
		return err
	}
	ended, err := m.runWhenFree(ctx)
	m.summary.mirrorCounts = &mirrorCounts{ended.Created, ended.Updated, ended.Unchanged, ended.Deleted, ended.Withheld, ended.Superseded}
	m.summary.failures = failures{NotDone: ended.NotDone, Unknown: ended.Unknown, NotSent: ended.NotSent}
	if ended.Withheld > 0 && !m.mirror.Delete {
		m.summary.advise("The withheld cards' records have gone. To delete those cards, give --delete.", "")
	}
	if m.sourceEnded {
		err = errors.Join(err, m.listLeftOfImport(ctx))
	}
	if err != nil && m.isNew {
		_, m.summary.hasBegun, _ = m.mirror.Ledger.MirrorPrefix(context.WithoutCancel(ctx), m.name)
	}
	return err
}

func (m *mirroring) prepare(ctx context.Context) (err error) {
	var options []sursa.Option
	if m.mirror.DryRun && !m.simulate && fromEnvironment("SURSA_API_KEY") == "" {
		options = append(options, sursa.WithAPIKeySource(func(context.Context) (string, error) { return "", errors.New("a dry run has none") }))
	}
	m.mirror.Client, err = m.newClient(options...)
	if err != nil {
		return err
	}
	m.mirror.Ledger, err = m.open(ctx)
	if err != nil {
		return m.explain(m.app, err)
	}
	prefix, known, err := m.mirror.Ledger.MirrorPrefix(ctx, m.name)
	if err != nil {
		return err
	}
	if m.mirror.DryRun && !m.isNew && !known {
		m.summary.advise(fmt.Sprintf("The mirror %q is not in %s, so its first run needs --new.", m.name, m.ledgerName()), "")
	} else if err := m.check(m.app, known); err != nil {
		return err
	}

	if !known && m.source.IsFolder() {
		prefix = m.name + "/"
	}
	if !m.hasPrefix {
		m.mirror.Prefix = prefix
	}
	m.mirror.Name, m.mirror.Workers, m.mirror.Report = m.name, m.workers, m.report
	return m.takeOverImport(ctx, known)
}

func (m *mirroring) open(ctx context.Context) (*sursasync.Ledger, error) {
	if !m.mirror.DryRun {
		return m.openLedger(ctx, m.openOptions()...)
	}
	ledger, err := m.openLedger(ctx, sursasync.ReadOnly())
	if errors.Is(err, sursasync.ErrNoLedger) {
		return m.scratchLedger(ctx)
	}
	return ledger, err
}

// runWhenFree may call Run many times, since one that finds the mirror busy has read nothing.
func (m *mirroring) runWhenFree(ctx context.Context) (sursasync.Summary, error) {
	giveUp := time.Now().Add(m.wait)
	for tries := 1; ; tries++ {
		ended, err := m.mirror.Run(ctx, m.mirrorRecords(ctx))
		if !errors.Is(err, sursasync.ErrBusy) || time.Until(giveUp) <= 0 {
			return ended, err
		}
		if tries == 1 {
			m.out.notef("Waiting up to %v for another run of the mirror to end.", m.wait)
		}
		call.Sleep(ctx, min(time.Until(giveUp), 500*time.Millisecond))
	}
}
