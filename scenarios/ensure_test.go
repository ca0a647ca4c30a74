package scenarios_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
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
		l.Fails = func(key string, _ sursa.LedgerState) bool { // as if it died before noting the id
			return key == " sursa-go:webhook:orders" && len(sim.Webhooks()) > 0
		}
		expect.Equal(t, "the secret", wantEnsured(t, sim, restart(), 1, "https://a").Secret != "", true)
		l.Fails = nil
		wantEnsured(t, sim, restart(), 1, "https://b")

		sim.Script(anyRequest, sursatest.CutBody())
		_, err = ensure(t, restart(singleAttempts), "https://c")
		expect.Mentions(t, err, "may have taken effect; run it again")
		wantEnsured(t, sim, restart(), 1, "https://c")
		wantEnsured(t, sim, restart(), 0, "https://c")
	})
}

func TestALateUpdateOfEnsureDoesNotLandOnANewerOne(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		wantEnsured(t, sim, restart(), 1, "https://first")
		sim.Script(anyRequest, sursatest.GatewayTimeout(30*time.Second))
		_, err := ensure(t, restart(singleAttempts), "https://b")
		expect.Equal(t, "the first try", result(err), unknown)
		wantEnsured(t, sim, restart(), 1, "https://b")

		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = restart().Webhooks.Ensure(short, "orders", sursa.WebhookParams{URL: "https://a"})
		expect.Equal(t, "with no time to wait", fmt.Sprintln(result(err), sursa.Retryable(err), asError(t, err).RetryAfter), "not_done true 1m0s\n")
		wantEnsured(t, sim, restart(), 1, "https://a")
		for range 3 {
			time.Sleep(5 * time.Minute)
			wantEnsured(t, sim, restart(), 0, "https://a")
		}
	})
}

func TestReplicasThatStartAtOnceMakeOneWebhook(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.SetLatency(50 * time.Millisecond)
		start := time.Now()
		for _, url := range []string{"https://a", "https://b"} {
			var replicas sync.WaitGroup
			for range 5 {
				replicas.Go(func() {
					hook, err := ensure(t, restart(), url)
					expect.Equal(t, "done", err == nil && hook.ID == "hook_1", true)
				})
			}
			replicas.Wait()
			wantEnsured(t, sim, restart(), 0, url)
		}
		expect.Equal(t, "no deploy waits out a claim", time.Since(start) < 5*time.Second, true)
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
		_, err := ensure(t, restart(), "https://b")
		expect.NoError(t, err)
		time.Sleep(time.Hour)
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

func TestAdviceAfterEnsureHasLostTheAnswerToACreation(t *testing.T) {
	remembering(t, func(t *testing.T, sim *sursatest.Server, _ *memledger.Ledger, restart restarter) {
		sim.Script(anyRequest, sursatest.DropAfterCommit())
		_, _ = ensure(t, restart(singleAttempts), "https://a")
		_, err := ensure(t, restart(), "https://b")
		expect.Mentions(t, err, "call Ensure with the earlier params once more, and then with these")
		expect.Equal(t, "the secret", wantEnsured(t, sim, restart(), 1, "https://a").Secret != "", true)
		wantEnsured(t, sim, restart(), 1, "https://b")
	})
}

// This follows "Changing to Ensure" in docs/webhooks.md, at two deploys.
func TestAdviceOnChangingToEnsure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, sim, params := t.Context(), sursatest.New(t), sursa.WebhookParams{URL: "https://example.com"}
		old, err := sim.Client(t).Webhooks.Create(ctx, params)
		expect.NoError(t, err)
		client, secret := sim.Client(t, sursa.WithLedger(memledger.New())), old.Secret
		for range 2 {
			time.Sleep(48 * time.Hour)
			if err := client.Webhooks.Delete(ctx, old.ID); !errors.Is(err, sursa.ErrNotFound) {
				expect.NoError(t, err)
			}
			hook, err := client.Webhooks.Ensure(ctx, "orders", params)
			expect.NoError(t, err)
			secret = cmp.Or(hook.Secret, secret)
			expect.Equal(t, "webhooks", len(sim.Webhooks()), 1)
		}
		expect.Equal(t, "a new secret was stored", secret != old.Secret, true)
	})
}
