package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/internal/servertest"
	"github.com/sursa-go/sursa/sursatemporal"
	"github.com/sursa-go/sursa/sursatest"
)

func TestOnARealServer(t *testing.T) {
	server := startServer(t)
	t.Run("a worker is killed and the workflow is reset", func(t *testing.T) { killAWorker(t, server) })
	t.Run("all attempts have one ticket", func(t *testing.T) { compareTickets(t, server.Client()) })
	t.Run("a worker shuts down during the last attempt", func(t *testing.T) { interrupt(t, server.Client(), false) })
	t.Run("the workflow is canceled", func(t *testing.T) { interrupt(t, server.Client(), true) })
}

func startServer(t testing.TB) *testsuite.DevServer {
	program := servertest.Find(t, "temporal")
	// This runs "temporal server start-dev" on loopback, with its version check off.
	server, err := testsuite.StartDevServer(t.Context(), testsuite.DevServerOptions{
		ExistingPath: program, Stdout: io.Discard, Stderr: io.Discard,
		ClientOptions: &client.Options{Logger: slog.New(slog.DiscardHandler)},
	})
	expect.NoError(t, err)
	t.Cleanup(func() {
		server.Client().Close()
		_ = server.Stop() // it reports the signal that stopped it
	})
	return server
}

func killAWorker(t *testing.T, server *testsuite.DevServer) {
	const records = 2000
	ledger := pgtest.NewDatabase(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	sim := sursatest.New(t, sursatest.OnLoopback())
	sim.SetLatency(20 * time.Millisecond)
	sim.Randomly(sursatest.Match{}, 1, sursatest.Rate{Share: 0.05, Fault: sursatest.DropAfterCommit()})
	// Until this is lifted no shard ends, so once four have begun each worker holds two.
	lift := sim.Always(sursatest.Match{}, sursatest.Hold(time.Second))

	program := filepath.Join(t.TempDir(), "example")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)
	var workers [2]*exec.Cmd
	for i := range workers {
		workers[i] = exec.CommandContext(ctx, program, "-temporal", server.FrontendHostPort(), "-base-url", sim.URL, "-ledger", ledger)
		expect.NoError(t, workers[i].Start())
		t.Cleanup(func() { _ = workers[i].Wait() })
	}
	run, err := server.Client().ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue}, Import, ImportRequest{Name: "a", Records: records, ShardSize: 250})
	expect.NoError(t, err)

	for poll := time.Tick(10 * time.Millisecond); shardsWithCards(sim) < shardsAtOnce; <-poll {
		expect.NoError(t, ctx.Err())
	}
	expect.NoError(t, workers[0].Process.Kill())
	lift()
	expect.NoError(t, run.Get(ctx, nil))
	wantOneCardEach(t, sim, records)

	retried, firstTask := 0, int64(0)
	for history := server.Client().GetWorkflowHistory(ctx, run.GetID(), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		event, err := history.Next()
		expect.NoError(t, err)
		if firstTask == 0 && event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			firstTask = event.GetEventId()
		}
		if event.GetActivityTaskStartedEventAttributes().GetAttempt() > 1 {
			retried++
		}
		if strings.Contains(event.String(), sursatest.APIKey) {
			t.Errorf("the API key is in %v", event)
		}
	}
	if retried == 0 {
		t.Error("the kill made no shard run again")
	}

	sim.Advance(25 * time.Hour) // so that only the ledger knows the keys
	requests := sim.Stats().Requests
	reset, err := server.Client().ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: run.GetID(), RunId: run.GetRunID()},
		WorkflowTaskFinishEventId: firstTask, Reason: "a test",
	})
	expect.NoError(t, err)
	expect.NoError(t, server.Client().GetWorkflow(ctx, run.GetID(), reset.GetRunId()).Get(ctx, nil))
	wantOneCardEach(t, sim, records)
	if reset.GetRunId() == run.GetRunID() || sim.Stats().Requests != requests {
		t.Errorf("the reset made no new run, or %d requests", sim.Stats().Requests-requests)
	}
}

