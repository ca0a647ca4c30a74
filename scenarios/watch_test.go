package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestNetHTTPDoesNotResendUnderAnExpiredKey(t *testing.T) {
	for _, body := range []any{refunds, nil} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Handle("POST /things", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			client := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{AttemptTimeout: 48 * time.Hour, MaxElapsed: 48 * time.Hour}))
			createConcurrently(t, client, 1, 1) // leaves a connection to reuse
			sim.SetLatency(25 * time.Hour)      // as if this machine slept
			sim.Script(anyRequest, sursatest.DropAfterCommit())
			_, err := client.Do(t.Context(), "POST", "/things", body, nil)
			expect.Matches(t, err, sursa.ErrKeyExpired, sursa.ErrOutcomeUnknown)
			synctest.Wait()
			expect.Equal(t, "requests", len(sim.Requests()), 2)
		})
	}
}

// signing sends each request under the next API key, and the last one from then on.
func signing(base http.RoundTripper, apiKeys ...string) roundTripFunc {
	var steps []roundTripFunc
	for _, apiKey := range apiKeys {
		steps = append(steps, func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+apiKey)
			return base.RoundTrip(r)
		})
	}
	return inTurn(steps...)
}

func TestABaseThatSwapsTheAPIKey(t *testing.T) {
	for name, c := range map[string]struct {
		fault sursatest.Fault
		first string
		want  string
	}{
		"after a lost answer":    {sursatest.CutBody(), sursatest.APIKey, unknown},
		"for a probe":            {sursatest.NeverAnswer(), sursatest.APIKey, unknown},
		"when nothing has run":   {sursatest.Status(429), sursatest.APIKey, done},
		"for all attempts alike": {sursatest.CutBody(), "rotated", done},
	} {
		for _, protocol := range []sursatest.Option{sursatest.WithHTTP2(), sursatest.WithAPIKeys()} {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Script(anyRequest, c.fault)
				client := sim.Client(t, withBase(signing(sim.Transport(), c.first, "rotated")))
				_, err := client.Cards.CreateText(t.Context(), refunds)
				if expect.Equal(t, name, result(err), c.want); err != nil {
					_, again := client.Cards.CreateText(t.Context(), refunds, sursa.WithTicket(asError(t, err).Ticket()))
					expect.Matches(t, err, sursa.ErrCredentialChanged)
					expect.Matches(t, again, sursa.ErrCredentialChanged)
				}
				synctest.Wait()
				expect.Equal(t, name+": cards", len(sim.Cards()), 1)
			}, protocol, sursatest.WithAPIKeys("rotated"))
		}
	}
}

// http2Server answers each request's HEADERS with the frame that reply makes for its stream.
func http2Server(reply func(stream byte) []byte) *http.Transport {
	const prefaceBytes, headersFrame = 24, 1
	base := &http.Transport{Protocols: new(http.Protocols)}
	base.Protocols.SetUnencryptedHTTP2(true)
	base.DialContext = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		frames := make(chan []byte, 100)
		frames <- []byte{0, 0, 0, 4, 0, 0, 0, 0, 0} // SETTINGS
		go func() {
			for frame := range frames {
				_, _ = server.Write(frame)
			}
		}()
		go func() {
			defer close(frames)
			_, err := io.CopyN(io.Discard, server, prefaceBytes)
			for head := make([]byte, 9); err == nil; {
				if _, err = io.ReadFull(server, head); err == nil {
					_, err = io.CopyN(io.Discard, server, int64(head[1])<<8|int64(head[2]))
				}
				if err == nil && head[3] == headersFrame {
					frames <- reply(head[8])
				}
			}
		}()
		return client, nil
	}
	return base
}

