package scenarios_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

const refundsJSON = `{"title":"Refund policy","body_markdown":"Refunds are processed within 14 days."}`

// readOnce is a body that net/http cannot rewind.
type readOnce struct {
	io.Reader
	closed bool
}

func (r *readOnce) Close() error {
	r.closed = true
	return nil
}

// post goes through a bare Transport in an http.Client.
func post(t *testing.T, transport *sursa.Transport, url, key string, body io.Reader) (status int, answer string, err error) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/cards/text", body)
	expect.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+sursatest.APIKey)
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func TestTheZeroTransportWorks(t *testing.T) {
	sim := sursatest.New(t, sursatest.OnLoopback())
	sim.Script(anyRequest, sursatest.CutBody())
	transport := &sursa.Transport{}
	defer transport.CloseIdleConnections()
	status, answer, err := post(t, transport, sim.URL, "k", strings.NewReader(refundsJSON))
	expect.NoError(t, err)
	expect.Equal(t, "status", status, 200)
	expect.Equal(t, "the answer is whole", strings.HasSuffix(answer, "}"), true)
	wantOneRequestRepeated(t, sim.Requests(), 2)
	expect.Equal(t, "cards", len(sim.Cards()), 1)
}

func TestTransportResendsABodyThatCanBeReadOnce(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.Status(503))
		body := &readOnce{Reader: strings.NewReader(refundsJSON)}
		_, _, err := post(t, &sursa.Transport{Base: sim.Transport()}, sim.URL, "k", body)
		expect.NoError(t, err)
		wantOneRequestRepeated(t, sim.Requests(), 2)
		expect.Equal(t, "body", string(sim.Requests()[1].Body), refundsJSON)
		expect.Equal(t, "closed", body.closed, true)
	})
}

func TestTransportEndings(t *testing.T) {
	status, lost := sursatest.Status, sursatest.DropAfterCommit()
	for name, c := range map[string]struct {
		key              string
		faults           faults
		requests, status int // status 0 is an error that matches ErrOutcomeUnknown
	}{
		"the last answer is kept":       {"k", faults{status(503), status(503)}, 2, 503},
		"a rejection is an answer":      {"k", faults{status(401)}, 1, 401},
		"no answer":                     {"k", faults{lost, lost}, 2, 0},
		"a 401 would hide doubt":        {"k", faults{lost, status(401)}, 2, 0},
		"302 would make a GET":          {"k", faults{status(302)}, 1, 0},
		"and so would 301":              {"k", faults{status(301)}, 1, 0},
		"a 501 is an answer":            {"k", faults{status(501)}, 1, 501},
		"and 303":                       {"k", faults{status(303)}, 1, 0},
		"a 408 says that it is unknown": {"k", faults{status(408), status(408)}, 2, 408},
		"307 keeps the method":          {"k", faults{status(307), status(202)}, 2, 202},
		"a 307 would hide doubt":        {"k", faults{lost, status(307)}, 2, 0},
		"keyless, lost":                 {"", faults{lost}, 1, 0},
		"keyless, 503":                  {"", faults{status(503)}, 1, 503},
		"keyless, 429 cannot have run":  {"", faults{status(429), status(202)}, 2, 202},
		"keyless, timeout may have run": {"", faults{sursatest.NeverAnswer()}, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
				sim.Script(anyRequest, c.faults...)
				transport := &sursa.Transport{Base: sim.Transport(), Policy: sursa.RetryPolicy{MaxAttempts: 2}}
				status, _, err := post(t, transport, sim.URL, c.key, strings.NewReader(refundsJSON))
				expect.Equal(t, "status", status, c.status)
				if c.status == 0 {
					expect.Matches(t, err, sursa.ErrOutcomeUnknown)
				}
				wantOneRequestRepeated(t, sim.Requests(), c.requests)
				expect.Equal(t, "key", sim.Requests()[0].IdempotencyKey, c.key)
			})
		})
	}
}

