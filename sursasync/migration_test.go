package sursasync_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

// Users have ledgers like those in testdata. If a test here fails, mend the code and leave the files.

func restore(t *testing.T, place, sample string) {
	t.Helper()
	if isPostgres(place) {
		statements, err := os.ReadFile("testdata/" + sample + ".sql")
		expect.NoError(t, err)
		_, err = direct(t, place).ExecContext(t.Context(), string(statements))
		expect.NoError(t, err)
		return
	}
	file, err := os.ReadFile("testdata/" + sample + ".db")
	expect.NoError(t, err)
	expect.NoError(t, os.MkdirAll(filepath.Dir(place), 0o700))
	expect.NoError(t, os.WriteFile(place, file, 0o600))
}

var sampleRecords = []sursasync.Record{
	record("done", "Done"),
	{ExternalID: "extra", Params: sursa.TextCardParams{Title: "Extra", Extra: map[string]any{"tags": []string{"<b>&\u2028é"}, "rank": 1.5}}},
	record("\"é/1\x00", "Odd"),
	record("lost", "1"), record("killed", "1"), record("leaving", "Leaving"),
}

// asInTheSamples makes Sursa and the clock what they were when the samples with writes in flight were taken.
func asInTheSamples(t *testing.T, sim *sursatest.Server) {
	ctx, client := t.Context(), sim.Client(t)
	for i := range 2 {
		_, err := client.Cards.CreateText(ctx, article(i))
		expect.NoError(t, err)
	}
	for _, r := range append(sampleRecords[:6:6], record("post", "Post")) {
		_, err := client.Cards.Upsert(ctx, r.ExternalID, r.Params)
		expect.NoError(t, err)
	}
	for range 3 {
		_, err := client.Webhooks.Create(ctx, sursa.WebhookParams{URL: "https://example.com", Events: []string{"card.created"}})
		expect.NoError(t, err)
	}
	expect.NoError(t, client.Webhooks.Delete(ctx, "hook_2"))
	time.Sleep(time.Hour)
}

// In these samples, an edit of "lost" and the delete of "leaving" have ended unknown, an edit
// of "killed" was in flight at a kill, and an update of the webhook "billing" has ended unknown.
func TestSamplesWithWritesInFlightOpenWhole(t *testing.T) {
	for _, sample := range []string{"schema1-in-flight", "schema2-in-flight"} {
		t.Run(sample, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
				restore(t, place, sample)
				asInTheSamples(t, sim)
				wantTheSample(t, sim, place)
			})
		})
	}
}

func wantTheSample(t *testing.T, sim *sursatest.Server, place string) {
	var openers sync.WaitGroup
	for range 3 {
		openers.Go(func() {
			_, closeAll, err := openAt(t.Context(), place)
			expect.Equal(t, "opening at once", err, nil)
			closeAll()
		})
	}
	openers.Wait()
	ctx, ledger, requests := t.Context(), open(t, place), sim.Stats().Requests
	client := sim.Client(t, sursa.WithLedger(ledger), rotated)
	ids, _, _ := importAll(ctx, client, 3)
	expect.Equal(t, "import", fmt.Sprint(ids, unknownKeys(t, ledger)), "map[0:card_1 1:card_2] [article:2]")
	_, _, err := importAll(ctx, sim.Client(t, sursa.WithLedger(ledger), sandbox), 1)
	expect.Matches(t, err, sursa.ErrCredentialChanged)
	hook, err := client.Webhooks.Ensure(ctx, "orders", sursa.WebhookParams{URL: "https://example.com/orders", Events: []string{"card.created"}})
	expect.Equal(t, "webhook", err == nil && hook.ID == "hook_1", true)
	m := mirrorOf(sim.Client(t), ledger.Account("acme"))
	blog := m
	blog.Name = "blog"
	expect.Equal(t, "another mirror", run(t, blog, source{"post": "Post"}), summary{Unchanged: 1})
	_, err = blog.Put(ctx, record("done", "Not its own"))
	expect.Mentions(t, err, `belongs to the mirror "help"`)
	got, err := m.Apply(ctx, listOf(nil, sampleRecords[:3]...))
	expect.Equal(t, "what was done", fmt.Sprint(got == summary{Unchanged: 3}, err), "true <nil>")
	expect.Equal(t, "requests so far", sim.Stats().Requests, requests)

	start := time.Now()
	waits := map[string]time.Duration{}
	var mu sync.Mutex
	var writers sync.WaitGroup
	timed := func(name string, write func() error) {
		writers.Go(func() {
			expect.Equal(t, name, write(), nil)
			mu.Lock()
			defer mu.Unlock()
			waits[name] = time.Since(start).Round(time.Second)
		})
	}
	for _, id := range []string{"lost", "killed"} {
		timed(id, func() error { _, err := m.Put(ctx, record(id, "3")); return err })
	}
	timed("billing", func() error {
		_, err := client.Webhooks.Ensure(ctx, "billing", sursa.WebhookParams{URL: "https://example.com/4"})
		return err
	})
	writers.Wait()
	expect.Equal(t, "waits", fmt.Sprint(waits), "map[billing:3m0s killed:3m0s lost:1m0s]")

	got, err = m.Run(ctx, listOf(nil, append(sampleRecords[:3:3], record("lost", "3"), record("killed", "3"))...))
	expect.NoError(t, err)
	expect.Equal(t, "run", got, summary{Unchanged: 5, Deleted: 1})
	_, err = client.Webhooks.Ensure(ctx, "orders", sursa.WebhookParams{URL: "https://example.com/new"})
	expect.NoError(t, err)
	expect.NoError(t, client.Webhooks.Delete(ctx, "hook_3"))
	_, err = client.Webhooks.Ensure(ctx, "billing", sursa.WebhookParams{URL: "https://example.com/5"})
	expect.NoError(t, err)
	expect.Equal(t, "the next generation", sim.Executions("sursa-go:webhook:billing:2"), 1)
	expect.Equal(t, "events are cleared", len(sim.Webhooks()) == 2 && len(sim.Webhooks()[0].Events) == 0, true)
	expect.Equal(t, "cards", len(sim.Cards()), 8)
	expect.Equal(t, "nothing is packed", strings.Contains(dump(t, place), "+events") || strings.Contains(dump(t, place), "@"), false)
}

