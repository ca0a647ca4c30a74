//go:build unix

package sursasync_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// A child is this test program run again, to do one job.
type child struct {
	Job, Place, URL string
	Records         int
	MaxFileBytes    uint64
	Unprivileged    bool
	CopiesFolder    bool
}

const (
	childVariable = "SURSASYNC_TEST_CHILD"
	nobody        = 65534
)

func TestMain(m *testing.M) {
	var c child
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &c) != nil {
		os.Exit(m.Run())
	}
	if err := c.work(context.Background()); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func (c child) work(ctx context.Context) error {
	if c.Unprivileged && os.Getuid() == 0 {
		if err := syscall.Setuid(nobody); err != nil {
			return err
		}
	}
	syscall.Umask(0o077)
	if c.MaxFileBytes > 0 {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: c.MaxFileBytes, Max: c.MaxFileBytes}); err != nil {
			return err
		}
	}
	ledger, closeAll, err := openAt(ctx, c.Place)
	if err != nil {
		return err
	}
	defer closeAll()
	if c.Job == "open" {
		return nil
	}
	if c.CopiesFolder {
		go copyOverAndOver(filepath.Dir(c.Place))
	}
	client, err := sursa.NewClient(sursa.WithAPIKey(sursatest.APIKey), sursa.WithBaseURL(c.URL), sursa.WithLedger(ledger),
		sursa.WithRetryPolicy(sursa.RetryPolicy{InitialBackoff: time.Millisecond, AttemptTimeout: time.Second}))
	if err != nil {
		return err
	}
	return runJob(ctx, c.Job, client, ledger, c.Records)
}

func (c child) start(t *testing.T) (process *os.Process, ended <-chan error) {
	spec, err := json.Marshal(c)
	expect.NoError(t, err)
	self, err := os.Executable()
	expect.NoError(t, err)
	var out bytes.Buffer
	command := exec.CommandContext(t.Context(), self)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), childVariable+"="+string(spec), "GORACE=atexit_sleep_ms=0"), &out, &out
	expect.NoError(t, command.Start())
	end := make(chan error, 1)
	go func() {
		if err := command.Wait(); err != nil {
			end <- fmt.Errorf("%w: %s", err, &out)
		} else {
			end <- nil
		}
	}()
	return command.Process, end
}

func (c child) run(t *testing.T) error {
	_, ended := c.start(t)
	return <-ended
}

// killWhen sends SIGKILL once the simulator's cards meet a condition, which must be before the job ends.
func (c child) killWhen(t *testing.T, sim *sursatest.Server, now func(cards int) bool) {
	process, ended := c.start(t)
	for poll := time.Tick(200 * time.Microsecond); !now(sim.Stats().Cards) && len(ended) == 0; {
		<-poll
	}
	_ = process.Kill()
	expect.Mentions(t, <-ended, "killed")
}

func loopback(t *testing.T) *sursatest.Server {
	sim := sursatest.New(t, sursatest.OnLoopback())
	sim.SetLatency(10 * time.Millisecond)
	return sim
}

func TestAnImportIsKilledAgainAndAgain(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		sim := loopback(t)
		someFaults(sim, 1)
		job, random := child{Job: "import", Place: place, URL: sim.URL, Records: 800}, rand.New(rand.NewPCG(1, 2))
		for moment := 0; moment < 500; moment += 1 + random.IntN(100) {
			job.killWhen(t, sim, func(cards int) bool { return cards >= moment })
		}
		expect.NoError(t, job.run(t))
		wantOneCardEach(t, sim.Cards(), job.Records)
	})
}

func TestARestartThatComesTooLate(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		const records, workers = 400, 16
		first := loopback(t)
		someFaults(first, 2)
		child{Job: "import", Place: place, URL: first.URL, Records: records}.killWhen(t, first, func(cards int) bool { return cards >= 100 })
		first.Close()
		made := map[string]string{}
		for _, card := range first.Cards() {
			made["article:"+strings.TrimPrefix(card.Title, "Article ")] = card.ID
		}
		twoDaysOn := time.Now().Add(48 * time.Hour)

		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(twoDaysOn))
			later, ledger := sursatest.New(t), open(t, place) // the same Sursa, with its keys forgotten
			client := later.Client(t, sursa.WithLedger(ledger), sursa.WithBaseURL(first.URL))
			_, summary, err := importAll(t.Context(), client, records)
			expect.Matches(t, err, sursa.ErrOutcomeUnknown)
			listed := unknownKeys(t, ledger)
			expect.Equal(t, "summary", summary, sursa.BatchSummary{Done: records - len(listed), Unknown: len(listed)})
			expect.Equal(t, "only those in flight", len(listed) <= workers, true)
			for _, key := range listed {
				if id := made[key]; id != "" {
					expect.NoError(t, ledger.MarkDone(t.Context(), key, id))
				} else {
					expect.NoError(t, ledger.MarkNotDone(t.Context(), key))
				}
			}
			_, _, err = importAll(t.Context(), client, records)
			expect.NoError(t, err)
			wantOneCardEach(t, append(first.Cards(), later.Cards()...), records)
		})
	})
}

