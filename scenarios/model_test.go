package scenarios_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
)

// A model is Sursa behind a gateway, with one card to change. It shares no code
// with the simulator, and starts no goroutine: work that is due later is carried
// out when the next request comes.
type model struct {
	mu      sync.Mutex
	script  []modelFault
	used    int
	cancel  context.CancelFunc
	later   []dueWork
	deleted bool // so the id names no card, even if an upsert makes another
	dueAt   time.Time
	keys    map[string]*modelKeyEntry
	written []string // the body of the write under test, each time that it took effect
	card    string   // the body that was written last
}

type (
	modelRequest struct {
		method, key, body string
		ofEarlierRun      bool // it stands for the request under test, whatever its body
	}
	modelKeyEntry struct {
		request modelRequest
		expires time.Time
		answer  *modelAnswer // nil while it runs
	}
	modelAnswer struct {
		status  int
		body    string
		headers []string
	}
	dueWork struct {
		at time.Time
		do func()
	}
	modelFault struct {
		name   string
		strike func(*model, modelRequest) (*modelAnswer, error) // neither is silence
	}
)

const newerWrite = `{"title":"newer","body_markdown":""}`

var errNoRoute = errors.New("no route to host")

func newModel() *model { return &model{keys: map[string]*modelKeyEntry{}, card: "first"} }

func page(status int) *modelAnswer {
	return &modelAnswer{status, signInPage, []string{"X-Request-Id", "g"}}
}

func ending(status int) func(modelRequest) *modelAnswer {
	return func(modelRequest) *modelAnswer { return own(status, `"no"`) }
}

func own(status int, code string) *modelAnswer {
	return &modelAnswer{status, `{"id":"c","external_id":"a","error":` + code + `}`, []string{"X-Request-Id", "r"}}
}

func (m *model) operate(r modelRequest) *modelAnswer {
	if (r.method == "DELETE" || r.method == "GET") && m.deleted {
		return own(404, `"gone"`)
	}
	if r.method == "GET" {
		return own(200, "null")
	}
	m.card, m.deleted = r.body, m.deleted || r.method == "DELETE"
	if r.body != newerWrite {
		m.written = append(m.written, r.body)
	}
	return own(200, "null")
}

// serve is Sursa's key store in front of run, which takes d.
func (m *model) serve(r modelRequest, d time.Duration, run func(modelRequest) *modelAnswer) (answer *modelAnswer) {
	keyed := r.method == "POST" || r.method == "PATCH"
	switch stored := m.keys[r.key]; {
	case !keyed, stored == nil, !m.now().Before(stored.expires):
	case stored.request.body != r.body && !stored.request.ofEarlierRun && !r.ofEarlierRun:
		return own(409, `"api.idempotency_mismatch"`)
	case stored.answer == nil:
		return own(409, `"api.idempotency_in_progress"`)
	default:
		return &modelAnswer{stored.answer.status, stored.answer.body, []string{"X-Request-Id", "r", "Idempotency-Replayed", "true"}}
	}
	entry := &modelKeyEntry{request: r, expires: m.now().Add(24 * time.Hour)}
	m.keys[r.key] = entry
	m.after(d, func() {
		answer = run(r)
		entry.answer = answer
		if answer.status >= 500 {
			delete(m.keys, r.key)
		}
	})
	return answer
}

// now is the time of the work that is being caught up on, if any.
func (m *model) now() time.Time { return cmp.Or(m.dueAt, time.Now()) }

func (m *model) after(d time.Duration, do func()) {
	m.later = append(m.later, dueWork{m.now().Add(d), do})
	m.catchUp()
}

func (m *model) catchUp() {
	slices.SortStableFunc(m.later, func(a, b dueWork) int { return a.at.Compare(b.at) })
	for len(m.later) > 0 && !m.later[0].at.After(time.Now()) {
		work := m.later[0]
		m.later = m.later[1:]
		m.dueAt = work.at
		work.do()
		m.dueAt = time.Time{}
	}
}

