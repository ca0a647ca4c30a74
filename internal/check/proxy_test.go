package check

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const (
	keyHeader    = "Idempotency-Key"
	replayHeader = "Idempotency-Replayed"
	webhookURL   = "https://hooks.example/private-path?token=private-token"
)

// A message is a request or a reply, held whole so that a proxy can change it.
type message struct {
	method, path string // path is escaped
	status       int
	header       http.Header
	body         string
}

func (m message) is(method, pathPrefix string) bool {
	return m.method == method && strings.HasPrefix(m.path, pathPrefix)
}

func (m message) key() string    { return m.header.Get(keyHeader) }
func (m message) replayed() bool { return m.header.Get(replayHeader) != "" }

func (m message) with(name, value string) message {
	m.header = m.header.Clone()
	m.header.Set(name, value)
	return m
}

func (m message) without(name string) message {
	m.header = m.header.Clone()
	m.header.Del(name)
	return m
}

func (m message) withNewKey() message { return m.with(keyHeader, rand.Text()) }

func (m message) replacing(old, replacement string) message {
	m.body = strings.ReplaceAll(m.body, old, replacement)
	return m
}

func (m message) field(name string) string {
	var object map[string]any
	_ = json.Unmarshal([]byte(m.body), &object)
	text, _ := object[name].(string)
	return text
}

func reply(status int, body string) message {
	return message{status: status, header: http.Header{"X-Request-Id": {rand.Text()}}, body: body}
}

func errorReply(status int) message { return reply(status, `{"error":{"code":"proxy.refused"}}`) }

// lostReply makes the proxy break the connection.
var lostReply = message{}

// A proxy stands before the simulator, which next calls.
type proxy func(r message, next func(message) message) message

// changingReplies changes those replies that have this status.
func changingReplies(status int, change func(message) message) proxy {
	return func(r message, next func(message) message) message {
		a := next(r)
		if a.status == status {
			return change(a)
		}
		return a
	}
}

// changingRequests changes those requests that have this method and path.
func changingRequests(method, pathPrefix string, change func(message) message) proxy {
	return func(r message, next func(message) message) message {
		if r.is(method, pathPrefix) {
			r = change(r)
		}
		return next(r)
	}
}

// answering keeps the requests that have this method and path from the simulator.
func answering(method, pathPrefix string, a message) proxy {
	return func(r message, next func(message) message) message {
		if r.is(method, pathPrefix) {
			return a
		}
		return next(r)
	}
}

// A memory keeps the first message that a proxy has given it under each name.
type memory struct{ messages sync.Map }

func (m *memory) first(name string, candidate message) message {
	stored, _ := m.messages.LoadOrStore(name, candidate)
	return stored.(message)
}

type proxyTransport struct {
	proxy proxy
	base  http.RoundTripper
}

func (p proxyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	r := message{method: req.Method, path: req.URL.EscapedPath(), header: req.Header, body: string(body)}
	a := p.proxy(r, func(r message) message { return p.forward(req.URL, r) })
	if a.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: a.status, Header: a.header, ContentLength: int64(len(a.body)), Body: io.NopCloser(strings.NewReader(a.body))}, nil
}

// forward has a context of its own, as a real proxy's request would.
func (p proxyTransport) forward(to *url.URL, r message) message {
	req, err := http.NewRequestWithContext(context.Background(), r.method, "http://"+to.Host+r.path, strings.NewReader(r.body))
	if err != nil {
		return lostReply
	}
	req.Header = r.header
	resp, err := p.base.RoundTrip(req)
	if err != nil {
		return lostReply
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return message{status: resp.StatusCode, header: resp.Header, body: string(body)}
}

// inMemory runs test with a simulator that is slow enough for copies to meet.
func inMemory(t *testing.T, test func(*testing.T, *sursatest.Server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sim := sursatest.New(t)
		sim.SetLatency(50 * time.Millisecond)
		test(t, sim)
	})
}

func clientThrough(t *testing.T, sim *sursatest.Server, p proxy) *sursa.Client {
	return sim.Client(t, sursa.WithHTTPClient(&http.Client{Transport: proxyTransport{p, sim.Transport()}}))
}

// mustRun tries webhooks too.
func mustRun(t *testing.T, client *sursa.Client) Report {
	t.Helper()
	report, err := Run(t.Context(), client, Options{WebhookURL: webhookURL})
	expect.NoError(t, err)
	return report
}

func rowOf(report Report, id string) Row {
	return report.Rows[slices.IndexFunc(report.Rows, func(row Row) bool { return row.ID == id })]
}

func wantResult(t *testing.T, report Report, result Result, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if row := rowOf(report, id); row.Result != result {
			t.Errorf("%s: got %q (%s), want %q", id, row.Result, row.Saw, result)
		}
	}
}

// wantDifferences fails unless just these rows differ.
func wantDifferences(t *testing.T, report Report, ids ...string) {
	t.Helper()
	wantResult(t, report, Differs, ids...)
	for _, row := range report.Rows {
		if row.Result == Differs && !slices.Contains(ids, row.ID) {
			t.Errorf("%s differs too: %s", row.ID, row.Saw)
		}
		if row.Saw == "" || (row.RestsOnIt != "") != (row.Result == Differs) {
			t.Errorf("a row is not filled as its result needs: %+v", row)
		}
	}
}

func wantEmpty(t *testing.T, sim *sursatest.Server) {
	t.Helper()
	if len(sim.Cards())+len(sim.Webhooks()) > 0 {
		t.Errorf("the simulator still holds %v and %v", sim.Cards(), sim.Webhooks())
	}
}

func wantNothingLeft(t *testing.T, sim *sursatest.Server, report Report) {
	t.Helper()
	wantEmpty(t, sim)
	if len(report.Left) > 0 {
		t.Errorf("listed as left: %v", report.Left)
	}
}

// wantAllListed fails if the simulator holds something that the report does not name.
func wantAllListed(t *testing.T, sim *sursatest.Server, report Report) {
	t.Helper()
	for _, card := range sim.Cards() {
		names := func(l Leftover) bool {
			return l.ID == card.ID || (l.ID == "" && strings.HasPrefix(card.Title, l.Title))
		}
		if !slices.ContainsFunc(report.Left, names) {
			t.Errorf("%v is left, and not in %v", card, report.Left)
		}
	}
	for _, hook := range sim.Webhooks() {
		names := func(l Leftover) bool { return l.Kind == "webhook" && (l.ID == hook.ID || l.ID == "") }
		if !slices.ContainsFunc(report.Left, names) {
			t.Errorf("%s is left, and not in %v", hook.ID, report.Left)
		}
	}
}
