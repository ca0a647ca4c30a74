package scenarios_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

// With two upstream entries, nginx marks both as failed after a few timeouts and
// answers 502 by itself for a while.
const nginxConfig = `daemon off; pid nginx.pid; error_log error.log; events {}
http {
	access_log access.log;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	upstream sursa { server %[1]s max_fails=2 fail_timeout=1s; server %[1]s max_fails=2 fail_timeout=1s; }
	server {
		listen %[2]s;
		add_header X-Request-Id $request_id always;
		location / { proxy_pass http://sursa; proxy_read_timeout 200ms; proxy_buffering off; }
	}
}`

func startNginx(t *testing.T, upstream string) (url, folder string, process *os.Process) {
	program, err := exec.LookPath("nginx")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("nginx is not installed")
	}
	expect.NoError(t, err)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	expect.NoError(t, free.Close())
	folder = t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(folder, "nginx.conf"), fmt.Appendf(nil, nginxConfig, upstream, free.Addr()), 0o600))
	nginx := exec.CommandContext(t.Context(), program, "-p", folder, "-c", "nginx.conf", "-e", "error.log")
	nginx.Cancel = func() error { return nginx.Process.Signal(syscall.SIGTERM) } // which ends its workers too
	expect.NoError(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	return "http://" + free.Addr().String(), folder, nginx.Process
}

func TestAJobThroughNginx(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes real time")
	}
	const records = 400
	sim := sursatest.New(t, sursatest.OnLoopback())
	url, folder, nginx := startNginx(t, strings.TrimPrefix(sim.URL, "http://"))
	sim.SetLatency(5 * time.Millisecond)
	sim.Randomly(anyRequest, 1, sursatest.Rate{Share: 0.01, Fault: sursatest.Hold(400 * time.Millisecond)},
		sursatest.Rate{Share: 0.01, Fault: sursatest.Delay(400 * time.Millisecond)}, sursatest.Rate{Share: 0.01, Fault: sursatest.DropAfterCommit()})
	client := newClient(t, url, noProbes) // which would answer before nginx times out
	_, summary, err := runBatch(t.Context(), t, records, strconv.Itoa, func(ctx context.Context, i int) (*sursa.Card, error) {
		if i == records/2 {
			expect.Equal(t, "reloading", nginx.Signal(syscall.SIGHUP), nil)
		}
		return creating(client)(ctx, i)
	})
	expect.NoError(t, err)
	expect.Equal(t, "done", summary.Done, records)
	expect.Equal(t, "cards", len(sim.Cards()), records)
	log, err := os.ReadFile(filepath.Join(folder, "access.log"))
	expect.NoError(t, err)
	if !strings.Contains(string(log), `" 504 `) || !strings.Contains(string(log), `" 502 `) {
		t.Error("nginx never answered 504, or never 502")
	}
}
