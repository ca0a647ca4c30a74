package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

var question = map[string]any{"message": "How long do refunds take?"}

// collect returns the events' data with "|" between.
func collect(events iter.Seq2[sursa.ChatEvent, error]) (string, error) {
	var data []string
	for event, err := range events {
		if err != nil {
			return strings.Join(data, "|"), err
		}
		data = append(data, event.Data)
	}
	return strings.Join(data, "|"), nil
}

func eventStream(body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"text/event-stream; charset=utf-8"}}, Body: body}
}

// streaming answers with what write writes, and breaks the stream if it fails.
func streaming(write func(io.Writer) error) roundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		body, w := io.Pipe()
		context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
		go func() { w.CloseWithError(write(w)) }()
		return eventStream(body), nil
	}
}

func streamOf(text string, end error) roundTripFunc {
	return streaming(func(w io.Writer) error {
		_, _ = io.WriteString(w, text)
		return end
	})
}

func TestD16ABrokenChatResumesUnderOneRequestID(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.CutBody(), sursatest.Status(503), sursatest.DropAfterCommit(), sursatest.CutBody())
		got, err := collect(sim.Client(t).Chat.Stream(t.Context(), question))
		expect.NoError(t, err)
		expect.Equal(t, "events", got, "This |is |a |simulated |answer.")
		wantOneRequestRepeated(t, sim.Requests(), 5)
		expect.Equal(t, "chats", sim.Stats().Chats, 1)
		expect.Equal(t, "members of the caller's body", len(question), 1)
	})
}

func TestChatRequestID(t *testing.T) {
	key := sursa.WithIdempotencyKey("k")
	for _, c := range []struct {
		body   string
		option sursa.CallOption
		want   string
	}{
		{`{}`, key, `{"request_id":"k"}`},
		{`{"request_id":"k"}`, nil, `{"request_id":"k"}`},
		{`{"request_id":"k","a":1}`, key, `{"a":1,"request_id":"k"}`},
		{`{"a":1,"request_id":"","b":2}`, key, `{"a":1,"b":2,"request_id":"k"}`},
		{`{"a":1,"request_id":null}`, key, `{"a":1,"request_id":"k"}`},
		{`{"a":{"request_id":"inner"}}`, key, `{"a":{"request_id":"inner"},"request_id":"k"}`},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Script(anyRequest, sursatest.Status(403))
			body := json.RawMessage(c.body)
			_, err := collect(sim.Client(t).Chat.Stream(t.Context(), body, c.option))
			expect.Equal(t, "sent", string(sim.Requests()[0].Body), c.want)
			expect.Equal(t, "the error's key", asError(t, err).IdempotencyKey, "k")
			expect.Equal(t, "the caller's body", string(body), c.body)
		})
	}
}

func TestChatRefusesBadBodies(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, c := range []struct {
			body  any
			cause string
		}{
			{nil, "JSON object"}, {"text", "JSON object"}, {[]int{}, "JSON object"}, {map[string]any(nil), "JSON object"},
			{map[string]any{"request_id": "other"}, "two keys"},
			{map[string]any{"request_id": 7}, "must be a string"},
			{json.RawMessage(`{"request_id":"k","request_id":"k"}`), "twice"},
		} {
			_, err := collect(sim.Client(t).Chat.Stream(t.Context(), c.body, sursa.WithIdempotencyKey("k")))
			expect.Mentions(t, err, c.cause)
		}
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}