func TestASampleOfSchema1Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sursa.db")
	hook, records := sursa.WebhookParams{URL: "https://example.com/hook"}, source{"a": "Refunds", "é/1": "Shipping"}
	sample, err := os.ReadFile("testdata/schema1.db")
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(path, sample, 0o600))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(year)
		ctx, sim, ledger := t.Context(), sursatest.New(t, sursatest.WithAPIKeys("rotated")), open(t, path)
		client := sim.Client(t, sursa.WithLedger(ledger))
		ids, summary, _ := importAll(ctx, client, 3)
		expect.Equal(t, "import", fmt.Sprint(ids[0], " ", summary), "card_1 2 done, 0 not done, 1 unknown, 0 not sent")
		expect.Equal(t, "unknown", fmt.Sprint(unknownKeys(t, ledger)), "[article:2]")
		ensured, err := client.Webhooks.Ensure(ctx, "orders", hook)
		expect.Equal(t, "webhook", err == nil && ensured.ID == "hook_1", true)
		expect.Equal(t, "mirror", run(t, mirrorOf(client, ledger.Account("acme")), records), sursasync.Summary{Unchanged: 2})
		expect.Equal(t, "the one request, for a corrected record", fmt.Sprint(len(sim.Requests()), sim.Executions("article:1#g2")), "1 1")
		_, _, err = importAll(ctx, sim.Client(t, sursa.WithLedger(ledger), rotated), 1)
		expect.Matches(t, err, sursa.ErrCredentialChanged)
	})
}

func TestADeleteThatHadGotAsFarAsItsPlaceholderIsFinished(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		restore(t, place, "schema1-in-flight")
		asInTheSamples(t, sim)
		_, err := direct(t, place).ExecContext(t.Context(), "UPDATE sursa_records SET state = 'matching', content = 'placeholder' WHERE key = 'leaving'")
		expect.NoError(t, err)
		_, err = mirrorOf(sim.Client(t), open(t, place).Account("acme")).Run(t.Context(), listOf(nil, sampleRecords[:5]...))
		expect.NoError(t, err)
		expect.Equal(t, "its card", held(sim)["leaving"], "")
	})
}

// Format 2 dated its entry once, and then retried for up to five minutes.
func TestASampleWhoseEnsureWasStillRetrying(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		restore(t, place, "schema1-in-flight")
		asInTheSamples(t, sim) // "billing" has just been marked as sent
		time.Sleep(4 * time.Minute)
		sim.Script(everything, sursatest.GatewayTimeout(50*time.Second)) // the old deploy's last attempt
		old := "https://example.com/old"
		_, _ = sim.Client(t, oneAttempt).Webhooks.Update(t.Context(), "hook_3", sursa.WebhookUpdateParams{URL: &old})
		client := sim.Client(t, sursa.WithLedger(open(t, place)), rotated)
		for range 2 {
			_, err := client.Webhooks.Ensure(t.Context(), "billing", sursa.WebhookParams{URL: "https://example.com/new"})
			expect.NoError(t, err)
			time.Sleep(time.Hour)
		}
		expect.Equal(t, "URL", sim.Webhooks()[1].URL, "https://example.com/new")
	})
}