func TestWhatAnHTTP2ServerDidNotProcessAddsNoDoubt(t *testing.T) {
	reset := func(code byte) func(byte) []byte {
		return func(stream byte) []byte { return []byte{0, 0, 4, 3, 0, 0, 0, 0, stream, 0, 0, 0, code} }
	}
	refused, failed := reset(7), reset(2)
	goAway := func(byte) []byte { return []byte{0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0} }
	for name, c := range map[string]struct {
		reply   func(byte) []byte
		times   int64
		wrapped bool
		want    string
	}{
		"refused":                 {refused, 1, false, notDone},
		"refused for good":        {refused, 100, false, notDone},
		"GOAWAY":                  {goAway, 2, false, notDone},
		"GOAWAY for good":         {goAway, 100, false, notDone},
		"another reset":           {failed, 1, false, unknown},
		"resent behind a wrapper": {refused, 1, true, unknown},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			base := http2Server(func(stream byte) []byte {
				if requests.Add(1) <= c.times {
					return c.reply(stream)
				}
				return []byte{0, 0, 5, 1, 5, 0, 0, 0, stream, 8, 3, '4', '0', '1'} // HEADERS
			})
			option := withBase(base)
			if c.wrapped {
				option = withBase(roundTripFunc(base.RoundTrip))
			}
			policy := sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 2, AttemptTimeout: time.Hour, MaxElapsed: time.Hour})
			_, err := newClient(t, "http://127.0.0.1:0", option, noProbes).Cards.CreateText(t.Context(), refunds, policy)
			expect.Equal(t, fmt.Sprint(name, ": ", err), result(err), c.want)
			synctest.Wait()
			base.CloseIdleConnections()
		})
	}
}

func TestWhatCanNeverBeSentIsTriedOnce(t *testing.T) {
	proxied := func(base *http.Transport, status string) http.RoundTripper {
		address, _ := rawServer(t, writing("HTTP/1.1 "+status+"\r\n\r\n"))
		base.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(address) }
		return base
	}
	for name, c := range map[string]struct {
		base     http.RoundTripper
		attempts int
	}{
		"our pool and a 407":     {proxied(sursa.NewBaseTransport(), "407 who are you"), 1},
		"another pool and a 407": {proxied(&http.Transport{}, "407 Proxy Authentication Required"), 1},
		"a proxy that is busy":   {proxied(sursa.NewBaseTransport(), "429 Busy"), 12},
		"an invalid header":      {signing(&http.Transport{}, "key\n"), 1},
	} {
		_, err := newClient(t, "https://127.0.0.1:0", withBase(c.base), quickBackoff, noProbes).Cards.CreateText(t.Context(), refunds)
		expect.Equal(t, name, fmt.Sprint(result(err), asError(t, err).Attempts), fmt.Sprint(notDone, c.attempts))
		expect.Equal(t, name+": retryable", sursa.Retryable(err), c.attempts > 1)
	}
}

func TestAnOutageCostsTimeOnceTheClientHasWorked(t *testing.T) {
	for name, c := range map[string]struct {
		dialErr     error
		fault       sursatest.Fault
		maxAttempts int
		outlives    bool
	}{
		"no such host":       {dialErr: &net.DNSError{IsNotFound: true}, outlives: true},
		"refused":            {dialErr: errBrokenUp, outlives: true},
		"502":                {fault: sursatest.Status(502), outlives: true},
		"500":                {fault: sursatest.Status(500)},
		"507":                {fault: sursatest.Status(507)},
		"MaxAttempts is set": {fault: sursatest.Status(503), maxAttempts: 12},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			var down atomic.Bool
			base := sim.Transport()
			dial := base.DialContext
			base.DisableKeepAlives, base.DialContext = true, func(ctx context.Context, network, address string) (net.Conn, error) {
				if down.Load() && c.dialErr != nil {
					return nil, c.dialErr
				}
				return dial(ctx, network, address)
			}
			client := sim.Client(t, withBase(base), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: c.maxAttempts}))
			createConcurrently(t, client, 1, 1)
			down.Store(true)
			heal := sim.Always(anyRequest, c.fault)
			defer time.AfterFunc(4*time.Minute, func() { heal(); down.Store(false) }).Stop()
			_, err := client.Cards.CreateText(t.Context(), refunds)
			expect.Equal(t, name, err == nil && len(sim.Cards()) == 2, c.outlives)
		})
	}
}

