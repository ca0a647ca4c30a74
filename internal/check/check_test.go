package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestARunDoesWhatItsPlanSays(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		report, err := Run(t.Context(), sim.Client(t), Options{})
		expect.NoError(t, err)
		wantResult(t, report, NotChecked, "webhooks")
		wantNothingLeft(t, sim, report)
		for _, r := range sim.Requests() {
			if strings.Contains(r.Path, "webhooks") {
				t.Errorf("%s %s was sent with no webhook URL", r.Method, r.Path)
			}
		}
		next, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{Title: "next"})
		expect.NoError(t, err)
		expect.Equal(t, "the card after the run's", next.ID, fmt.Sprint("card_", usualCards+1))
	})
	if plan := Plan(Options{WebhookURL: webhookURL}); !strings.Contains(plan, "one webhook") || strings.Contains(plan, "private") {
		t.Errorf("the plan is %q", plan)
	}
}

func TestTheReportAsJSON(t *testing.T) {
	encoded, err := json.Marshal(Report{Rows: []Row{{"a", "b", NotChecked, "c", "d"}}, Left: []Leftover{{"e", "f", "g"}}})
	expect.NoError(t, err)
	expect.Equal(t, "the report", string(encoded),
		`{"rows":[{"id":"a","rule":"b","result":"not checked","saw":"c","rests_on_it":"d"}],"left":[{"kind":"e","id":"f","title":"g"}]}`)
}

func TestAServerThatIgnoresKeys(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		report := mustRun(t, clientThrough(t, sim, func(r message, next func(message) message) message { return next(r.withNewKey()) }))
		wantDifferences(t, report, "D3", "D4", "D6", "D7", "D11", "other-writes", "webhooks")
		wantResult(t, report, NotChecked, "D5", "exact-bytes")
		wantNothingLeft(t, sim, report)
	})
}

func TestAServerWithNoCallsByID(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		report := mustRun(t, clientThrough(t, sim, func(r message, next func(message) message) message {
			if r.method != "POST" && r.method != "PUT" {
				return errorReply(404)
			}
			return next(r)
		}))
		wantDifferences(t, report, "card-by-id", "webhooks")
		wantResult(t, report, NotChecked, "D7", "D12", "other-writes", "read-external-id", "id-not-reused")
		wantAllListed(t, sim, report)
		expect.Equal(t, "leftovers", len(report.Left), len(sim.Cards())+len(sim.Webhooks()))
	})
}

// Each of these servers keeps the rules, or keeps the check from seeing whether it does.
func TestNoFalseDifference(t *testing.T) {
	for name, c := range map[string]struct {
		proxy             proxy
		holds, notChecked []string
	}{
		"a flat error body": {holds: []string{"error-shape", "own-errors", "D3"}, proxy: func(r message, next func(message) message) message {
			a := next(r)
			if a.status/100 == 4 {
				a.body = strings.TrimSuffix(strings.TrimPrefix(a.body, `{"error":`), "}")
			}
			return a
		}},
		"a replay in another spelling": {holds: []string{"D4"}, proxy: changingCardReplays(func(a message) message { return a.replacing(`,"`, `, "`) })},
		"a charset is the same type": {holds: []string{"D7"}, proxy: changingRequests("POST", "/", func(r message) message {
			return r.with("Content-Type", strings.TrimSuffix(r.header.Get("Content-Type"), "; charset=utf-8"))
		})},
		"the bad request is taken": {notChecked: []string{"D11"}, proxy: changingRequests("POST", createPath, func(r message) message {
			return r.replacing(`{"is":"not text"}`, `""`)
		})},
		"a gateway rejects odd keys": {notChecked: []string{"D3"}, proxy: func(r message, next func(message) message) message {
			if strings.Contains(r.key(), "é") {
				return reply(400, "<html></html>").without("X-Request-Id")
			}
			return next(r)
		}},
		"the API key may not upsert": {notChecked: []string{"D14", "upsert-body"}, proxy: answering("PUT", upsertPath, errorReply(403))},
		"webhooks need events":       {notChecked: []string{"webhooks"}, proxy: answering("POST", "/v1/webhooks", errorReply(422))},
		"an answer has no end":       {notChecked: []string{"card-by-id"}, proxy: answering("GET", "/", reply(200, strings.Repeat(" ", 2*maxAnswerBytes)))},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				report, err := Run(t.Context(), clientThrough(t, sim, c.proxy), Options{WebhookURL: webhookURL})
				expect.NoError(t, err)
				wantDifferences(t, report)
				wantResult(t, report, Holds, c.holds...)
				wantResult(t, report, NotChecked, c.notChecked...)
				wantEmpty(t, sim)
			})
		})
	}
}

