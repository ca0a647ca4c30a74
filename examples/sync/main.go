// Command sync sends articles to Sursa as cards: from a file of JSON Lines, a file
// with one JSON array, or a folder of Markdown files. It can be killed at any
// moment and run again.
//
// Without -base-url it talks only to an embedded simulator with faults on, and
// without -file it shows an import of sample articles being run three times.
//
// The exit status is 0 if every record was done, 1 if not, and 2 for bad flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sursa-go/sursa"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	j := job{stdout: stdout, stderr: stderr}
	flags := flag.NewFlagSet("sync", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&j.path, "file", "", "JSON Lines or a JSON array with id, title and body_markdown, or a folder of Markdown files; each record is upserted")
	flags.StringVar(&j.baseURL, "base-url", "", "leave the embedded simulator and write to this server, with SURSA_API_KEY")
	flags.IntVar(&j.workers, "workers", 32, "calls at once")

	flags.StringVar(&j.mirror.Name, "mirror", "", "send only what has changed since the last run of the mirror with this `name`")
	flags.BoolVar(&j.mirror.Delete, "delete", false, "delete the mirror's cards whose records have gone")
	flags.IntVar(&j.mirror.MaxDeletes, "max-deletes", 0, "the most cards to delete in one run (default: 10 or a tenth of the mirror, whichever is more)")
	flags.BoolVar(&j.mirror.DryRun, "dry-run", false, "list what the mirror would do, and change nothing")
	flags.BoolVar(&j.mirror.Refresh, "refresh", false, "send the mirror's unchanged records too")

	flags.StringVar(&j.importName, "import", "", "create each card once, in the import with this `name`")
	flags.StringVar(&j.ticketPath, "ticket", "", "the import's ticket `file`, if it has one (default: sursa-sync/NAME.ticket in the user's config folder)")
	flags.StringVar(&j.markDone, "mark-done", "", "only record that an unknown write made a card, as `KEY=CARD_ID`")
	flags.StringVar(&j.markNotDone, "mark-not-done", "", "only record that the unknown write with this `key` made no card")

	flags.StringVar(&j.ledgerPlace, "ledger", "", "the ledger's `path`, or a postgres:// URL (default: sursa.db beside the ticket)")
	flags.StringVar(&j.account, "account", "", "keep this organisation apart in the ledger, under this `name`")
	flags.BoolVar(&j.adopt, "adopt", false, "first tell the ledger that this API key and server belong to its organisation")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if problem := checkFlags(flags, j); problem != "" {
		fmt.Fprintln(stderr, "sync:", problem)
		return 2
	}

	var err error
	if j.baseURL == "" {
		err = simulate(ctx, j)
	} else {
		j.clientOptions = []sursa.Option{sursa.WithBaseURL(j.baseURL)}
		err = j.run(ctx)
	}
	if err != nil {
		fmt.Fprintln(stderr, "sync:", printable(err))
		return 1
	}
	return 0
}

// companions lists, for each flag that means nothing alone, those of which it needs one.
var companions = map[string]string{
	"import": "file", "mirror": "file", "ticket": "import", "base-url": "file mark-done mark-not-done",
	"delete": "mirror", "max-deletes": "delete", "dry-run": "mirror", "refresh": "mirror", "adopt": "import mirror",
	"ledger": "import mirror mark-done mark-not-done", "account": "import mirror mark-done mark-not-done",
	"mark-done": "base-url", "mark-not-done": "base-url",
}

func checkFlags(flags *flag.FlagSet, j job) (problem string) {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	flags.Visit(func(f *flag.Flag) {
		alone := companions[f.Name] != ""
		for companion := range strings.FieldsSeq(companions[f.Name]) {
			alone = alone && !given[companion]
		}
		if f.Value.String() == "" { // an unset shell variable must not change what the job does
			problem = "-" + f.Name + " is empty"
		} else if alone && problem == "" {
			problem = "-" + f.Name + " goes with -" + strings.ReplaceAll(companions[f.Name], " ", " or -")
		}
	})
	switch {
	case flags.NArg() > 0:
		return fmt.Sprintf("unexpected argument %q; name the file with -file", flags.Arg(0))
	case j.workers < 1:
		return "-workers must be 1 or more"
	case given["max-deletes"] && j.mirror.MaxDeletes < 1:
		return "-max-deletes must be 1 or more; to delete nothing, leave out -delete"
	case given["import"] && given["mirror"]:
		return "choose -import or -mirror; both would make two cards of each record"
	case j.adopt && j.mirror.DryRun:
		return "-adopt changes the ledger, so it cannot go with -dry-run"
	}
	return problem
}

// printable keeps what a file holds from steering the terminal.
func printable(err error) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || (r >= 0x7f && r < 0xa0) {
			return ' '
		}
		return r
	}, err.Error())
}
