// Package servertest starts real servers, such as nginx, for the tests of every module.
package servertest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

// Find returns the path of a program. Outside CI, a test that lacks it is skipped.
func Find(tb testing.TB, program string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip(program + " is not installed")
	}
	expect.NoError(tb, err)
	return path
}

// FreeAddress returns a loopback address that the system has just chosen.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	free, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(tb, err)
	expect.NoError(tb, free.Close())
	return free.Addr().String()
}

// Start runs a server until the test ends, and returns once it listens on address.
// If it does not, the test fails with what the server printed.
func Start(tb testing.TB, address, program string, args ...string) *os.Process {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	expect.NoError(tb, err)
	defer log.Close()
	server := exec.CommandContext(tb.Context(), program, args...)
	server.Stdout, server.Stderr = log, log
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) } // which ends its workers too
	expect.NoError(tb, server.Start())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(ended)
	}()
	tb.Cleanup(func() { <-ended })

	for timeout := time.After(20 * time.Second); ; {
		if conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", address); err == nil {
			_ = conn.Close()
			return server.Process
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-ended:
		case <-timeout:
		}
		printed, _ := os.ReadFile(log.Name())
		tb.Fatalf("%s did not start:\n%s", program, printed)
	}
}