func TestChatEndings(t *testing.T) {
	const ab, abc = "data: a\n\ndata: b\n\n", "data: a\n\ndata: b\n\ndata: c\n\n"
	broken := streamOf(ab+"data: c", errBrokenUp)
	for name, c := range map[string]struct {
		base          roundTripFunc
		events, cause string
		attempts      int
	}{
		"resumed":                  {inTurn(broken, streamOf("data: a\n\n", errBrokenUp), streamOf(abc, nil)), "a|b|c", "", 0},
		"ends inside an event":     {inTurn(streamOf(ab+"data: c\n", nil), streamOf(abc, nil)), "a|b|c", "", 0},
		"a break that wraps EOF":   {inTurn(streamOf(ab, fmt.Errorf("tunnel: %w", io.EOF)), streamOf(abc, nil)), "a|b|c", "", 0},
		"an id alone is no event":  {inTurn(streamOf("id: 1\n\n"+ab, errBrokenUp), streamOf(ab+"data:\n\n", nil)), "a|b|", "", 0},
		"an id with empty data":    {streamOf("id: 2\ndata:\n\ndata\n\n"+ab, nil), "||a|b", "", 0},
		"a name alone is no event": {inTurn(streamOf("event: ping\n\n"+ab, errBrokenUp), streamOf(abc, nil)), "a|b|c", "", 0},
		"one space is dropped":     {streamOf("data:  a\n\ndata:b\nretry: 1\nother: x\n\n", nil), " a|b", "", 0},
		"bad UTF-8 is replaced":    {streamOf("data: a\xff\n\n", nil), "a\uFFFD", "", 0},
		"no event":                 {streamOf(": hello\n\n", nil), "", "no event", 1},
		"many lines are too large": {streamOf(ab+strings.Repeat("data: xxxxxxx\n", 1<<20), nil), "a|b", "4 MiB", 1},
		"ends with a comment":      {streamOf(ab+": bye", nil), "a|b", "", 0},
		"always breaks":            {broken, "a|b", errBrokenUp.Error(), 12},
		"comes back different":     {inTurn(broken, streamOf("data: x\n\ndata: b\n\ndata: c\n\n", nil)), "a|b", "differs", 2},
		"comes back reordered":     {inTurn(broken, streamOf("data: b\n\ndata: a\n\ndata: c\n\n", nil)), "a|b", "differs", 2},
		"comes back retyped":       {inTurn(broken, streamOf("event: e\n"+abc, nil)), "a|b", "differs", 2},
		"comes back short":         {inTurn(broken, streamOf("data: a\n\n", nil)), "a|b", "ended after 1 of the 2", 2},
		"the resume is rejected":   {inTurn(broken, answering(400, "")), "a|b", "400", 2},
		"an event is too large":    {streamOf(ab+"data: "+strings.Repeat("x", 4<<20), nil), "a|b", "4 MiB", 1},
		"another content type":     {answering(200, "{}", "Content-Type", "application/json"), "", "application/json", 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := collect(stubClient(t, c.base).Chat.Stream(t.Context(), question))
				expect.Equal(t, "events", got, c.events)
				if c.cause == "" {
					expect.NoError(t, err)
					return
				}
				expect.Mentions(t, err, c.cause)
				e := asError(t, err)
				expect.Equal(t, "attempts", e.Attempts, c.attempts)
				expect.Equal(t, "result", result(err), unknown)
				expect.Equal(t, "has the request_id", e.IdempotencyKey != "", true)
				if c.cause == "application/json" {
					expect.Equal(t, "body", string(e.Body), "{}")
				}
			})
		})
	}
}

func TestACutLastEventShowsAtAnyLength(t *testing.T) {
	for length := 4080; length < 4110; length++ { // around the parser's first buffer
		client := stubClient(t, answering(200, "data: "+strings.Repeat("x", length), "Content-Type", "text/event-stream"))
		_, err := collect(client.Chat.Stream(t.Context(), question, oneAttempt))
		expect.Mentions(t, err, "in the middle of an event")
	}
}

func TestChatResumesAfterMinutesOfComments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thinking := streaming(func(w io.Writer) error {
			for range 20 {
				time.Sleep(30 * time.Second)
				fmt.Fprint(w, ": ping\n\n")
			}
			return errBrokenUp
		})
		got, err := collect(stubClient(t, inTurn(thinking, streamOf("data: a\n\n", nil))).Chat.Stream(t.Context(), question))
		expect.NoError(t, err)
		expect.Equal(t, "events", got, "a")
	})
}