func (m *model) RoundTrip(req *http.Request) (*http.Response, error) {
	r := modelRequest{method: req.Method, key: req.Header.Get("Idempotency-Key")}
	if req.Body != nil {
		body, _ := io.ReadAll(req.Body)
		r.body = string(body)
	}
	m.mu.Lock()
	m.catchUp()
	fault := modelFault{strike: func(m *model, r modelRequest) (*modelAnswer, error) { return m.serve(r, 0, m.operate), nil }}
	if m.used++; m.used <= len(m.script) {
		fault = m.script[m.used-1]
	}
	answer, err := fault.strike(m, r)
	m.mu.Unlock()
	switch {
	case errors.Is(err, errNoRoute):
		httptrace.ContextClientTrace(req.Context()).GetConn("")
		return nil, err
	case err != nil:
		return nil, err
	case answer == nil:
		<-req.Context().Done()
		return nil, req.Context().Err()
	case answer.status == 200 && req.URL.Path == "/v1/chat" && answer.body != signInPage:
		return eventStream(io.NopCloser(strings.NewReader("data: a\n\n"))), nil
	}
	return answering(answer.status, answer.body, answer.headers...)(req)
}

var modelFaults = func() []modelFault {
	type step func(*model, modelRequest)
	nothing := func(*model, modelRequest) {}
	runs := func(m *model, r modelRequest) { m.serve(r, 0, m.operate) }
	arrivesIn := func(d time.Duration) step {
		return func(m *model, r modelRequest) { m.after(d, func() { runs(m, r) }) }
	}
	fault := func(name string, inSursa step, answer *modelAnswer, err error) modelFault {
		return modelFault{name, func(m *model, r modelRequest) (*modelAnswer, error) { inSursa(m, r); return answer, err }}
	}
	return []modelFault{
		fault("no connection", nothing, nil, errNoRoute),
		fault("runs, answer lost", runs, nil, errBrokenUp),
		fault("runs, no answer", runs, nil, nil),
		fault("lost, arrives late", arrivesIn(4*time.Second), nil, errBrokenUp),
		fault("504, arrives late", arrivesIn(50*time.Second), page(504), nil),
		fault("504, runs slowly", func(m *model, r modelRequest) { m.serve(r, time.Second, m.operate) }, page(504), nil),
		fault("rejected, answer lost", func(m *model, r modelRequest) { m.serve(r, 0, ending(422)) }, nil, errBrokenUp),
		fault("canceled, arrives late", func(m *model, r modelRequest) { m.cancel(); arrivesIn(time.Second)(m, r) }, nil, nil),
		fault("429", nothing, own(429, `"slow_down"`), nil),
		fault("401", nothing, own(401, `"who"`), nil),
		fault("a gateway's 404 with an id", nothing, page(404), nil),
		fault("a gateway's 404 with a code", nothing, &modelAnswer{404, `{"code":"no_route"}`, nil}, nil),
		fault("a gateway's 413 with an id and JSON", nothing, &modelAnswer{413, `{"message":"too large"}`, []string{"X-Request-Id", "g"}}, nil),
		fault("a sign-in page", nothing, page(200), nil),
		{"rejected", func(m *model, r modelRequest) (*modelAnswer, error) { return m.serve(r, 0, ending(422)), nil }},
		{"500", func(m *model, r modelRequest) (*modelAnswer, error) { return m.serve(r, 0, ending(500)), nil }},
	}
}()

type modelCall struct {
	name, method string
	write        write
}

