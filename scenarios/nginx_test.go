package scenarios_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/servertest"
	"github.com/sursa-go/sursa/sursatest"
)

// With two upstream entries, nginx marks both as failed after a few timeouts and
// answers 502 by itself for a while.
const nginxConfig = `daemon off; pid nginx.pid; error_log stderr; events {}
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
	program, address := servertest.Find(t, "nginx"), servertest.FreeAddress(t)
	folder = t.TempDir()
	config := fmt.Sprintf(nginxConfig, upstream, address)
	if os.Getuid() == 0 { // the group that some builds change to by default does not exist everywhere
		config = "user root; " + config
	}
	expect.NoError(t, os.WriteFile(filepath.Join(folder, "nginx.conf"), []byte(config), 0o600))
	return "http://" + address, folder, servertest.Start(t, address, program, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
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