func TestChatDeliversEventsWhole(t *testing.T) {
	large := strings.Repeat("é", 1<<19)
	for _, newline := range []string{"\n", "\r", "\r\n"} {
		text := strings.ReplaceAll("\uFEFF: hello\n\nevent: delta\ndata: a\n: between\ndata: b\n\n\ndata: "+large+"\n\n", "\n", newline)
		// A byte at a time, this would take hours if the time grew with the square of an event.
		client := stubClient(t, func(*http.Request) (*http.Response, error) {
			return eventStream(io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))), nil
		})
		var got []sursa.ChatEvent
		for event, err := range client.Chat.Stream(t.Context(), question) {
			expect.NoError(t, err)
			got = append(got, event)
		}
		expect.Equal(t, fmt.Sprintf("whole with %q", newline), slices.Equal(got, []sursa.ChatEvent{{Type: "delta", Data: "a\nb"}, {Data: large}}), true)
	}
}

func TestChatTimeoutCoversOnlySilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events = 20
		slowThenSilent := streaming(func(w io.Writer) error {
			for i := range events {
				time.Sleep(50 * time.Second)
				fmt.Fprintf(w, "data: %d\r\n\r\n", i)
			}
			time.Sleep(time.Hour)
			return nil
		})
		whole := streaming(func(w io.Writer) error {
			for i := range events + 1 {
				fmt.Fprintf(w, "data: %d\n\n", i)
			}
			return nil
		})
		var arrivals []time.Duration
		start := time.Now()
		for _, err := range stubClient(t, inTurn(slowThenSilent, whole)).Chat.Stream(t.Context(), question) {
			expect.NoError(t, err)
			arrivals = append(arrivals, time.Since(start))
		}
		expect.Equal(t, "events", len(arrivals), events+1)
		expect.Equal(t, "the first arrives as it is sent", arrivals[0], 50*time.Second)
		expect.Equal(t, "the last comes a timeout after the silence began", arrivals[events], events*50*time.Second+time.Minute)
		time.Sleep(time.Hour) // lets the first stream's writer end
	})
}

func TestChatAllowsASlowConsumer(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, err := range sim.Client(t).Chat.Stream(t.Context(), question) {
			expect.NoError(t, err)
			time.Sleep(10 * time.Minute)
		}
		expect.Equal(t, "requests", len(sim.Requests()), 1)
	}, sursatest.WithChat(func([]byte) []sursatest.ChatEvent {
		return slices.Repeat([]sursatest.ChatEvent{{Data: strings.Repeat("x", 50_000)}}, 5)
	}))
}

func TestLeavingAChatFreesTheConnection(t *testing.T) {
	freed := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: a\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		freed <- struct{}{}
	}))
	defer server.Close()
	client := newClient(t, server.URL)
	for event, err := range client.Chat.Stream(t.Context(), question) {
		expect.NoError(t, err)
		expect.Equal(t, "event", event.Data, "a")
		break
	}
	<-freed

	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	var last error
	for _, last = range client.Chat.Stream(ctx, question) {
		cancel(io.EOF) // which must not pass for the end of the stream
	}
	expect.Matches(t, last, context.Canceled)
	<-freed
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestChatMemoryDoesNotGrowWithTheStream(t *testing.T) {
	const blocks, perBlock = 100, 1000
	block := []byte(strings.Repeat("data: "+strings.Repeat("x", 100)+"\n\n", perBlock))
	client := stubClient(t, streaming(func(w io.Writer) error {
		for range blocks {
			_, _ = w.Write(block)
		}
		return nil
	}))
	var events int
	var early, late int64
	for _, err := range client.Chat.Stream(t.Context(), question) {
		expect.NoError(t, err)
		switch events++; events {
		case perBlock:
			early = liveHeap()
		case blocks * perBlock:
			late = liveHeap()
		}
	}
	if late == 0 || late-early > 1<<19 {
		t.Errorf("the heap went from %d to %d bytes over %d events", early, late, events)
	}
}
