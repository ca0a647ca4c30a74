// Command sursa sends a folder of Markdown or a file of JSON to Sursa as cards, and
// looks after the ledger that keeps each card from being made twice. Run "sursa help".
package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() {
	// Go looks at the network only when a thread is idle, so reading on all cores would hold up the answers.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	a := &app{stdin: os.Stdin, out: newOutput(os.Stdout, os.Stderr)}
	os.Exit(a.run(ctx, os.Args[1:]))
}

// An app is one run of the command.
type app struct {
	settings
	stdin io.Reader
	// transport is nil unless a test has given one.
	transport        http.RoundTripper
	out              *output
	simulatedLatency time.Duration
	// began says that the command line was accepted, so that an error is not one of wrong use.
	began    bool
	cleanUps []func()
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(a.out.stdout)
	root.SetErr(a.out.stderr)
	err := root.ExecuteContext(ctx)
	for _, cleanUp := range slices.Backward(a.cleanUps) {
		cleanUp()
	}
	if err != nil && !a.began {
		err = wrongUse{cmp.Or(explainOldLine(args), err)}
	}
	return a.finish(ctx, err)
}

func (a *app) atEnd(cleanUp func()) { a.cleanUps = append(a.cleanUps, cleanUp) }

func (a *app) rootCommand() *cobra.Command {
	root := commandGroup("sursa", "Send a folder of Markdown or a file of JSON to Sursa, and never make a card twice",
		a.mirrorCommand(), a.importCommand(), a.upsertCommand(), a.statusCommand(), a.ledgerCommand(), a.checkCommand())
	root.Long = root.Short + `.

It reads SURSA_API_KEY, SURSA_BASE_URL and SURSA_LEDGER. The exit status is 0 if all is
done, 75 if running it again can finish it, 1 if it needs a person, and 2 for wrong use.`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := a.settle(cmd.Flags())
		a.began, a.out.asJSON = err == nil, a.asJSON
		return err
	}
	return root
}

// commandGroup fails without one of its commands, so that a mistyped line cannot pass for one that worked.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs}
	group.AddCommand(commands...)
	group.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, command := range commands {
			names = append(names, command.Name())
		}
		return wrongUsef("name one of the commands %s; see %q", strings.Join(names, ", "), group.CommandPath()+" --help")
	}
	return group
}

// arguments insists on those that the command's Use names. It does not print them, since one may be a URL with a password.
func arguments(cmd *cobra.Command, args []string) error {
	if len(args) != len(strings.Fields(cmd.Use))-1 || slices.Contains(args, "") {
		return errors.New("an argument is missing, empty or too many; the form is: " + cmd.UseLine())
	}
	return nil
}

// explainOldLine knows the flags that named the sync program's job.
func explainOldLine(args []string) error {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		flag, _, _ := strings.Cut(arg, "=")
		name := strings.TrimLeft(flag, "-")
		isGone := name != flag && slices.Contains([]string{"file", "mirror", "import", "adopt", "mark-done", "mark-not-done"}, name)
		if isGone || slices.Contains([]string{"-base-url", "-ledger", "-account", "-ticket", "-workers", "-delete", "-max-deletes", "-dry-run", "-refresh"}, flag) {
			return errors.New(flag + ` is a flag of the sync program; CHANGELOG.md has a table of the new command lines, and "sursa help" lists the commands`)
		}
	}
	return nil
}