func TestCopiesThatNeverMeetAreNotChecked(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		turn := make(chan struct{}, 1)
		report := mustRun(t, clientThrough(t, sim, func(r message, next func(message) message) message {
			turn <- struct{}{}
			defer func() { <-turn }()
			return next(r)
		}))
		wantResult(t, report, NotChecked, "D6")
	})
}

func TestABareConflictWithRetryAfterHolds(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		report := mustRun(t, clientThrough(t, sim, changingReplies(409, func(a message) message { return a.replacing(`"api.idempotency_in_progress"`, "null") })))
		wantResult(t, report, Holds, "bare-409")
		wantDifferences(t, report, "D6")
	})
}

// requestsOfARun counts those of a run that meets no fault.
func requestsOfARun(t *testing.T) (n int) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		mustRun(t, sim.Client(t))
		n = len(sim.Requests())
	})
	return n
}

func TestAFaultAtAnyRequest(t *testing.T) {
	requests := requestsOfARun(t)
	for name, c := range map[string]struct {
		fault sursatest.Fault
		// leaves is set if the check cannot find all that the request makes.
		leaves bool
	}{
		"dropped before":  {fault: sursatest.DropBeforeCommit()},
		"dropped after":   {fault: sursatest.DropAfterCommit()},
		"cut":             {fault: sursatest.CutBody()},
		"never answered":  {fault: sursatest.NeverAnswer()},
		"gateway timeout": {fault: sursatest.GatewayTimeout(time.Second)},
		"late":            {fault: sursatest.Delay(2 * requestTimeout), leaves: true},
		"503":             {fault: sursatest.Status(503)},
		"long 429":        {fault: sursatest.Status(429).WithRetryAfter("3600")},
		"500 after work":  {fault: sursatest.CommitThen500(), leaves: true},
	} {
		for at := range requests {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				inMemory(t, func(t *testing.T, sim *sursatest.Server) {
					sim.Script(sursatest.Match{}, append(make([]sursatest.Fault, at), c.fault)...)
					report := mustRun(t, sim.Client(t))
					time.Sleep(time.Minute) // for work that outlives its request
					wantDifferences(t, report)
					wantAllListed(t, sim, report)
					if !c.leaves {
						wantEmpty(t, sim)
					}
				})
			})
		}
	}
}

func TestALostAnswerIsNotHiddenByAResend(t *testing.T) {
	for method, row := range map[string]string{"POST": "D2", "PATCH": "other-writes", "GET": "card-by-id"} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			if method == "POST" { // net/http resends only on a connection that it has used
				sim.Script(sursatest.Match{Method: method}, sursatest.Fault{})
			}
			sim.Script(sursatest.Match{Method: method}, sursatest.DropAfterCommit())
			report := mustRun(t, sim.Client(t))
			wantResult(t, report, NotChecked, row)
			wantNothingLeft(t, sim, report)
		})
	}
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.SetRateLimit(5)
		report := mustRun(t, sim.Client(t))
		wantDifferences(t, report)
		wantResult(t, report, Holds, "D4", "D7", "D12", "external-ids", "webhooks")
		wantNothingLeft(t, sim, report)
	})
}

func wantStopped(t *testing.T, report Report, err error, text string, retryable bool) {
	t.Helper()
	expect.Mentions(t, err, text)
	expect.Equal(t, "retryable", sursa.Retryable(err), retryable)
	for _, r := range rules {
		wantResult(t, report, NotChecked, r.id)
	}
}

func TestAServerThatServesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		fault     sursatest.Fault
		text      string
		retryable bool
	}{
		"503":    {sursatest.Status(503), "down", true},
		"silent": {sursatest.NeverAnswer(), "down", true},
		"429":    {sursatest.Status(429).WithRetryAfter("60"), "takes no requests", true},
		"401":    {sursatest.Status(401), "refused the API key", false},
		"403":    {sursatest.Status(403), "refused the API key", false},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Always(sursatest.Match{}, c.fault)
				started := time.Now()
				report, err := Run(t.Context(), sim.Client(t), Options{})
				wantStopped(t, report, err, c.text, c.retryable)
				wantAllListed(t, sim, report)
				if took := time.Since(started); took > time.Minute {
					t.Errorf("it took %v", took)
				}
			})
		})
	}
}

