package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

// The simulator runs in a child process wherever the client's own processor
// time or memory is measured.
const childVariable = "SURSA_BENCH_SERVER"

// startServer takes "quick", "steady" (20 ms for every request) or "faulty".
func startServer(ctx context.Context, kind string) (url string, stop func()) {
	child := exec.CommandContext(ctx, must(os.Executable()))
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+kind), os.Stderr
	stdin, stdout := must(child.StdinPipe()), must(child.StdoutPipe())
	check(child.Start())
	return strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n'))), func() { _, _ = stdin.Close(), child.Wait() }
}

// serveIfChild serves until the parent closes standard input or dies.
func serveIfChild() {
	if os.Getenv(childVariable) == "" {
		return
	}
	sim := must(sursatest.Start(sursatest.OnLoopback(), sursatest.WithoutRequestLog(), sursatest.WithChat(func(body []byte) []sursatest.ChatEvent {
		var request chatRequest
		check(json.Unmarshal(body, &request))
		return slices.Repeat([]sursatest.ChatEvent{{Type: "delta", Data: `{"text":"refund"}`}}, request.Events)
	})))
	switch os.Getenv(childVariable) {
	case "steady":
		sim.Always(everything, sursatest.Delay(operationTime))
	case "faulty":
		sim.Randomly(everything, 1, rate(0.04, sursatest.DropBeforeCommit()), rate(0.04, sursatest.DropAfterCommit()), rate(0.04, sursatest.CutBody()),
			rate(0.03, sursatest.Status(503)), rate(0.02, sursatest.Status(429)), rate(0.01, sursatest.FailOperation(500)), rate(0.01, sursatest.NeverAnswer()),
			rate(0.005, sursatest.Delay(300*time.Millisecond)), rate(0.005, sursatest.GatewayTimeout(100*time.Millisecond)))
	}
	fmt.Println(sim.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

var everything = sursatest.Match{}

func rate(share float64, fault sursatest.Fault) sursatest.Rate {
	return sursatest.Rate{Share: share, Fault: fault}
}

func statsOf(ctx context.Context, url string) (stats sursatest.Stats) {
	check(newByHand(url).do(ctx, "GET", "/_sim/stats", "", nil, &stats))
	return stats
}
