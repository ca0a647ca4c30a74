package scenarios_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestTheErrorKeepsTheLastAnswer(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.FailOperation(503))
		client := sim.Client(t)
		_, err := client.Cards.CreateText(t.Context(), refunds, sursa.WithTicket(client.NewTicket("my-key")))
		e := asError(t, err)
		expect.Equal(t, "fields", fmt.Sprintln(e.StatusCode, e.Code, e.RequestID, e.IdempotencyKey, e.Attempts), "503 sursatest.fault req_12 my-key 12\n")
		expect.Equal(t, "body", bytes.Contains(e.Body, []byte(e.Message)), true)
		expect.Equal(t, "text", err.Error(), "sursa: cards.create_text: 503 Service Unavailable: sursatest.fault: a simulated Service Unavailable; "+
			"outcome unknown: the write may have taken effect; repeat the call with this error's Ticket "+
			"(attempts: 12, key: my-key, request id: req_12)")
	})
}

func TestErrorBodies(t *testing.T) {
	for body, want := range map[string][2]string{
		`{"error":{"code":"a.b","message":"m"}}`: {"a.b", "m"},
		`{"code":"a.b","message":"m"}`:           {"a.b", "m"},
		`{"code":"a.b","detail":"m"}`:            {"a.b", "m"},
		`{"title":"m"}`:                          {"", "m"},
		`{"error":"a.b"}`:                        {"a.b", ""},
		`{"error":"it went wrong"}`:              {"", "it went wrong"},
		`{"code":400,"detail":[{}]}`:             {},
		`<html>`:                                 {},
		``:                                       {},
	} {
		_, err := stubClient(t, answering(400, body)).Cards.CreateText(t.Context(), refunds)
		e := asError(t, err)
		expect.Equal(t, body, [2]string{e.Code, e.Message}, want)
		expect.Equal(t, "status and body", fmt.Sprint(e.StatusCode, string(e.Body)), "400"+body)
	}
}

func TestConflictsInOtherShapes(t *testing.T) {
	for _, c := range []struct {
		body, retryAfter     string
		inProgress, mismatch bool
	}{
		{`<p>api.idempotency_in_progress</p>`, "", true, false},
		{`{"errors":["api.idempotency_mismatch"]}`, "1", false, true},
		{`{"error":"Conflict","message":"api.idempotency_mismatch"}`, "", false, true},
		{`{"error":"conflict","reason":"api.idempotency_in_progress"}`, "", true, false},
		{`busy`, "1", true, false},
		{`busy`, "", false, false},
		{`{"code":"card.locked"}`, "1", false, false},
	} {
		_, err := stubClient(t, answering(409, c.body, "Retry-After", c.retryAfter)).Cards.CreateText(t.Context(), refunds, oneAttempt)
		expect.Equal(t, c.body+" in progress", errors.Is(err, sursa.ErrIdempotencyInProgress), c.inProgress)
		expect.Equal(t, c.body+" unknown", errors.Is(err, sursa.ErrOutcomeUnknown), c.inProgress)
		expect.Equal(t, c.body+" mismatch", errors.Is(err, sursa.ErrIdempotencyMismatch), c.mismatch)
	}
}

func TestAnotherCallsErrorAsTheCauseLendsNoSentinel(t *testing.T) {
	client := stubClient(t, answering(404, `{"code":"card.archived"}`))
	_, sibling := client.Do(t.Context(), "GET", "/v1/cards?status=archived", nil, nil)
	expect.Equal(t, "code", asError(t, sibling).Code, "card.archived")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(sibling)
	err := client.Cards.Delete(ctx, "a")
	expect.Matches(t, err, context.Canceled)
	expect.Equal(t, "not found", errors.Is(err, sursa.ErrNotFound), false)
}

func FuzzErrorBody(f *testing.F) {
	f.Add(uint8(9), `{"error":{"code":"api.idempotency_mismatch","message":"\u001b[2J\n"}}`)
	f.Add(uint8(103), `{"error":null,"code":[],"detail":"`+strings.Repeat("é", 5000)+`"}`)
	f.Add(uint8(0), "{\"error\":\"\xff")
	f.Fuzz(func(t *testing.T, offset uint8, body string) {
		status := 400 + int(offset)%200
		_, err := stubClient(t, answering(status, body)).Cards.CreateText(t.Context(), refunds, oneAttempt)
		e := asError(t, err)
		expect.Equal(t, "status", e.StatusCode, status)
		expect.Equal(t, "body", string(e.Body), body)
		if text := err.Error(); len(text) > 4000 || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("unfit for a terminal: %q", text)
		}
	})
}

