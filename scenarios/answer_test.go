package scenarios_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const signInPage = "<!DOCTYPE html><html><body>Sign in</body></html>"

func TestWhichSuccessesCanBeUsed(t *testing.T) {
	const id, html = "X-Request-Id", "text/html"
	for _, c := range []struct {
		base                       roundTripFunc
		create, change, do, cardID string
	}{
		{answering(201, `{"id":"a","id":"b"}`), done, done, done, "b"},
		{answering(200, `{"id":123456789012345678901234567890,"title":{"en":"t"},"events":[{}]}`), done, done, done, "123456789012345678901234567890"},
		{answering(200, "{\"id\":null,\"title\":\"\xff\",\"events\":7}"), done, done, done, ""},
		{answering(200, `{"id":"a","error":null,"code":"ok"}`, "Content-Type", html), done, done, done, "a"},
		{answering(200, `{"data":{"id":"a"},"meta":{"n":1},"errors":[ ],"code":"ok"}`), done, done, done, "a"},
		{answering(200, `{"id":"top","data":{"id":"a"}}`), done, done, done, "top"},
		{answering(200, `{"card":{"id":"a"},"author":{"id":"b"}}`), done, done, done, ""},
		{answering(200, `{"error":{"id":"e","code":"a.b"}}`, id, "r"), unknown, unknown, done, ""},
		{answering(200, `{"errors":[{"message":"m"}]}`), unknown, unknown, done, ""},
		{answering(200, `{"code":"a.b","message":"m"}`), unknown, unknown, done, ""},
		{answering(200, ""), unknown, unknown, done, ""},
		{answering(200, "\n", id, "r"), unknown, done, done, ""},
		{answering(204, ""), unknown, done, done, ""},
		{answering(200, "OK"), unknown, unknown, done, ""},
		{answering(200, signInPage, id, "r"), unknown, unknown, unknown, ""},
		{answering(200, "Sign in", "Content-Type", html+"; charset=utf-8"), unknown, unknown, unknown, ""},
	} {
		client, ctx := stubClient(t, c.base), t.Context()
		card, createErr := client.Cards.CreateText(ctx, refunds)
		_, hookErr := client.Webhooks.Create(ctx, hookParams)
		_, upsertErr := client.Cards.Upsert(ctx, "a", refunds)
		_, doErr := client.Do(ctx, "POST", "/x", nil, nil)
		deleteErr := client.Cards.Delete(ctx, "b")
		expect.Equal(t, fmt.Sprint("results, after ", createErr), [5]string{result(createErr), result(hookErr), result(upsertErr), result(deleteErr), result(doErr)},
			[5]string{c.create, c.create, c.change, c.change, c.do})
		if expect.Equal(t, "retryable", sursa.Retryable(createErr), false); createErr == nil {
			expect.Equal(t, "id", card.ID, c.cardID)
		}
	}
}

func TestWhoIsSpeaking(t *testing.T) {
	const id = "X-Request-Id"
	for name, c := range map[string]struct {
		base  roundTripFunc
		sursa bool
	}{
		"Sursa":                  {answering(404, `{"error":{"code":"a.b"}}`, id, "r"), true},
		"a page":                 {answering(404, "<html>"), false},
		"a page with an id":      {answering(404, "<html>", id, "r"), false},
		"a code with no id":      {answering(404, `{"code":"a.b"}`), false},
		"JSON with no code":      {answering(404, `{"error":"Not Found","message":"no route"}`, id, "r"), false},
		"a code that is no text": {answering(404, `{"code":404}`, id, "r"), false},
	} {
		want := either(c.sursa, notDone, unknown)
		_, err := stubClient(t, c.base).Cards.CreateText(t.Context(), refunds, sursa.WithDerivedKey("k"))
		expect.Equal(t, name, fmt.Sprint(result(err), asError(t, err).Attempts), want+"1")
		expect.Equal(t, name+": not found", errors.Is(err, sursa.ErrNotFound), c.sursa)

		err = stubClient(t, inTurn(answering(500, "", "Retry-After", "0.001"), c.base), quickBackoff).Cards.Delete(t.Context(), "a")
		expect.Equal(t, name+": a delete", result(err), either(c.sursa, done, unknown))
	}
}

