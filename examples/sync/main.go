// Command sync sends a JSON Lines file of articles to Sursa as cards. It can be
// killed at any moment and run again.
//
// Without -base-url it talks only to an embedded simulator with faults on, and
// without -file it shows an import of sample articles surviving a restart.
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
	flags.StringVar(&j.path, "file", "", "JSON Lines with id, title and body_markdown; each record is upserted by its id")
	flags.StringVar(&j.importName, "import", "", "create cards instead, in a one-off import with this `name`, which can be restarted for 24 hours")
	flags.StringVar(&j.ticketPath, "ticket", "", "`file` for the import's ticket (default: sursa-sync/NAME.ticket in the user's config folder)")
	flags.IntVar(&j.workers, "workers", 32, "calls at once")
	baseURL := flags.String("base-url", "", "leave the embedded simulator and write to this server, with SURSA_API_KEY")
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
	if *baseURL == "" {
		err = simulate(ctx, j)
	} else if j.client, err = sursa.NewClient(sursa.WithBaseURL(*baseURL)); err == nil {
		err = j.run(ctx)
	}
	if err != nil {
		fmt.Fprintln(stderr, "sync:", err)
		return 1
	}
	return 0
}

func checkFlags(flags *flag.FlagSet, j job) (problem string) {
	switch {
	case flags.NArg() > 0:
		problem = fmt.Sprintf("unexpected argument %q; name the file with -file", flags.Arg(0))
	case j.workers < 1:
		problem = "-workers must be 1 or more"
	case j.ticketPath != "" && j.importName == "":
		problem = "-ticket goes with -import"
	}
	flags.Visit(func(f *flag.Flag) {
		if f.Value.String() == "" { // an unset shell variable must not change what the job does
			problem = "-" + f.Name + " is empty"
		} else if j.path == "" && f.Name != "workers" {
			problem = "-" + f.Name + " goes with -file"
		}
	})
	return problem
}
