package scenarios_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestASilentHTTP2ConnectionIsReplaced(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.GoSilent())
		start := time.Now()
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		between(t, "time", time.Since(start), time.Second, 15*time.Second)
		expect.Equal(t, "connections", sim.Stats().Connections, 2)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	}, sursatest.WithHTTP2())
}

// goAway plays an HTTP/2 server that reads a POST and then sends GOAWAY,
// admitting to streams up to lastStream. It returns the body that it read.
func goAway(conn net.Conn, lastStream byte) (body []byte, err error) {
	const prefaceBytes, dataFrame, settingsFrame, goAwayFrame, endStream = 24, 0, 4, 7, 1
	defer conn.Close()
	if _, err := io.CopyN(io.Discard, conn, prefaceBytes); err != nil {
		return nil, err
	}
	for ended := false; !ended; {
		var head [9]byte
		if _, err := io.ReadFull(conn, head[:]); err != nil {
			return nil, err
		}
		payload := make([]byte, int(head[1])<<8|int(head[2]))
		if _, err := io.ReadFull(conn, payload); err != nil {
			return nil, err
		}
		if head[3] == dataFrame {
			body, ended = append(body, payload...), head[4]&endStream != 0
		}
	}
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	_, err = conn.Write([]byte{0, 0, 0, settingsFrame, 0, 0, 0, 0, 0, 0, 0, 8, goAwayFrame, 0, 0, 0, 0, 0, 0, 0, 0, lastStream, 0, 0, 0, 0})
	return body, err
}

func TestGoAwayDuringAPost(t *testing.T) {
	for _, lastStream := range []byte{0, 1} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			var firstBody []byte
			leaving := &http.Transport{Protocols: new(http.Protocols)}
			leaving.Protocols.SetUnencryptedHTTP2(true)
			var dialed atomic.Bool
			leaving.DialContext = func(context.Context, string, string) (net.Conn, error) {
				if dialed.Swap(true) {
					return nil, net.ErrClosed
				}
				client, server := net.Pipe()
				go func() {
					var err error
					if firstBody, err = goAway(server, lastStream); err != nil {
						t.Error(err)
					}
				}()
				return client, nil
			}
			var firstKey string
			base := inTurn(func(r *http.Request) (*http.Response, error) {
				firstKey = r.Header.Get("Idempotency-Key")
				return leaving.RoundTrip(r)
			}, sim.Transport().RoundTrip)

			_, err := sim.Client(t, withBase(base)).Cards.CreateText(t.Context(), refunds)
			expect.NoError(t, err)
			synctest.Wait()
			expect.Equal(t, "key", sim.Requests()[0].IdempotencyKey, firstKey)
			expect.Equal(t, "body", string(sim.Requests()[0].Body), string(firstBody))
			expect.Equal(t, "cards", len(sim.Cards()), 1)
		})
	}
}

func TestAnswersBeforeTheBodyIsReadMixNoPayloads(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var seen, stored sync.Map
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			key := r.Header.Get("Idempotency-Key")
			if _, again := seen.LoadOrStore(key, true); !again {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			var params sursa.TextCardParams
			if json.NewDecoder(r.Body).Decode(&params) == nil {
				stored.Store(key, params.BodyMarkdown)
				fmt.Fprint(w, "{}")
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		client := newClient(t, server.URL, sursa.WithHTTPClient(server.Client()))
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				key := fmt.Sprintf("<%02d>", i)
				text := strings.Repeat(key, 80_000)
				_, err := client.Cards.CreateText(t.Context(), sursa.TextCardParams{BodyMarkdown: text}, sursa.WithIdempotencyKey(key))
				if got, _ := stored.Load(key); err != nil || got != text {
					t.Errorf("%s: another payload, or %v", key, err)
				}
			})
		}
		callers.Wait()
		server.Close()
	}
}

func TestRetriesReuseConnectionsAndLeaveNoGoroutine(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		createConcurrently(t, client, 1, 1)
		synctest.Wait()
		before := goroutinesInBubble()
		for range 500 {
			sim.Script(anyRequest, sursatest.Status(503))
			createConcurrently(t, client, 1, 1)
		}
		synctest.Wait()
		expect.Equal(t, "requests", sim.Stats().Requests, 1001)
		expect.Equal(t, "connections", sim.Stats().Connections, 1)
		expect.Equal(t, "goroutines", goroutinesInBubble(), before)
	})
}

func goroutinesInBubble() int {
	stacks := make([]byte, 1<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("synctest bubble"))
}

func TestThePoolKeepsAConnectionForEachCaller(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.SetLatency(time.Millisecond)
		createConcurrently(t, sim.Client(t), 64, 157)
		if stats := sim.Stats(); stats.Cards != 64*157 || stats.Connections > 80 {
			t.Errorf("got %+v", stats)
		}
	}, sursatest.WithoutRequestLog())
}

func TestTheAnswerLimitAppliesAfterDecompression(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = io.CopyN(zipped, endless{}, 33<<20)
		_ = zipped.Close()
	}))
	defer server.Close()
	_, err := newClient(t, server.URL).Cards.Get(t.Context(), "a")
	expect.Mentions(t, err, "32 MiB")
	expect.Equal(t, "attempts", asError(t, err).Attempts, 1)
}

func TestTheDefaultTransportOverLoopback(t *testing.T) {
	sim := sursatest.New(t, sursatest.OnLoopback())
	sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.CutBody(), sursatest.Status(503))
	card, err := newClient(t, sim.URL).Cards.CreateText(t.Context(), refunds)
	expect.NoError(t, err)
	expect.Equal(t, "replayed", card.Response.Replayed, true)
	expect.Equal(t, "cards", len(sim.Cards()), 1)

	_, err = newClient(t, strings.Replace(sim.URL, "http:", "https:", 1)).Cards.CreateText(t.Context(), refunds)
	expect.Equal(t, "https to a plain server", fmt.Sprint(result(err), " ", asError(t, err).Attempts), "not_done 1")
}