var quickBackoff = sursa.WithRetryPolicy(sursa.RetryPolicy{InitialBackoff: 1})

func TestARejectedPutIsUnknownOnlyIfItMayHaveRun(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		_, err := client.Cards.Upsert(t.Context(), "a", sursa.TextCardParams{}, sursa.WithIdempotencyKey("k"))
		expect.Equal(t, "with a key", result(err), notDone)
		_, err = client.Cards.Upsert(t.Context(), "a", sursa.TextCardParams{}, sursa.WithTicket(client.NewTicket("")))
		expect.Equal(t, "with a ticket", result(err), unknown)
		expect.Equal(t, "requests", len(sim.Requests()), 2)
	})
}

func TestARedirectThatTheBaseFollowsIsAnError(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.HandleReadOnly("GET /moved", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":"a"}`) }))
		sim.Script(anyRequest, sursatest.Status(302), sursatest.Fault{}, sursatest.Status(302))
		client := sim.Client(t, withBase(roundTripFunc((&http.Client{Transport: sim.Transport()}).Do)))
		_, err := client.Cards.CreateText(t.Context(), refunds)
		expect.Mentions(t, err, "redirect")
		expect.Equal(t, "result", result(err), unknown)
		expect.Equal(t, "cards", len(sim.Cards()), 0)
		_, err = client.Cards.Get(t.Context(), "a")
		expect.NoError(t, err)
	})
}

// rawServer writes each answer in turn, and the last one from then on, and closes the connection.
func rawServer(t *testing.T, answers ...func(io.Writer)) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			answers[min(int(requests.Add(1)), len(answers))-1](conn)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func writing(text string) func(io.Writer) { return func(w io.Writer) { fmt.Fprint(w, text) } }

func TestAnAnswerEndedByClosingIsRetriedIfItsJSONIsCut(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n"
	url, requests := rawServer(t, writing(head+`{"id":"ca`), writing(head), writing(head+`{"id":"card"}`))
	resp, err := newClient(t, url, quickBackoff, noProbes).Do(t.Context(), "POST", "/x", refunds, nil)
	expect.NoError(t, err)
	expect.Equal(t, "body", string(resp.Body), `{"id":"card"}`)
	expect.Equal(t, "requests", requests.Load(), 3)
}

func TestEndlessHeadersAreRefusedOnce(t *testing.T) {
	url, requests := rawServer(t, func(w io.Writer) {
		_, err := io.WriteString(w, "HTTP/1.1 200 OK\r\n")
		for i := 0; err == nil && i < 1<<10; i++ {
			_, err = io.WriteString(w, "X: "+strings.Repeat("x", 1<<10)+"\r\n")
		}
	})
	_, err := newClient(t, url, noProbes).Cards.CreateText(t.Context(), refunds)
	expect.Mentions(t, err, "256 KiB")
	expect.Equal(t, "result", result(err), unknown)
	expect.Equal(t, "requests", requests.Load(), 1)
}

func TestDoDecodesAsEncodingJSONWould(t *testing.T) {
	type report struct {
		Total  json.Number
		Bytes  []byte
		Raw    json.RawMessage
		Wait   time.Duration
		Quoted int `json:"q,string"`
		Rest   map[string]any
	}
	const body = `{"total":12345678901234567890.5,"BYTES":"aGk=","raw":{ "a" : 1 },"wait":5,"q":"7","rest":{"n":1},"other":2}`
	var got, want report
	expect.NoError(t, json.Unmarshal([]byte(body), &want))
	_, err := stubClient(t, answering(200, body)).Do(t.Context(), "get", "/v1/report", nil, &got)
	expect.NoError(t, err)
	expect.Equal(t, "decoded", fmt.Sprint(got), fmt.Sprint(want))
}