func TestAServerThatIsNotThere(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		sim.Close()
		report, err := Run(t.Context(), client, Options{})
		wantStopped(t, report, err, "down", true)
		wantNothingLeft(t, sim, report)
	})
}

func TestAServerThatStopsServingHalfway(t *testing.T) {
	for status, text := range map[int]string{503: "down", 401: "refused the API key"} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			time.AfterFunc(time.Second, func() { sim.Always(sursatest.Match{}, sursatest.Status(status)) })
			report, err := Run(t.Context(), sim.Client(t), Options{})
			wantStopped(t, report, err, text, status == 503)
			wantAllListed(t, sim, report)
		})
	}
}

func TestARefusedAPIKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Revoke(sursatest.APIKey) // whose 401 quotes it
		report, err := Run(t.Context(), sim.Client(t), Options{})
		wantStopped(t, report, err, "refused the API key: 401", false)
		wantNothingLeft(t, sim, report)
		wantNone(t, fmt.Sprint(report, err), sursatest.APIKey)
	})
}

func TestAnAPIKeyThatCannotBeRead(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		source := sursa.WithAPIKeySource(func(context.Context) (string, error) { return "", errors.New("the vault is shut") })
		report, err := Run(t.Context(), sim.Client(t, source), Options{})
		wantStopped(t, report, err, "the vault is shut", true)
	})
}

func TestItCleansUpAfterItsContextHasEnded(t *testing.T) {
	for _, latency := range []time.Duration{50 * time.Millisecond, grace + time.Second} {
		for requests := range 12 {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				sim.SetLatency(latency)
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(requests)*(latency+time.Millisecond))
				defer cancel()
				report, err := Run(ctx, sim.Client(t), Options{})
				wantStopped(t, report, err, "stopped", true)
				expect.Matches(t, err, context.DeadlineExceeded)
				wantEmpty(t, sim)
			})
		}
	}
}

func TestItTouchesNothingOfAnyoneElses(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		theirs, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{Title: "Theirs"})
		expect.NoError(t, err)
		// The only "id" in these answers is that of something else.
		report := mustRun(t, clientThrough(t, sim, changingReplies(200, func(a message) message {
			return a.replacing(`"id":`, `"parent":{"id":"`+theirs.ID+`"},"uuid":`)
		})))
		for _, r := range sim.Requests() {
			if r.Method != http.MethodGet && strings.HasSuffix(r.Path, "/"+theirs.ID) {
				t.Errorf("%s %s was sent", r.Method, r.Path)
			}
		}
		wantResult(t, report, Differs, "card-shape")
		for _, left := range report.Left {
			if left.ID == theirs.ID {
				t.Errorf("the report would have someone delete %v", left)
			}
		}
		if len(report.Left) == 0 {
			t.Error("the run's own cards are not listed")
		}
	})
}

func TestEachPieceOfAnExternalIDHasTheTag(t *testing.T) {
	for _, pattern := range awkwardIDs {
		plain, _ := url.PathUnescape(pattern)
		for _, piece := range strings.FieldsFunc(plain, func(r rune) bool { return r < 'A' || r > 'z' }) {
			expect.Equal(t, "a piece of "+pattern, piece, "TAG")
		}
	}
}

func wantNone(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q is in %s", secret, text)
		}
	}
}

// The server turns nasty at each request in turn, and quotes all that it has seen.
func TestTheReportHoldsNoSecretsOrEscapes(t *testing.T) {
	for at := range requestsOfARun(t) {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			var count atomic.Int32
			client := clientThrough(t, sim, func(r message, next func(message) message) message {
				if int(count.Add(1)) <= at {
					return next(r)
				}
				said := "\x1b[2J" + r.header.Get("Authorization") + r.field("url")
				for _, hook := range sim.Webhooks() {
					said += hook.Secret + hook.URL
				}
				body, _ := json.Marshal(map[string]string{"code": said, "message": strings.Repeat(said, 100)})
				return reply(http.StatusTeapot, string(body))
			})
			report, err := Run(t.Context(), client, Options{WebhookURL: webhookURL})
			wantNone(t, fmt.Sprint(report, err), sursatest.APIKey, "whsec_", "private", "hooks.example", "\x1b")
			for _, row := range report.Rows {
				if len(row.Saw) > 400 {
					t.Errorf("%s saw %d bytes", row.ID, len(row.Saw))
				}
			}
		})
	}
}
