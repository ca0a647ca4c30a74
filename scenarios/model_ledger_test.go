package scenarios_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/memledger"
)

// A versionedCall writes one version of a record, under the record's derived key.
type versionedCall func(ctx context.Context, c *sursa.Client, version string) error

var versionedCalls = map[string]versionedCall{
	"CreateText": func(ctx context.Context, c *sursa.Client, version string) error {
		_, err := c.Cards.CreateText(ctx, sursa.TextCardParams{Title: version}, derived)
		return err
	},
	"Webhooks.Create": func(ctx context.Context, c *sursa.Client, version string) error {
		_, err := c.Webhooks.Create(ctx, sursa.WebhookParams{URL: version}, derived)
		return err
	},
	"Update": func(ctx context.Context, c *sursa.Client, version string) error {
		return updating("c", version)(ctx, c, derived)
	},
	"Do": func(ctx context.Context, c *sursa.Client, version string) error {
		_, err := c.Do(ctx, "POST", "/things", version, nil, derived)
		return err
	},
	"Do with an answer": func(ctx context.Context, c *sursa.Client, version string) error {
		_, err := c.Do(ctx, "POST", "/things", version, new(struct{}), derived)
		return err
	},
}

var ledgerFaults = append(slices.Clone(modelFaults),
	modelFault{"a stored 403", func(m *model, r modelRequest) (*modelAnswer, error) { return m.serve(r, 0, ending(403)), nil }},
	modelFault{"403", func(*model, modelRequest) (*modelAnswer, error) { return own(403, `"not_yours"`), nil }},
	modelFault{"504, fails slowly", func(m *model, r modelRequest) (*modelAnswer, error) {
		m.serve(r, 2*time.Second, ending(500))
		return page(504), nil
	}},
)

// Each seed is a job that runs again and again, each time in a new process, with
// faults, with edits between the runs, and with hours or days passing.
func TestWithALedgerEveryOutcomeAgreesWithAModel(t *testing.T) {
	seeds := uint64(6000)
	if testing.Short() || raceDetector {
		seeds = 300
	}
	for name, call := range versionedCalls {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			results := map[string]int{}
			for seed := range seeds {
				synctest.Test(t, func(t *testing.T) {
					job := &modelJob{t: t, call: call, random: rand.New(rand.NewPCG(seed, 0)), results: results}
					job.play()
				})
			}
			if min(results[done], results[notDone], results[unknown]) < int(seeds)/10 {
				t.Errorf("too little was tried: %v", results)
			}
		})
	}
}

type modelJob struct {
	t       *testing.T
	call    versionedCall
	random  *rand.Rand
	results map[string]int

	sursa  *model
	ledger *memledger.Ledger
	story  []string
	// writesBefore counts those from before there was a ledger, of which its calls cannot speak.
	writesBefore int
	lastOutcome  map[string]string // by version
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (j *modelJob) play() {
	j.sursa, j.ledger, j.lastOutcome = newModel(), memledger.New(), map[string]string{}
	var forgottenAt time.Time
	if j.random.IntN(3) == 0 {
		j.check(j.call(j.t.Context(), stubClient(j.t, j.sursa.RoundTrip), "v1") == nil, "a healthy call that failed")
		j.story, j.writesBefore, forgottenAt = []string{"v1 with no ledger"}, 1, time.Now().Add(24*time.Hour)
		j.pause(pick(j.random, time.Hour, 12*time.Hour))
	}
	for range 5 {
		j.run(pick(j.random, "v1", "v1", "v2", "v3"))
		pause := pick(j.random, 0, 0, time.Minute, 12*time.Hour, 13*time.Hour, 25*time.Hour)
		state := j.ledger.Entries["article:7"].State
		if state == sursa.LedgerDone || state == sursa.LedgerTaken {
			forgottenAt = time.Time{} // the ledger has learnt of the earlier write
		}
		if !forgottenAt.IsZero() && time.Until(forgottenAt) < pause+time.Hour {
			break // the docs say that a new ledger must be filled before then
		}
		j.pause(pause)
	}
	j.pause(time.Hour)
	j.sursa.catchUp()
	j.check(len(j.sursa.written) <= 1, "a duplicate")
	for version, outcome := range j.lastOutcome {
		j.checkOutcome(version, outcome)
	}
}

func (j *modelJob) pause(d time.Duration) {
	j.story = append(j.story, "wait "+d.String())
	time.Sleep(d)
}

func (j *modelJob) run(version string) {
	ctx, cancel := context.WithCancel(j.t.Context())
	defer cancel()
	j.sursa.script, j.sursa.used, j.sursa.cancel = nil, 0, cancel
	for range j.random.IntN(4) {
		fault := pick(j.random, ledgerFaults...)
		j.sursa.script = append(j.sursa.script, fault)
		j.story = append(j.story, "("+fault.name+")")
	}
	policy := sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: j.random.IntN(3)})
	err := j.call(ctx, stubClient(j.t, j.sursa.RoundTrip, sursa.WithLedger(j.ledger), policy), version)
	outcome := result(err)
	j.story = append(j.story, fmt.Sprintf("%s is %s: %v", version, outcome, err))
	j.results[outcome]++
	j.lastOutcome[version] = outcome
	j.checkOutcome(version, outcome)
}

func (j *modelJob) checkOutcome(version, outcome string) {
	isVersion := func(body string) bool { return strings.Contains(body, version) }
	j.check(outcome != done || slices.ContainsFunc(j.sursa.written, isVersion), `a false "done" for `+version)
	j.check(outcome != notDone || !slices.ContainsFunc(j.sursa.written[j.writesBefore:], isVersion), `a false "not done" for `+version)
}

func (j *modelJob) check(holds bool, what string) {
	if !holds {
		j.t.Fatalf("%s after:\n%s", what, strings.Join(j.story, "\n"))
	}
}
