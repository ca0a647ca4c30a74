package main

import (
	"bufio"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sursa-go/sursa/internal/check"
	"github.com/sursa-go/sursa/internal/wire"
)

func (a *app) checkCommand() *cobra.Command {
	var options check.Options
	var agreed bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Try this client's assumptions about the API against your account",
		Long: `Try this client's assumptions about the API against your account. It makes a few plainly
titled cards and deletes them, and asks first. It exits 1 if any rule differs.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context(), options, agreed) },
	}
	a.addServerFlag(cmd.Flags())
	a.addJSONFlag(cmd.Flags())
	a.addSimulateFlag(cmd.Flags())
	cmd.Flags().BoolVar(&agreed, "yes", false, "do not ask first")
	cmd.Flags().StringVar(&options.WebhookURL, "webhook-url", "", "also try webhooks, with this `URL` of yours")
	return cmd
}

type checkLine struct {
	Type      string `json:"type"`
	Simulated bool   `json:"simulated,omitempty"`
	check.Report
	Holds      int    `json:"holds"`
	Differs    int    `json:"differs"`
	NotChecked int    `json:"not_checked"`
	Error      string `json:"error,omitempty"`
}

func (a *app) check(ctx context.Context, options check.Options, agreed bool) error {
	a.simulatedLatency = 50 * time.Millisecond // so that a copy can meet a request that is still running
	client, err := a.newClient()
	if err != nil {
		return err
	}
	if a.simulate {
		a.out.notef("This checks the simulator, and says nothing of Sursa.")
	} else {
		a.out.notef("This checks %s.", a.baseURL)
		for line := range strings.Lines(check.Plan(options)) {
			a.out.notef("%s", strings.TrimSpace(line))
		}
		if !agreed && !a.agrees(ctx) {
			return wrongUsef("nothing was sent; answer yes, or give --yes")
		}
	}
	a.out.doing("checking")
	report, err := check.Run(ctx, client, options)

	counts := map[check.Result]int{}
	for _, row := range report.Rows {
		counts[row.Result]++
	}
	result := checkLine{Type: "summary", Simulated: a.simulate, Report: report, Holds: counts[check.Holds], Differs: counts[check.Differs], NotChecked: counts[check.NotChecked]}
	if err != nil {
		result.Error = err.Error()
	}
	a.printCheck(result)
	switch {
	case result.Differs > 0:
		return errors.New("the server differs from what this client assumes; see what rests on each such rule, and put the --json report into a bug report")
	case err == nil && len(report.Left) > 0:
		return errors.New("the check could not delete all that it made; delete the rest by hand")
	}
	return err
}

func (a *app) agrees(ctx context.Context) bool {
	a.out.notef("Go on? [y/N]")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is no
		answers <- strings.ToLower(wire.TrimSetting(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func (a *app) printCheck(result checkLine) {
	if a.asJSON {
		printJSON(a.out, result)
		return
	}
	for _, row := range result.Rows {
		a.out.printf("%-12s %s: %s", row.Result, row.ID, row.Rule)
		if row.Saw != "" && result.Error == "" {
			a.out.printf("%12s %s", "", row.Saw)
		}
		if row.Result == check.Differs {
			a.out.printf("%12s What rests on it: %s", "", row.RestsOnIt)
		}
	}
	for _, left := range result.Left {
		if left.ID == "" {
			a.out.printf("Perhaps made, and not deleted: the %s %q", left.Kind, left.Title)
		} else {
			a.out.printf("Not deleted: the %s %q, with the id %q", left.Kind, left.Title, left.ID)
		}
	}
	a.out.printf("Rules that hold: %d. That differ: %d. Not checked: %d.", result.Holds, result.Differs, result.NotChecked)
}
