package sursatemporal_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatemporal"
	"github.com/sursa-go/sursa/sursatest"
)

var (
	params     = sursa.TextCardParams{Title: "Refund policy"}
	oneAttempt = sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})
)

// execute runs a workflow that runs work as an activity, the given number of times.
func execute(times int, work func(context.Context) error) (*testsuite.TestWorkflowEnvironment, error) {
	return executeAs("", times, work)
}

func executeAs(activityID string, times int, work func(context.Context) error) (*testsuite.TestWorkflowEnvironment, error) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.RegisterActivityWithOptions(func(ctx context.Context) error { return sursatemporal.ApplicationError(work(ctx)) }, activity.RegisterOptions{Name: "work"})
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{ActivityID: activityID, StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 3}})
		for range times {
			if err := workflow.ExecuteActivity(ctx, "work").Get(ctx, nil); err != nil {
				return fmt.Errorf("importing: %w", err)
			}
		}
		return nil
	})
	return env, env.GetWorkflowError()
}

func creating(client *sursa.Client, parts ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := client.Cards.CreateText(ctx, params, sursatemporal.WithActivityKey(ctx, sursatemporal.PinOf(client), parts...))
		return err
	}
}

func TestEachActivityAndPartHasOneKeyForAllAttempts(t *testing.T) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.CutBody(), sursatest.Status(503))
	client := sim.Client(t, oneAttempt)
	_, err := execute(2, func(ctx context.Context) error {
		return errors.Join(creating(client, "a")(ctx), creating(client, "b")(ctx))
	})
	if err != nil || len(sim.Cards()) != 4 || len(sim.Requests()) != 6 {
		t.Errorf("%d cards after %d requests, %v", len(sim.Cards()), len(sim.Requests()), err)
	}
}

// Sursa holds these keys, so a worker upgraded mid-job must make the same ones.
func TestGoldenActivityKey(t *testing.T) {
	sim := sursatest.New(t)
	var want string
	_, err := execute(1, func(ctx context.Context) error {
		info := activity.GetInfo(ctx)
		want = "temporal:" + info.WorkflowExecution.RunID + ":" + info.ActivityID + ":a%3Ab:7"
		return creating(sim.Client(t), "a:b", "7")(ctx)
	})
	if err != nil || sim.Executions(want) != 1 {
		t.Errorf("the key is %s, want %s (%v)", sim.Requests()[0].IdempotencyKey, want, err)
	}
}

func TestARetryUnderAnotherAPIKeyIsRefused(t *testing.T) {
	sim := sursatest.New(t, sursatest.WithAPIKeys("rotated"))
	sim.Script(sursatest.Match{}, sursatest.DropAfterCommit())
	clients := []*sursa.Client{sim.Client(t, oneAttempt), sim.Client(t, sursa.WithAPIKey("rotated"))}
	pin := sursatemporal.PinOf(clients[0])
	_, err := execute(1, func(ctx context.Context) error {
		_, err := clients[activity.GetInfo(ctx).Attempt-1].Cards.CreateText(ctx, params, sursatemporal.WithActivityKey(ctx, pin))
		return err
	})
	if failure, _ := sursatemporal.FailureOf(err); !failure.Unknown || len(sim.Cards()) != 1 || !strings.Contains(err.Error(), "another API key") {
		t.Errorf("%d cards, %+v, %v", len(sim.Cards()), failure, err)
	}
}

func TestWhatIsNotRetryableIsNotRetried(t *testing.T) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.FailOperation(422))
	for _, c := range []struct {
		part   string
		status int
	}{{"a", 422}, {"", 0}} {
		attempts := 0
		_, err := execute(1, func(ctx context.Context) error {
			attempts++
			return creating(sim.Client(t), c.part)(ctx)
		})
		if failure, ok := sursatemporal.FailureOf(err); !ok || failure.Unknown || failure.StatusCode != c.status || attempts != 1 {
			t.Errorf("%+v after %d attempts: %v", failure, attempts, err)
		}
	}
}

func TestUnknownAndItsTicketReachTheWorkflow(t *testing.T) {
	sim := sursatest.New(t)
	heal := sim.Always(sursatest.Match{}, sursatest.CutBody())
	client := sim.Client(t, oneAttempt)
	_, err := execute(1, creating(client))
	failure, _ := sursatemporal.FailureOf(err)
	if !failure.Unknown || failure.Ticket.FirstAttemptAt.IsZero() {
		t.Fatalf("got %+v from %v", failure, err)
	}
	heal()
	if card, err := client.Cards.CreateText(t.Context(), params, sursa.WithTicket(failure.Ticket)); err != nil || !card.Response.Replayed || len(sim.Cards()) != 1 {
		t.Errorf("%d cards, %v", len(sim.Cards()), err)
	}
}