var modelCalls = []modelCall{
	{"CreateText", "POST", func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Cards.CreateText(ctx, refunds, opts...)
		return err
	}},
	{"Do", "POST", func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := c.Do(ctx, "POST", "/things", refunds, nil, opts...)
		return err
	}},
	{"Chat", "POST", func(ctx context.Context, c *sursa.Client, opts ...sursa.CallOption) error {
		_, err := collect(c.Chat.Stream(ctx, question, opts...))
		return err
	}},
	{"Update", "PATCH", updating("c", "older")},
	{"Upsert", "PUT", upserting("a", "older")},
	{"Delete", "DELETE", deleting("c")},
}

// A modelKey is a kind of key, and when the request of an earlier run under it arrives.
type modelKey struct {
	name    string
	option  sursa.CallOption
	earlier time.Duration // -1 for never
}

// Every sequence of up to four faults, for each kind of call and key.
func TestEveryOutcomeAgreesWithAModel(t *testing.T) {
	depth := 4
	if testing.Short() || raceDetector {
		depth = 2
	}
	bare, ticket := sursa.WithIdempotencyKey("k"), sursa.WithTicket(sursa.Ticket{Key: "k", FirstAttemptAt: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)})
	for _, call := range modelCalls {
		keys := []modelKey{{"no key", nil, -1}, {"a ticket that ran", ticket, 0}}
		if call.method == "POST" || call.method == "PATCH" {
			keys = append(keys, modelKey{"a key that ran", bare, 0}, modelKey{"a key on its way", bare, time.Second}, modelKey{"a ticket on its way", ticket, time.Second})
		}
		for _, key := range keys {
			t.Run(call.name+" with "+key.name, func(t *testing.T) {
				t.Parallel()
				results := map[string]int{}
				var walk func(script []modelFault)
				walk = func(script []modelFault) {
					var outcome string
					var wantedMore bool
					synctest.Test(t, func(t *testing.T) { outcome, wantedMore = playModel(t, call, key, script) })
					results[outcome]++
					if wantedMore && len(script) < depth {
						for _, fault := range modelFaults {
							walk(append(script[:len(script):len(script)], fault))
						}
					}
				}
				walk(nil)
				if t.Log(results); results[done] == 0 || results[unknown] == 0 {
					t.Error("too little was tried")
				}
			})
		}
	}
}

func playModel(t *testing.T, call modelCall, key modelKey, script []modelFault) (outcome string, wantedMore bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m := newModel()
	m.script, m.cancel = script, cancel
	if key.earlier >= 0 {
		earlier := modelRequest{method: call.method, key: "k", body: "earlier", ofEarlierRun: true}
		if call.method == "DELETE" {
			earlier.body = ""
		}
		m.after(key.earlier, func() { m.serve(earlier, 0, m.operate) })
	}
	client := stubClient(t, m.RoundTrip)
	err := call.write(ctx, client, key.option)
	outcome, wantedMore = result(err), m.used > len(script)
	m.script = nil
	check := func(holds bool, what string) {
		if !holds {
			var names []string
			for _, fault := range script {
				names = append(names, fault.name)
			}
			t.Fatalf("%s after %q: %s", what, names, fmt.Sprint(err))
		}
	}
	check(outcome != done || len(m.written) > 0, `a false "done"`)

	final := outcome
	if call.method == "POST" && outcome == unknown {
		final = result(call.write(t.Context(), client, sursa.WithTicket(asError(t, err).Ticket())))
		check(final != unknown || call.name == "Chat", "a ticket that settles nothing")
	}
	// No client can order its writes behind those of another run.
	ordered := call.method != "POST" && key.earlier <= 0
	if ordered {
		check(upserting("a", "newer")(t.Context(), client) == nil, "a newer write that failed")
	}
	time.Sleep(time.Hour)
	m.catchUp()
	check(len(m.written) <= 1 || call.method == "PUT" || call.method == "DELETE", "a duplicate")
	check(final != done || len(m.written) > 0, `a false "done"`)
	check(final != notDone || len(m.written) == 0, `a false "not done"`)
	check(!ordered || m.card == newerWrite, "an older write on top of a newer one")
	return outcome, wantedMore
}