func TestARedirectDoesNotHideNetHTTPsOwnResend(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		transport := &sursa.Transport{Base: sim.Transport()}
		_, _, err := post(t, transport, sim.URL, "warm", strings.NewReader(refundsJSON)) // leaves a connection to reuse
		expect.NoError(t, err)
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(307))
		_, _, err = post(t, transport, sim.URL, "k", strings.NewReader(refundsJSON))
		expect.Equal(t, "executions", sim.Executions("k"), 1)
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
	})
}

func TestTransportRepeatsAKeylessPostThatNeverConnected(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		down := sim.Transport()
		down.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, errBrokenUp }
		_, _, err := post(t, &sursa.Transport{Base: inTurn(down.RoundTrip, sim.Transport().RoundTrip)}, sim.URL, "", strings.NewReader(refundsJSON))
		expect.NoError(t, err)
		expect.Equal(t, "body", string(sim.Requests()[0].Body), refundsJSON)
	})
}

func TestTransportRefusesBadInputAndClosesTheBody(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, c := range []struct {
			key, cause string
			policy     sursa.RetryPolicy
			body       io.Reader
		}{
			{"k ", "space", sursa.RetryPolicy{}, strings.NewReader("{}")},
			{"k\n", "line break", sursa.RetryPolicy{}, strings.NewReader("{}")},
			{"k", "MaxAttempts", sursa.RetryPolicy{MaxAttempts: -1}, strings.NewReader("{}")},
			{"k", "32 MiB", sursa.RetryPolicy{}, endless{}},
		} {
			body := &readOnce{Reader: c.body}
			_, _, err := post(t, &sursa.Transport{Base: sim.Transport(), Policy: c.policy}, sim.URL, c.key, body)
			expect.Mentions(t, err, c.cause)
			expect.Equal(t, "closed", body.closed, true)
		}
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}

func TestTransportStopsBufferingWhenCanceled(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stalled, _ := io.Pipe()
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, sim.URL, stalled)
		expect.NoError(t, err)
		_, err = (&sursa.Transport{Base: sim.Transport()}).RoundTrip(req) //nolint:bodyclose // there is none
		expect.Matches(t, err, context.DeadlineExceeded)
		expect.Equal(t, "requests", len(sim.Requests()), 0)
	})
}

func TestTransportPassesEventStreamsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := streaming(func(w io.Writer) error {
			for range 10 {
				time.Sleep(50 * time.Second)
				_, _ = io.WriteString(w, "data: x\n\n")
			}
			return nil
		})
		_, answer, err := post(t, &sursa.Transport{Base: base}, "http://127.0.0.1:0", "k", nil)
		expect.NoError(t, err)
		expect.Equal(t, "events", strings.Count(answer, "x"), 10)
	})
}

func TestAnHTTPClientsTimeoutLeavesTheOutcomeUnknown(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.NeverAnswer())
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, sim.URL+"/v1/cards/text", strings.NewReader(refundsJSON))
		expect.NoError(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + sursatest.APIKey}, "Idempotency-Key": {"k"}}
		_, err = (&http.Client{Transport: &sursa.Transport{Base: sim.Transport()}, Timeout: 3 * time.Second}).Do(req) //nolint:bodyclose // there is none
		expect.Matches(t, err, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "a timeout", os.IsTimeout(err), true)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	})
}

func TestTransportReturnsAnswersThatDoNotMislead(t *testing.T) {
	for method, last := range map[string]roundTripFunc{"PUT": answering(422, ""), "POST": answering(409, "api.idempotency_in_progress", "Retry-After", "9999")} {
		req, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:0", nil)
		expect.NoError(t, err)
		req.Header.Set("Idempotency-Key", "k")
		resp, err := (&sursa.Transport{Base: inTurn(answering(500, ""), last), Policy: sursa.RetryPolicy{InitialBackoff: 1}}).RoundTrip(req)
		expect.NoError(t, err)
		expect.Equal(t, "a 4xx", resp.StatusCode/100 == 4 && resp.Body.Close() == nil, true)
	}
}

func TestTransportMakesNoKey(t *testing.T) {
	_, _, err := post(t, &sursa.Transport{Base: answering(302, "")}, "http://127.0.0.1:0", "", nil)
	expect.Equal(t, "key", asError(t, err).IdempotencyKey, "")
}
