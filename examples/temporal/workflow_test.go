package main

import (
	"path/filepath"
	"slices"
	"testing"

	"go.temporal.io/sdk/testsuite"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatemporal"
	"github.com/sursa-go/sursa/sursatest"
)

func wantOneCardEach(t *testing.T, sim *sursatest.Server, records int) {
	t.Helper()
	titles := map[string]bool{}
	for _, card := range sim.Cards() {
		titles[card.Title] = true
	}
	if cards := len(sim.Cards()); cards != records || len(titles) != records {
		t.Errorf("%d cards with %d titles, want %d", cards, len(titles), records)
	}
}

func withLedger(t *testing.T) sursa.Option {
	ledger, err := sursasync.OpenLedger(t.Context(), filepath.Join(t.TempDir(), "sursa.db"))
	expect.NoError(t, err)
	t.Cleanup(func() { _ = ledger.Close() })
	return sursa.WithLedger(ledger)
}

func importInProcess(activities *Activities, request ImportRequest) (rejected []int, err error) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.RegisterActivity(activities)
	env.ExecuteWorkflow(Import, request)
	return rejected, env.GetWorkflowResult(&rejected)
}

func TestImportSurvivesActivityRetries(t *testing.T) {
	sim := sursatest.New(t)
	sim.Randomly(sursatest.Match{}, 1, sursatest.Rate{Share: 0.03, Fault: sursatest.CutBody()}, sursatest.Rate{Share: 0.03, Fault: sursatest.Status(503)})
	rejected, err := importInProcess(&Activities{
		client: sim.Client(t, withLedger(t), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})), // so that each fault fails its activity
		load: func(record int) sursa.TextCardParams {
			if record%100 == 7 {
				return sursa.TextCardParams{}
			}
			return sampleRecord(record)
		},
	}, ImportRequest{Name: "a", Records: 250, ShardSize: 20})
	expect.NoError(t, err)
	wantOneCardEach(t, sim, 247)
	if !slices.Equal(rejected, []int{7, 107, 207}) || sim.Stats().Replays == 0 {
		t.Errorf("rejected %v, with %+v", rejected, sim.Stats())
	}
}

func TestImportStopsWhenTheAPIKeyIsRefused(t *testing.T) {
	sim := sursatest.New(t)
	_, err := importInProcess(&Activities{client: sim.Client(t, withLedger(t), sursa.WithAPIKey("revoked")), load: sampleRecord}, ImportRequest{Name: "a", Records: 10_000, ShardSize: 100})
	if failure, _ := sursatemporal.FailureOf(err); failure.StatusCode != 401 || sim.Stats().Requests > 64*shardsAtOnce {
		t.Errorf("%v after %d requests", err, sim.Stats().Requests)
	}
}

func TestAShardResumesFromItsHeartbeat(t *testing.T) {
	sim := sursatest.New(t)
	activities := &Activities{client: sim.Client(t), load: sampleRecord}
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
	env.RegisterActivity(activities)
	env.SetHeartbeatDetails(checkpoint{Next: 130, Rejected: []int{101}})
	result, err := env.ExecuteActivity(activities.ImportShard, Shard{Import: "a", From: 100, To: 150})
	expect.NoError(t, err)
	var rejected []int
	expect.NoError(t, result.Get(&rejected))
	wantOneCardEach(t, sim, 20)
	if !slices.Equal(rejected, []int{101}) {
		t.Errorf("rejected %v", rejected)
	}
}
