// Command sursa-sim serves the simulator of package sursatest, on loopback by
// default. It prints its URL as the first line and runs until interrupted.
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
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "sursa-sim:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("sursa-sim", flag.ContinueOnError)
	flags.SetOutput(stderr)
	var (
		address    = flags.String("addr", "127.0.0.1:8787", "address to listen on; port 0 picks a free one")
		apiKeys    = flags.String("api-keys", "", "API keys to accept besides "+sursatest.APIKey+", with commas between")
		seed       = flags.Uint64("seed", 1, "seed of the faults")
		latency    = flags.Duration("latency", 0, "time that every operation takes")
		rateLimit  = flags.Int("rate-limit", 0, "requests a second before 429s; 0 is no limit")
		requestLog = flags.Int("requests", 10_000, "how many of the latest requests /_sim/requests keeps")
		faults     = addFaultFlags(flags)
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	rates, err := faults.rates()
	switch {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -h", flags.Arg(0))
	case *address == "":
		return errors.New("-addr is empty")
	case *latency < 0 || *rateLimit < 0 || *requestLog < 0:
		return errors.New("-latency, -rate-limit and -requests cannot be negative")
	}

	keys := strings.FieldsFunc(*apiKeys, func(r rune) bool { return r == ',' || r == ' ' })
	sim, err := sursatest.Start(sursatest.OnAddress(*address), sursatest.WithAPIKeys(keys...), sursatest.WithRequestLog(*requestLog))
	if err != nil {
		return err
	}
	defer sim.Close()
	sim.SetLatency(*latency)
	sim.SetRateLimit(*rateLimit)
	sim.Randomly(sursatest.Match{}, *seed, rates...)
	fmt.Fprintln(stdout, sim.URL)
	fmt.Fprintf(stderr, "This is a simulator, not Sursa. API key: %s. State: %s/_sim/stats\n", sursatest.APIKey, sim.URL)
	<-ctx.Done()
	return nil
}

type faultFlags struct {
	shares     map[string]*float64
	duration   time.Duration
	code       int
	retryAfter string
}

type namedFault struct {
	name, usage string
	fault       sursatest.Fault
}

func (f *faultFlags) faults() []namedFault {
	return []namedFault{
		{"drop-before", "are dropped before the work", sursatest.DropBeforeCommit()},
		{"drop-after", "are dropped after the work", sursatest.DropAfterCommit()},
		{"cut", "get half of the answer", sursatest.CutBody()},
		{"never-answer", "are done and never answered", sursatest.NeverAnswer()},
		{"go-silent", "are done, and their connection goes silent", sursatest.GoSilent()},
		{"delay", "arrive -duration late", sursatest.Delay(f.duration)},
		{"hold", "stay in flight for -duration", sursatest.Hold(f.duration)},
		{"gateway-timeout", "get a 504 while the work runs on for -duration", sursatest.GatewayTimeout(f.duration)},
		{"status", "get -code from in front of the key store", sursatest.Status(f.code).WithRetryAfter(f.retryAfter)},
		{"fail-operation", "end with -code behind the key store", sursatest.FailOperation(f.code).WithRetryAfter(f.retryAfter)},
		{"commit-then-500", "are done and get a 500, which no client can make safe", sursatest.CommitThen500()},
	}
}

func addFaultFlags(flags *flag.FlagSet) *faultFlags {
	f := &faultFlags{shares: map[string]*float64{}}
	flags.DurationVar(&f.duration, "duration", 2*time.Second, "length of -delay, -hold and -gateway-timeout")
	flags.IntVar(&f.code, "code", 503, "status of -status and -fail-operation")
	flags.StringVar(&f.retryAfter, "retry-after", "", "Retry-After of -status and -fail-operation")
	for _, named := range f.faults() {
		f.shares[named.name] = flags.Float64(named.name, 0, "`share` of requests, from 0 to 1, that "+named.usage)
	}
	return f
}

func (f *faultFlags) rates() (rates []sursatest.Rate, err error) {
	if f.code < 200 || f.code > 599 {
		return nil, fmt.Errorf("-code is %d; it must be from 200 to 599", f.code)
	}
	total := 0.0
	for _, named := range f.faults() {
		share := *f.shares[named.name]
		if total += share; !(share >= 0 && total <= 1+1e-9) {
			return nil, fmt.Errorf("-%s is %v; shares run from 0 to 1 (0.1 is 10%%) and add up to 1 at most", named.name, share)
		}
		rates = append(rates, sursatest.Rate{Share: share, Fault: named.fault})
	}
	return rates, nil
}