func shardsWithCards(sim *sursatest.Server) int {
	shards := map[int]bool{}
	for _, r := range sim.Requests() {
		if r.Status == 200 {
			record, _ := strconv.Atoi(strings.Split(r.IdempotencyKey, ":")[2])
			shards[record/250] = true
		}
	}
	return len(shards)
}

// The in-process suite cannot show that ScheduledTime is the first attempt's.
func compareTickets(t *testing.T, temporal client.Client) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.Status(503).WithRetryAfter("2"), sursatest.Status(403))
	sursaClient := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
	tickets := make(chan sursa.Ticket, 2)

	w := worker.New(temporal, "tickets", worker.Options{})
	w.RegisterActivityWithOptions(func(ctx context.Context) error {
		_, err := sursaClient.Cards.CreateText(ctx, sampleRecord(1), sursatemporal.WithActivityKey(ctx, sursatemporal.PinOf(sursaClient)))
		if e, ok := errors.AsType[*sursa.Error](err); ok {
			tickets <- e.Ticket()
		}
		return sursatemporal.ApplicationError(err)
	}, activity.RegisterOptions{Name: "create"})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{ActivityID: "our own", StartToCloseTimeout: time.Minute})
		return workflow.ExecuteActivity(ctx, "create").Get(ctx, nil)
	}, workflow.RegisterOptions{Name: "once"})
	expect.NoError(t, w.Start())
	defer w.Stop()

	run, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "tickets"}, "once")
	expect.NoError(t, err)
	failure, _ := sursatemporal.FailureOf(run.Get(t.Context(), nil))
	requests := sim.Requests()
	if len(tickets) != 2 || <-tickets != failure.Ticket || !failure.Ticket.FirstAttemptAt.Before(requests[0].Time) {
		t.Fatalf("the attempts' tickets differ, or are not dated from the first: %+v", failure)
	}
	if gap := requests[1].Time.Sub(requests[0].Time); gap < 1900*time.Millisecond {
		t.Errorf("retried after %v, sooner than Retry-After", gap)
	}
}

// interrupt ends an activity's context during a write: by canceling its workflow, or by stopping its worker.
func interrupt(t *testing.T, temporal client.Client, cancel bool) {
	sim := sursatest.New(t)
	sim.Always(sursatest.Match{}, sursatest.NeverAnswer())
	sursaClient := sim.Client(t)
	activities := worker.New(temporal, t.Name(), worker.Options{DisableWorkflowWorker: true})
	activities.RegisterActivityWithOptions(func(ctx context.Context) error {
		defer new(shardProgress).keepBeating(ctx)()
		_, err := sursaClient.Cards.CreateText(ctx, sampleRecord(1), sursa.WithIdempotencyKey("k"))
		return sursatemporal.ApplicationError(err)
	}, activity.RegisterOptions{Name: "create"})
	workflows := worker.New(temporal, t.Name(), worker.Options{LocalActivityWorkerOnly: true})
	workflows.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			StartToCloseTimeout: time.Minute, HeartbeatTimeout: 3 * time.Second, WaitForCancellation: true, RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 1},
		})
		return workflow.ExecuteActivity(ctx, "create").Get(ctx, nil)
	}, workflow.RegisterOptions{Name: "once"})
	for _, w := range []worker.Worker{activities, workflows} {
		expect.NoError(t, w.Start())
		defer w.Stop()
	}

	run, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: t.Name()}, "once")
	expect.NoError(t, err)
	for poll := time.Tick(10 * time.Millisecond); len(sim.Cards()) == 0; {
		<-poll
	}
	if cancel {
		expect.NoError(t, temporal.CancelWorkflow(t.Context(), run.GetID(), ""))
	} else {
		activities.Stop()
	}
	err = run.Get(t.Context(), nil)
	failure, _ := sursatemporal.FailureOf(err)
	expect.Equal(t, "canceled", sdk.IsCanceledError(err), cancel)
	expect.Equal(t, fmt.Sprint("unknown, after ", err), failure.Unknown, true)
}
