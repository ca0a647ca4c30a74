// Command bench measures the client beside other Go clients, against the
// simulator on loopback, and prints one Markdown table. It needs Linux.
//
//	go run -C bench . jobs
//	go run -C bench . -only Chat calls
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	only     = flag.String("only", "", "run only the rows whose names hold this `text`")
	textFile = flag.String("text", "", "take the English cards from this UTF-8 `file` instead of generating them")
	profile  = flag.String("profile", "", "write a processor profile to this `file`")
	tables   = map[string]func(context.Context){
		"jobs": printJobs, "uplink": printUplink, "calls": printCalls, "ledger": printLedger, "mirror": printMirror, "large": printLargeMirror, "care": printCare, "sharing": printSharing,
		"soak": printSoak, "command": printCommand,
	}
)

func main() {
	serveIfChild()
	flag.Parse()
	if flag.NArg() != 1 || tables[flag.Arg(0)] == nil {
		log.Fatal("name one table, after any flags: jobs, uplink, calls, ledger, mirror, large, care, sharing, soak or command")
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	tables[flag.Arg(0)](context.Background())
}

func skips(row string) bool { return !strings.Contains(row, *only) }

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printHead(columns ...string) {
	fmt.Println()
	printRow(columns...)
	printRow(slices.Repeat([]string{"---"}, len(columns))...)
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func processorTime() time.Duration {
	var u syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func peakMemory() string { return fmt.Sprint(peakMegabytesOf("self"), " MB") }

// peakMegabytesOf is 0 for a process that has ended.
func peakMegabytesOf(process string) int {
	status, _ := os.ReadFile("/proc/" + process + "/status")
	_, line, found := strings.Cut(string(status), "VmHWM:")
	if !found {
		return 0
	}
	return must(strconv.Atoi(strings.Fields(line)[0])) >> 10
}

func resetPeakMemory() {
	debug.FreeOSMemory()
	check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
}
