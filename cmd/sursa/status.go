package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa/sursasync"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a ledger's accounts, mirrors, pending records and unknown writes",
		Long: `Show a ledger's accounts, mirrors, pending records and unknown writes. It changes nothing and
needs no API key. It exits 1 if anything is pending or unknown.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context()) },
	}
	a.addServerFlag(cmd.Flags())
	a.addLedgerFlags(cmd.Flags())
	a.addJSONFlag(cmd.Flags())
	return cmd
}

// shownOfEach bounds the text for one mirror or account. The JSON has all.
const shownOfEach = 20

// A survey goes through a ledger. It prints JSON as it goes, and text at the end.
type survey struct {
	*app
	Type     string `json:"type"`
	Accounts int    `json:"accounts"`
	Mirrors  int    `json:"mirrors"`
	Pending  int    `json:"pending"`
	Unknown  int    `json:"unknown"`

	table [][]string
	steps []step
}

func (a *app) status(ctx context.Context) error {
	ledger, err := a.openLedger(ctx, sursasync.ReadOnly())
	if err != nil {
		return err
	}
	s := &survey{app: a, Type: "summary"}
	for account, err := range ledger.Accounts(ctx) {
		if err == nil && (a.account == "" || account == a.accountName()) {
			err = s.addAccount(ctx, account, ledger.Account(account))
		}
		if err != nil {
			return err
		}
	}
	if a.account != "" && s.Accounts == 0 {
		return fmt.Errorf("there is nothing in %s", a.ledgerName())
	}
	s.print()
	if s.Pending+s.Unknown > 0 {
		return fmt.Errorf("pending records: %d; unknown writes: %d", s.Pending, s.Unknown)
	}
	return nil
}

func (s *survey) addAccount(ctx context.Context, account string, ledger *sursasync.Ledger) error {
	s.Accounts++
	if s.asJSON {
		printJSON(s.out, accountLine{"account", account})
	}
	unknown, err := s.addUnknown(ctx, account, ledger)
	if err != nil {
		return err
	}
	s.table = append(s.table, []string{cmp.Or(account, "(default)"), strconv.Itoa(unknown), "-", "-", "-", "-", "-"})
	row := s.table[len(s.table)-1]
	for mirror, err := range ledger.Mirrors(ctx) {
		if err != nil {
			return err
		}
		if row == nil { // the account's own is taken
			row = make([]string, len(statusColumns))
			s.table = append(s.table, row)
		}
		copy(row[2:], []string{mirror.Name, strconv.Itoa(mirror.Records), strconv.Itoa(mirror.Pending), showTime(mirror.LastRun), showTime(mirror.LastSuccess)})
		row = nil
		if err := s.addMirror(ctx, account, ledger, mirror); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) addUnknown(ctx context.Context, account string, ledger *sursasync.Ledger) (count int, err error) {
	for entry, err := range ledger.Unknown(ctx) {
		if err != nil {
			return 0, err
		}
		count++
		switch {
		case s.asJSON:
			printJSON(s.out, unknownLine{"unknown", account, entry.Key, entry.Operation, entry.FirstAttemptAt, s.stepsForUnknown(account, entry)})
		case count <= shownOfEach:
			s.steps = append(s.steps, s.stepsForUnknown(account, entry)...)
		}
	}
	if count > shownOfEach {
		s.steps = append(s.steps, step{Advice: fmt.Sprintf("There are %d more unknown writes, which --json lists.", count-shownOfEach)})
	}
	s.Unknown += count
	return count, nil
}

func (s *survey) addMirror(ctx context.Context, account string, ledger *sursasync.Ledger, m sursasync.MirrorStatus) error {
	s.Mirrors++
	s.Pending += m.Pending
	var next []step
	if m.Pending > 0 {
		next = []step{{
			fmt.Sprintf("Mend any record that was rejected, and run the mirror %q again, with its usual source and flags:", m.Name),
			s.commandLine(account, []string{"mirror", m.Name, "SOURCE"}),
		}}
	}
	if s.asJSON {
		printJSON(s.out, mirrorLine{"mirror", account, m.Name, m.Prefix, m.Records, m.Pending, m.LastRun, m.LastSuccess, next})
	}
	if m.Pending == 0 {
		return nil
	}
	err := s.addPending(ctx, account, ledger, m)
	s.steps = append(s.steps, next...)
	return err
}

func (s *survey) addPending(ctx context.Context, account string, ledger *sursasync.Ledger, m sursasync.MirrorStatus) error {
	shown := 0
	for r, err := range ledger.Records(ctx, m.Name) {
		switch {
		case err != nil:
			return err
		case !r.Pending:
		case s.asJSON:
			printJSON(s.out, pendingLine{"pending", account, m.Name, r.ExternalID, r.CardID, r.Reason, r.StatusCode})
		case shown == shownOfEach:
			s.steps = append(s.steps, step{Advice: fmt.Sprintf("There are %d more pending records, which --json lists.", m.Pending-shown)})
			return nil
		default:
			shown++
			s.steps = append(s.steps, step{Advice: fmt.Sprintf("The record %q of the mirror %q is pending: %s.", r.ExternalID, m.Name, whyPending(r))})
		}
	}
	return nil
}

func whyPending(r sursasync.RecordStatus) string {
	switch {
	case r.Reason == "":
		return "its last write is under way, or was cut short"
	case r.StatusCode == 0:
		return "its last write ended with " + r.Reason
	}
	return fmt.Sprintf("its last write ended with %s (status %d)", r.Reason, r.StatusCode)
}

var statusColumns = []string{"ACCOUNT", "UNKNOWN", "MIRROR", "RECORDS", "PENDING", "LAST RUN", "LAST SUCCESS"}

func (s *survey) print() {
	if s.asJSON {
		printJSON(s.out, s)
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{statusColumns}, s.table...) {
		for _, cell := range row[:len(row)-1] {
			fmt.Fprint(table, printable(cell), "\t")
		}
		fmt.Fprintln(table, row[len(row)-1])
	}
	_ = table.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		s.out.printf("%s", strings.TrimSuffix(line, "\n"))
	}
	if len(s.steps) > 0 {
		s.out.printf("")
	}
	s.out.printSteps(s.steps)
}