func TestAKeyThatExpiresDuringTheDialIsNotSent(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		base := sim.Transport()
		dial := base.DialContext
		base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			time.Sleep(24 * time.Hour)
			return dial(ctx, network, address)
		}
		var reasons string
		_, err := create(t, sim.Client(t, withBase(base), sursa.WithObserver(sursa.Observer{OnAttempt: func(_ context.Context, a sursa.Attempt) { reasons += a.Reason }})),
			"a", sursa.WithCallPolicy(sursa.RetryPolicy{AttemptTimeout: year, MaxElapsed: year, DisableProbes: true}))
		expect.Matches(t, err, sursa.ErrKeyExpired, sursa.ErrOutcomeUnknown)
		synctest.Wait()
		expect.Equal(t, "reasons and requests", fmt.Sprint(reasons, len(sim.Requests())), "key_unsafe0")
	})
}

func TestRefusingOneCopyLeavesAnHTTP2ConnectionToTheOthers(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.CutBody())
		client := sim.Client(t, withBase(signing(sim.Transport(), sursatest.APIKey, "rotated")))
		_, err := create(t, client, "a")
		expect.Matches(t, err, sursa.ErrCredentialChanged)
		mustCreate(t, client, "b")
		expect.Equal(t, "connections", sim.Stats().Connections, 1)
	}, sursatest.WithHTTP2(), sursatest.WithAPIKeys("rotated"))
}

func TestNetHTTPMayResendAReadWithOneAttempt(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client := sim.Client(t)
		id := mustCreate(t, client, "a").ID
		sim.Script(anyRequest, sursatest.DropBeforeCommit())
		_, err := client.Cards.Get(t.Context(), id, oneAttempt)
		expect.NoError(t, err)
	})
}

func TestAWrapperThatSendsTwiceLeavesTheFirstCopyUnknown(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		base := sim.Transport()
		for cards, spoil := range []func(*http.Request){func(*http.Request) {}, func(r *http.Request) { r.Header.Set("Invalid", "\n") }} {
			sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(401), sursatest.Status(401))
			_, err := create(t, sim.Client(t, withBase(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				for range 2 {
					r.Body, _ = r.GetBody()
					if resp, err := base.RoundTrip(r); err == nil {
						_ = resp.Body.Close()
					}
					r = r.Clone(r.Context())
					spoil(r)
				}
				r.Body, _ = r.GetBody()
				return base.RoundTrip(r)
			}))), "a", sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
			expect.Equal(t, "result", result(err), unknown)
			expect.Equal(t, "cards", len(sim.Cards()), cards+1)
		}
	})
}

func TestTheCauseOfACancellationIsNoWordOnTheRequest(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.NeverAnswer())
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Millisecond, func() { cancel(errors.New("another call: stream error: stream ID 1; REFUSED_STREAM")) })
		_, err := sim.Client(t).Cards.CreateText(ctx, refunds)
		expect.Equal(t, "result", result(err), unknown)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	})
}

func TestABaseThatSwapsTheAPIKeyOfAPostWithNoBody(t *testing.T) {
	for _, protocol := range []sursatest.Option{sursatest.WithHTTP2(), sursatest.WithAPIKeys()} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			sim.Handle("POST /things", noContent)
			sim.Script(anyRequest, sursatest.DropAfterCommit())
			client := sim.Client(t, withBase(signing(sim.Transport(), sursatest.APIKey, "rotated")))
			_, err := client.Do(t.Context(), "POST", "/things", nil, nil, derived)
			expect.Matches(t, err, sursa.ErrCredentialChanged, sursa.ErrOutcomeUnknown)
			synctest.Wait()
			expect.Equal(t, "executions", sim.Executions("article:7"), 1)
		}, protocol, sursatest.WithAPIKeys("rotated"))
	}
}
