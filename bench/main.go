// Command bench measures the client beside other Go clients, against the
// simulator on loopback, and prints Markdown tables. It needs Linux or macOS.
//
//	go run -C bench .                  # jobs, calls and batch
//	go run -C bench . -only Chat calls # some rows of one table
//	go run -C bench . soak
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

type config struct {
	only    string
	seed    uint64
	records int
	jobCap  time.Duration
	english string
}

func (c config) skips(row string) bool { return !strings.Contains(row, c.only) }

func main() {
	serveIfChild()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	var c config
	flag.StringVar(&c.only, "only", "", "run only the rows whose names hold this `text`")
	flag.Uint64Var(&c.seed, "seed", 1, "seed of the faults and the text")
	flag.IntVar(&c.records, "records", 3000, "records in a job")
	flag.DurationVar(&c.jobCap, "cap", 30*time.Second, "time after which a job is stopped")
	text := flag.String("text", "", "take the English cards from this UTF-8 `file` instead of generating them")
	profile := flag.String("cpuprofile", "", "write a profile to this `file`")
	flag.Parse()

	c.english = englishMarkdown(c.seed)
	if *text != "" {
		content, err := os.ReadFile(*text)
		if err != nil {
			return err
		}
		if c.english = string(content); len(content) == 0 || !utf8.Valid(content) {
			return fmt.Errorf("%s is empty or not UTF-8", *text)
		}
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	tables := map[string]func(context.Context, config) error{"jobs": printJobs, "calls": printCalls, "batch": printBatch, "soak": printSoak}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"jobs", "calls", "batch"}
	}
	fmt.Printf("%s, %s/%s, %d cores. The server is a simulator.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, name := range names {
		if tables[name] == nil {
			return fmt.Errorf("no table is called %q; there are jobs, calls, batch and soak, and flags go before them", name)
		}
		if err := tables[name](ctx, c); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func printHead(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	printRow(columns...)
	printRow(slices.Repeat([]string{"---"}, len(columns))...)
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func verdict(met bool, target string) string {
	if met {
		return target + ": met"
	}
	return target + ": MISSED"
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
