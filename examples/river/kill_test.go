package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// Three replicas work the jobs and runs under faults, and one of them is killed again and again.
func TestReplicasAreKilledWhileArticlesChange(t *testing.T) {
	const articles, edits, attemptTimeout = 40, 400, 500 * time.Millisecond
	database := pgtest.NewDatabase(t)
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	db, err := sql.Open("pgx", database)
	expect.NoError(t, err)
	defer db.Close()
	jobs, err := setUp(ctx, db)
	expect.NoError(t, err)

	sim := sursatest.New(t, sursatest.OnLoopback())
	sim.SetLatency(30 * time.Millisecond)
	sim.Randomly(sursatest.Match{}, 1,
		sursatest.Rate{Share: 0.05, Fault: sursatest.NeverAnswer()}, sursatest.Rate{Share: 0.05, Fault: sursatest.Status(503)},
		sursatest.Rate{Share: 0.1, Fault: sursatest.Delay(attemptTimeout * 4 / 5)}, sursatest.Rate{Share: 0.05, Fault: sursatest.GatewayTimeout(attemptTimeout / 2)})
	program := filepath.Join(t.TempDir(), "example")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)
	start := func() *exec.Cmd {
		replica := exec.CommandContext(ctx, program, "-database", database, "-base-url", sim.URL, "-attempt-timeout", attemptTimeout.String())
		expect.NoError(t, replica.Start())
		t.Cleanup(func() { _ = replica.Wait() })
		return replica
	}

	replicas, random := []*exec.Cmd{start(), start(), start()}, rand.New(rand.NewPCG(1, 2))
	pace := time.Tick(15 * time.Millisecond)
	for edit := 1; edit <= edits; edit++ {
		<-pace
		expect.NoError(t, editOne(ctx, db, jobs, random, articles))
		switch victim := random.IntN(len(replicas)); edit % 40 {
		case 0:
			expect.NoError(t, replicas[victim].Process.Kill())
			replicas[victim] = start()
		case 20:
			_, err := jobs.Insert(ctx, SyncAll{}, nil)
			expect.NoError(t, err)
		}
	}

	// River gives a killed replica's jobs to another after an hour. This does so at once, and
	// to some that are still running too. Runs are not repeated, so they mend nothing afterwards.
	const hurry = `UPDATE river_job SET state = 'available', scheduled_at = now() WHERE kind = 'article_changed'
		AND (state IN ('retryable', 'scheduled') OR (state = 'running' AND attempted_at < now() - interval '3 seconds'))`
	_, err = db.ExecContext(ctx, "DELETE FROM river_job WHERE kind = 'sync_all_articles' AND state <> 'running'")
	expect.NoError(t, err)
	rescued := int64(0)
	for unfinished := 1; unfinished > 0; <-pace {
		result, err := db.ExecContext(ctx, hurry)
		expect.NoError(t, err)
		n, _ := result.RowsAffected()
		rescued += n
		expect.NoError(t, db.QueryRowContext(ctx, "SELECT count(*) FROM river_job WHERE kind = 'article_changed' AND state <> 'completed'").Scan(&unfinished))
	}
	<-time.After(2 * attemptTimeout) // for whatever is still on its way

	want, got := map[string]string{}, map[string]string{}
	expect.NoError(t, (&syncAllWorker{db: db}).list(ctx, func(r sursasync.Record, _ error) bool {
		want["articles/"+r.ExternalID] = r.Params.Title
		return true
	}))
	for _, card := range sim.Cards() {
		got[card.ExternalID] = card.Title
	}
	expect.Equal(t, "cards", fmt.Sprint(got), fmt.Sprint(want))
	if rescued == 0 || len(want) < articles/2 {
		t.Errorf("too little was tried: %d jobs were cut short, and %d articles are left", rescued, len(want))
	}
}