func TestTwoProcessesRace(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		sim := loopback(t)
		sim.SetLatency(0) // or each would spend a second on every "in progress"
		someFaults(sim, 3)
		job := child{Job: "import", Place: place, URL: sim.URL, Records: 600}
		_, one := job.start(t)
		_, other := job.start(t)
		expect.NoError(t, <-one)
		expect.NoError(t, <-other)
		sim.Advance(25 * time.Hour)
		expect.NoError(t, job.run(t))
		wantOneCardEach(t, sim.Cards(), job.Records)
	})
}

func TestAFullDisk(t *testing.T) {
	for _, kind := range []string{"import", "mirror"} {
		sim, path := loopback(t), filepath.Join(t.TempDir(), "sursa.db")
		job := child{Job: kind, Place: path, URL: sim.URL, Records: 1200, MaxFileBytes: 160 << 10}
		expect.Mentions(t, job.run(t), path)
		expect.Equal(t, "it got some way", sim.Stats().Cards > 0, true)
		wantAllRecorded(t, sim, dump(t, path))
		job.MaxFileBytes = 0
		expect.NoError(t, job.run(t))
		wantOneCardEach(t, sim.Cards(), job.Records)
	}
}

func TestAReadOnlyFolder(t *testing.T) {
	sim, folder := loopback(t), t.TempDir()
	job := child{Job: "import", Place: filepath.Join(folder, "old.db"), URL: sim.URL, Records: 5}
	expect.NoError(t, job.run(t))
	for path, mode := range map[string]os.FileMode{job.Place: 0o666, folder: 0o555, filepath.Dir(folder): 0o755} {
		expect.NoError(t, os.Chmod(path, mode))
	}
	defer func() { expect.NoError(t, os.Chmod(folder, 0o700)) }()
	job.Unprivileged, job.Records = true, 10
	expect.Mentions(t, job.run(t), "cannot be written")
	job.Place = filepath.Join(folder, "new.db")
	expect.Mentions(t, job.run(t), "permission denied")
	wantOneCardEach(t, sim.Cards(), 5)
}

func killMirror(t *testing.T, place string) {
	t.Parallel() // it mostly waits for leases to run out
	sim := loopback(t)
	// Not lost connections, after which a delete would wait five real seconds.
	sim.Randomly(everything, 4, sursatest.Rate{Share: 0.05, Fault: sursatest.CutBody()}, sursatest.Rate{Share: 0.05, Fault: sursatest.Status(503)})
	sim.Always(sursatest.Match{Method: "DELETE"}, sursatest.Hold(20*time.Millisecond))
	job := child{Job: "mirror", Place: place, URL: sim.URL, Records: 900}
	var busy error
	job.killWhen(t, sim, func(cards int) bool {
		if cards >= 100 && busy == nil {
			defer sim.Always(everything, sursatest.Status(429).WithRetryAfter("0.2"))() // so that the job outlasts our look at its lock
			_, busy = mirrorOf(sim.Client(t), open(t, place)).Run(t.Context(), source{}.records())
		}
		return busy != nil
	})
	expect.Matches(t, busy, sursasync.ErrBusy)
	expect.NoError(t, job.run(t))
	wantOneCardEach(t, sim.Cards(), 900)

	job.Records = 50
	job.killWhen(t, sim, func(cards int) bool { return cards <= 700 })
	expect.NoError(t, job.run(t))
	wantOneCardEach(t, sim.Cards(), 50)
}

func TestAMirrorIsKilledWhileItWritesAndWhileItDeletes(t *testing.T) {
	t.Parallel()
	onBothStores(t, killMirror)
}

func TestAKillDuringTheMigrationLosesNothing(t *testing.T) {
	const padding = 30_000 // records, so that it takes a while
	onBothStores(t, func(t *testing.T, place string) {
		restore(t, place, "schema1-in-flight")
		db := direct(t, place)
		_, err := db.ExecContext(t.Context(), fmt.Sprintf(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO sursa_records SELECT 'padding', 'p' || i, 0, i, 'large', 'matching', 'hash', 'card', FALSE, 0, '', 0 FROM n`, padding))
		expect.NoError(t, err)
		count := func(query string) (n int) {
			for range 2 { // the first may wait for the commit, with a view from before it
				expect.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&n))
			}
			return n
		}
		for delay := 10 * time.Millisecond; count("SELECT version FROM sursa_schema") == 1; delay += delay / 3 {
			process, ended := child{Job: "open", Place: place}.start(t)
			select {
			case <-time.After(delay):
				_ = process.Kill()
				t.Log(<-ended)
			case err := <-ended:
				expect.NoError(t, err)
			}
			expect.Equal(t, "records", count("SELECT count(*) FROM sursa_records WHERE account = 'padding'"), padding)
		}
		expect.Equal(t, "the others", count("SELECT count(*) FROM sursa_records WHERE account = 'acme'"), 7)
		expect.Equal(t, "the rest", count("SELECT count(*) FROM sursa_members, sursa_webhooks, sursa_keys"), 3*2*6)
	})
}