func TestTheSerialisedFailureHasTheDelayAndNoSecret(t *testing.T) {
	sim := sursatest.New(t)
	sim.HandleReadOnly("POST /echo", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "90")
		w.Header().Set("Set-Cookie", "cookie-secret")
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"secret":"body-secret","message":"%s %s"}`, r.Header.Get("Authorization"), r.URL)
	}))
	_, err := sim.Client(t, oneAttempt).Do(t.Context(), "POST", "/echo?token=query-secret", nil, nil)
	serialised := temporal.GetDefaultFailureConverter().ErrorToFailure(sursatemporal.ApplicationError(err))
	if info := serialised.GetApplicationFailureInfo(); info.GetNonRetryable() || info.GetNextRetryDelay().AsDuration() != 90*time.Second {
		t.Errorf("got %v", info)
	}
	if text := serialised.String(); strings.Contains(text, "-secret") || strings.Contains(text, sursatest.APIKey) {
		t.Errorf("a secret is in %s", text)
	}
}

func TestATimedOutActivityIsUnknown(t *testing.T) {
	earlier := sursatemporal.ApplicationError(errors.New("not done"))
	for _, err := range []error{
		temporal.NewTimeoutError(enums.TIMEOUT_TYPE_HEARTBEAT, nil),
		temporal.NewTimeoutError(enums.TIMEOUT_TYPE_START_TO_CLOSE, earlier),
		temporal.NewCanceledError(),
	} {
		if failure, ok := sursatemporal.FailureOf(err); !ok || !failure.Unknown {
			t.Errorf("got %+v from %v", failure, err)
		}
	}
	if _, ok := sursatemporal.FailureOf(errors.New("other")); ok || sursatemporal.ApplicationError(nil) != nil {
		t.Error("something came of nothing")
	}
}

func TestOnlyTemporalsOwnCancellationCancelsTheActivity(t *testing.T) {
	sim := sursatest.New(t)
	for cause, canceled := range map[error]bool{temporal.NewCanceledError(): true, worker.ErrWorkerShutdown: false, context.Canceled: false} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		_, err := sim.Client(t).Cards.CreateText(ctx, params, sursa.WithIdempotencyKey("k"))
		err = sursatemporal.ApplicationError(err)
		if failure, _ := sursatemporal.FailureOf(err); temporal.IsCanceledError(err) != canceled || failure.Ticket.Key != "k" {
			t.Errorf("got %+v from %v", failure, err)
		}
		if app, ok := errors.AsType[*temporal.ApplicationError](err); ok == canceled || (ok && app.NonRetryable()) {
			t.Errorf("%v would not be retried", err)
		}
	}
}

func TestTwoActivitiesInTurnMayShareAnID(t *testing.T) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.CutBody())
	_, err := executeAs("our own", 2, creating(sim.Client(t, oneAttempt)))
	if err != nil || len(sim.Cards()) != 2 || len(sim.Requests()) != 3 {
		t.Errorf("%d cards after %d requests, %v", len(sim.Cards()), len(sim.Requests()), err)
	}
}

func TestABatchThatMetAnOutageIsRetried(t *testing.T) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.Status(503), sursatest.Status(503))
	client := sim.Client(t, oneAttempt)
	_, err := execute(1, func(ctx context.Context) error {
		_, err := sursa.Batch(ctx, func(yield func(int, error) bool) { _ = yield(1, nil) && yield(2, nil) && yield(3, nil) }, strconv.Itoa,
			func(ctx context.Context, i int) (int, error) { return i, creating(client, strconv.Itoa(i))(ctx) }, nil, sursa.BatchLimits{})
		return err
	})
	if err != nil || len(sim.Cards()) != 3 {
		t.Errorf("%d cards, %v", len(sim.Cards()), err)
	}
}

func TestAnUpsertThatRanOnAnEarlierAttemptIsUnknown(t *testing.T) {
	sim := sursatest.New(t)
	sim.Script(sursatest.Match{}, sursatest.CutBody(), sursatest.FailOperation(422))
	_, err := execute(1, func(ctx context.Context) error {
		_, err := sim.Client(t, oneAttempt).Cards.Upsert(ctx, "a", params)
		return err
	})
	if failure, _ := sursatemporal.FailureOf(err); !failure.Unknown || failure.StatusCode != 422 || len(sim.Cards()) != 1 {
		t.Errorf("%d cards, %+v", len(sim.Cards()), failure)
	}
}
