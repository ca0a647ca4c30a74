package scenarios_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/memledger"
	"github.com/sursa-go/sursa/sursatest"
)

func ensure(t *testing.T, client *sursa.Client, url string, events ...string) (*sursa.Webhook, error) {
	return client.Webhooks.Ensure(t.Context(), "orders", sursa.WebhookParams{URL: url, Events: events})
}

// wantEnsured checks that it took so many requests, and that Sursa holds one webhook as it was asked for.
func wantEnsured(t *testing.T, sim *sursatest.Server, client *sursa.Client, requests int, url string, events ...string) *sursa.Webhook {
	t.Helper()
	before := len(sim.Requests())
	hook, err := ensure(t, client, url, events...)
	expect.NoError(t, err)
	expect.Equal(t, "requests", len(sim.Requests())-before, requests)
	expect.Equal(t, "webhooks", len(sim.Webhooks()), 1)
	expect.Equal(t, "webhook", fmt.Sprintln(sim.Webhooks()[0].ID, sim.Webhooks()[0].URL, sim.Webhooks()[0].Events), fmt.Sprintln(hook.ID, url, events))
	return hook
}

var singleAttempts = sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1})

func TestEnsureKeepsOneWebhook(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.CutBody())
		expect.Equal(t, "secret", wantEnsured(t, sim, restart(), 2, "https://a", "x").Secret, sim.Webhooks()[0].Secret)
		expect.Equal(t, "key", sim.Requests()[0].IdempotencyKey, "sursa-go:webhook:orders:0") // a stored format
		time.Sleep(year)
		expect.Equal(t, "recalled", wantEnsured(t, sim, restart(), 0, "https://a", "x").Response.Recalled, true)
		_, err := ensure(t, restart(rotated), "https://a", "x")
		expect.Matches(t, err, sursa.ErrCredentialChanged)
		expect.NoError(t, accountOf(restart(rotated), l).Adopt(t.Context()))
		wantEnsured(t, sim, restart(rotated), 1, "https://b", "x")
		wantEnsured(t, sim, restart(), 1, "https://a", "x")
		wantEnsured(t, sim, restart(), 1, "https://a")
		wantEnsured(t, sim, restart(), 0, "https://a")

		sim.Script(anyRequest, sursatest.Status(404))
		_, err = ensure(t, restart(), "https://c")
		expect.Equal(t, "a gateway's 404", result(err), notDone)
		expect.NoError(t, restart().Webhooks.Delete(t.Context(), "hook_1"))
		expect.Equal(t, "made again", wantEnsured(t, sim, restart(), 2, "https://c").ID, "hook_2")
		wantEnsured(t, sim, restart(), 0, "https://c")
	})
}

func TestEnsureAfterADeployThatFailed(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, l *memledger.Ledger, restart restarter) {
		_, err := ensure(t, restart(), "not a URL")
		expect.Equal(t, "rejected", result(err), notDone)
		l.Fails = func(key string, writing sursa.LedgerState) bool {
			return key == " sursa-go:webhook:orders" && writing != ""
		}
		wantEnsured(t, sim, restart(), 1, "https://a") // as if it died before noting the id
		l.Fails = nil
		wantEnsured(t, sim, restart(), 1, "https://b")

		sim.Script(anyRequest, sursatest.CutBody())
		_, err = ensure(t, restart(singleAttempts), "https://c")
		expect.Equal(t, "lost", result(err), unknown)
		wantEnsured(t, sim, restart(), 1, "https://c")
		wantEnsured(t, sim, restart(), 0, "https://c")

		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		_, _ = ensure(t, restart(singleAttempts), "https://late")
		wantEnsured(t, sim, restart(), 1, "https://c")
		wantEnsured(t, sim, restart(), 1, "https://c")
		time.Sleep(time.Hour) // the late one has landed on top
		wantEnsured(t, sim, restart(), 1, "https://c")
		wantEnsured(t, sim, restart(), 0, "https://c")
	})
}

func TestEnsureNeedsALedgerAndAName(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		_, err := ensure(t, sim.Client(t), "https://a")
		expect.Mentions(t, err, "WithLedger")
		_, err = restart().Webhooks.Ensure(t.Context(), "", hookParams)
		expect.Matches(t, err, sursa.ErrInvalidKey)
		_, err = sursa.NewClient(rotated, sursa.WithLedger((*memledger.Ledger)(nil)))
		expect.Mentions(t, err, "nil")
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}

func TestASlowReplicaCannotLeaveOldParamsForGood(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		wantEnsured(t, sim, restart(), 1, "https://first")
		sim.Script(anyRequest, sursatest.Status(429).WithRetryAfter("30"))
		go func() { _, _ = ensure(t, restart(), "https://a", "x") }()
		time.Sleep(time.Second)
		wantEnsured(t, sim, restart(), 1, "https://a", "x")
		wantEnsured(t, sim, restart(), 1, "https://b")
		time.Sleep(time.Minute)
		wantEnsured(t, sim, restart(), 1, "https://b")
		wantEnsured(t, sim, restart(), 0, "https://b")
	})
}

func TestEnsureMeetsAnOutageWhileItCreates(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		heal := sim.Always(anyRequest, sursatest.Status(503))
		_, err := ensure(t, restart(), "https://a")
		expect.Equal(t, "the first deploy", result(err), unknown)
		heal()
		expect.Equal(t, "the secret", wantEnsured(t, sim, restart(), 1, "https://b").Secret != "", true)
		wantEnsured(t, sim, restart(), 0, "https://b")
	})
}
