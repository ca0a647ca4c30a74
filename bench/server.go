package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sursa-go/sursa/sursatest"
)

// The simulator runs in a child process wherever the client's own processor
// time or memory is measured.
const childVariable = "SURSA_BENCH_SERVER"

type serverSpec struct {
	HTTP2     bool
	FaultSeed uint64 // 0 is a healthy server
}

type server struct {
	url  string
	tls  *tls.Config
	stop func()
}

func startServer(ctx context.Context, spec serverSpec) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), os.Stderr
	stdin, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	url, err := bufio.NewReader(stdout).ReadString('\n')
	s := &server{url: strings.TrimSpace(url), stop: func() { _, _ = stdin.Close(), child.Wait() }}
	if err == nil && spec.HTTP2 {
		var twin *sursatest.Server // every simulator has the same certificate
		if twin, err = sursatest.Start(sursatest.WithHTTP2()); err == nil {
			s.tls = twin.Transport().TLSClientConfig
			twin.Close()
		}
	}
	if err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// serveIfChild serves until the parent closes standard input or dies.
func serveIfChild() {
	var spec serverSpec
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &spec) != nil {
		return
	}
	opts := []sursatest.Option{sursatest.OnLoopback(), sursatest.WithoutRequestLog(), sursatest.WithChat(chatEvents)}
	if spec.HTTP2 {
		opts = append(opts, sursatest.WithHTTP2())
	}
	sim, err := sursatest.Start(opts...)
	if err != nil {
		log.Fatal(err)
	}
	if spec.FaultSeed != 0 {
		sim.Randomly(sursatest.Match{}, spec.FaultSeed,
			sursatest.Rate{Share: 0.04, Fault: sursatest.DropBeforeCommit()},
			sursatest.Rate{Share: 0.04, Fault: sursatest.DropAfterCommit()},
			sursatest.Rate{Share: 0.04, Fault: sursatest.CutBody()},
			sursatest.Rate{Share: 0.03, Fault: sursatest.Status(503)},
			sursatest.Rate{Share: 0.02, Fault: sursatest.Status(429)},
			sursatest.Rate{Share: 0.01, Fault: sursatest.FailOperation(500)},
			sursatest.Rate{Share: 0.01, Fault: sursatest.NeverAnswer()},
			sursatest.Rate{Share: 0.005, Fault: sursatest.Delay(300 * time.Millisecond)},
			sursatest.Rate{Share: 0.005, Fault: sursatest.GatewayTimeout(100 * time.Millisecond)})
	}
	fmt.Println(sim.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

type chatRequest struct {
	Message   string `json:"message"`
	Events    int    `json:"events"`
	RequestID string `json:"request_id,omitempty"`
}

func chatEvents(body []byte) []sursatest.ChatEvent {
	var request chatRequest
	_ = json.Unmarshal(body, &request) // the simulator has checked it
	events := make([]sursatest.ChatEvent, request.Events)
	for i := range events {
		events[i] = sursatest.ChatEvent{Type: "delta", Data: fmt.Sprintf(`{"index":%d,"text":%q}`, i, words[i%len(words)])}
	}
	return events
}