func wantHidden(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in %s", secret, text)
		}
	}
}

func printedEveryWay[T any](value T) string {
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		fmt.Fprintf(&out, verb, value)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
	return out.String()
}

func debugLogger(out *bytes.Buffer) sursa.Option {
	return sursa.WithLogger(slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func TestNoSecretShowsInErrorsOrLogs(t *testing.T) {
	for _, base := range []roundTripFunc{
		func(r *http.Request) (*http.Response, error) {
			return nil, &url.Error{Op: "Post", URL: r.URL.String(), Err: errBrokenUp}
		},
		func(r *http.Request) (*http.Response, error) { return nil, fmt.Errorf("proxying %s", r.URL) },
		func(r *http.Request) (*http.Response, error) {
			echo, _ := json.Marshal(map[string]string{"message": fmt.Sprint(r.URL, r.URL.Query(), r.Header)})
			return answering(401, string(echo))(r)
		},
		answering(200, `{"secret":"whsec_hidden"`),
	} {
		var log bytes.Buffer
		client := stubClient(t, base, debugLogger(&log))
		_, err := client.Do(t.Context(), "POST", "/v1/private-path?token=query%2Fsecret", refunds, &struct{}{}, oneAttempt)
		wantHidden(t, printedEveryWay(asError(t, err)), sursatest.APIKey, "query%2Fsecret", "query/secret", "whsec_hidden")
		wantHidden(t, log.String(), sursatest.APIKey, "secret", "private-path", refunds.Title)
	}
}

func TestNoSecretShowsInPrintedValues(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		hook, err := client.Webhooks.Create(t.Context(), hookParams)
		expect.NoError(t, err)
		printed := printedEveryWay(client) + printedEveryWay(*client) + printedEveryWay(client.Cards) +
			printedEveryWay(hook) + printedEveryWay(*hook) + printedEveryWay(client.NewTicket("k"))
		wantHidden(t, printed, sursatest.APIKey, hook.Secret)
		stored, err := json.Marshal(hook.Response)
		expect.NoError(t, err)
		wantHidden(t, string(stored), "Body", "Header")
	})
}

func TestObserverAndLog(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		var heard []string
		var log bytes.Buffer
		client := sim.Client(t, debugLogger(&log), sursa.WithObserver(sursa.Observer{
			OnAttempt: func(_ context.Context, a sursa.Attempt) {
				heard = append(heard, fmt.Sprintf("%s %d %d %s %v %d", a.Operation, a.Number, a.StatusCode, a.Reason, a.WillRetry, int(a.Wait.Seconds())))
			},
			OnOutcome: func(_ context.Context, o sursa.Outcome) {
				heard = append(heard, fmt.Sprintf("%s %s %d %v", o.Operation, o.Result(), o.Attempts, o.Replayed))
			},
		}))
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(429).WithRetryAfter("2"))
		_, err := client.Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		expect.Matches(t, client.Cards.Delete(t.Context(), "missing"), sursa.ErrNotFound)
		expect.Equal(t, "heard", strings.Join(heard, "\n"), strings.Join([]string{
			"cards.create_text 1 0 connection_lost true 0",
			"cards.create_text 2 429 rate_limited true 2",
			"cards.create_text 3 200 ok false 0",
			"cards.create_text done 3 true",
			"cards.delete 1 404 rejected false 0",
			"cards.delete not_done 1 false",
		}, "\n"))
		for level, lines := range map[string]int{"DEBUG": 3, "INFO": 2, "WARN": 1} {
			expect.Equal(t, level, strings.Count(log.String(), `"level":"`+level), lines)
		}
	})
}

func TestNothingIsLoggedWithoutALogger(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	_, err := stubClient(t, answering(500, ""), sursa.WithLogger(nil)).Cards.CreateText(t.Context(), refunds, oneAttempt)
	expect.Equal(t, "result", result(err), unknown)
	expect.Equal(t, "log", log.String(), "")
}
