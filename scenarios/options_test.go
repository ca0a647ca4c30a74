package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	for baseURL, want := range map[string]string{
		"https://sursa.test":              "https://sursa.test/v1/cards/a%2Fb",
		" HTTPS://sursa.test/v1/\r\n":     "https://sursa.test/v1/cards/a%2Fb",
		"https://sursa.test/a%2Fb/api//":  "https://sursa.test/a%2Fb/api/v1/cards/a%2Fb",
		"https://sursa.test:8443/api/v1":  "https://sursa.test:8443/api/v1/cards/a%2Fb",
		"https://sursa.test/apiv1":        "https://sursa.test/apiv1/v1/cards/a%2Fb",
		"http://localhost:8787/":          "http://localhost:8787/v1/cards/a%2Fb",
		"http://[::1]:8787":               "http://[::1]:8787/v1/cards/a%2Fb",
		"\uFEFFhttp://127.0.0.2:8787/v1 ": "http://127.0.0.2:8787/v1/cards/a%2Fb",
	} {
		t.Setenv("SURSA_BASE_URL", baseURL)
		t.Setenv("SURSA_API_KEY", "\uFEFF sk_123\r\n")
		var sent *http.Request
		client, err := sursa.NewClient(withBase(roundTripFunc(func(r *http.Request) (*http.Response, error) {
			sent = r
			return answering(200, "{}")(r)
		})))
		expect.NoError(t, err)
		_, err = client.Cards.Get(t.Context(), "a/b")
		expect.NoError(t, err)
		expect.Equal(t, "URL", sent.URL.String(), want)
		expect.Equal(t, "Authorization", sent.Header.Get("Authorization"), "Bearer sk_123")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Setenv("SURSA_API_KEY", "from-the-environment")
	t.Setenv("SURSA_BASE_URL", "http://127.0.0.1:0")
	for _, c := range []struct {
		option sursa.Option
		cause  string
	}{
		{sursa.WithAPIKey(" \n"), "no API key"},
		{sursa.WithAPIKey("Bearer hunter2"), "Bearer"},
		{sursa.WithAPIKey(`"hunter2"`), "quotes"},
		{sursa.WithAPIKey("hunter2\nX: y"), "line break"},
		{sursa.WithBaseURL(""), "scheme"},
		{sursa.WithBaseURL("sursa.test"), "scheme"},
		{sursa.WithBaseURL("localhost:8787"), "scheme"},
		{sursa.WithBaseURL("ftp://sursa.test"), "scheme"},
		{sursa.WithBaseURL("http://sursa.test"), "loopback"},
		{sursa.WithBaseURL("http://localhost.sursa.test"), "loopback"},
		{sursa.WithBaseURL("https://me:hunter2@sursa.test"), "password"},
		{sursa.WithBaseURL("https://sursa.test?key=hunter2"), "query"},
		{sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: -1}), "MaxAttempts"},
		{sursa.WithRetryPolicy(sursa.RetryPolicy{InitialBackoff: 2, MaxBackoff: 1}), "above MaxBackoff"},
		{withBase(&sursa.Transport{Policy: sursa.RetryPolicy{AttemptTimeout: -1}}), "AttemptTimeout"},
	} {
		_, err := sursa.NewClient(c.option)
		expect.Mentions(t, err, c.cause)
		wantHidden(t, fmt.Sprint(err), "hunter2")
	}
	_, err := sursa.NewClient(sursa.WithBaseURL("http://sursa.test"), sursa.WithInsecureHTTP())
	expect.NoError(t, err)
}

func TestHTTPClientTimeoutBecomesTheAttempts(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.NeverAnswer(), sursatest.NeverAnswer())
		client := sim.Client(t, noProbes, sursa.WithHTTPClient(&http.Client{Transport: sim.Transport(), Timeout: 3 * time.Second}))
		start := time.Now()
		_, err := client.Cards.CreateText(t.Context(), refunds)
		expect.NoError(t, err)
		expect.Equal(t, "seconds", time.Since(start).Round(time.Second), 6*time.Second)
	})
}

func TestATransportInTheHTTPClientIsNotWrappedTwice(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.Status(503))
		client := sim.Client(t, withBase(&sursa.Transport{Base: sim.Transport(), Policy: sursa.RetryPolicy{MaxAttempts: 3}}))
		_, err := client.Cards.CreateText(t.Context(), refunds)
		expect.Equal(t, "attempts", asError(t, err).Attempts, 3)
		wantOneRequestRepeated(t, sim.Requests(), 3)
	})
}

func TestCallPolicyOverridesOnlyItsFields(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.NeverAnswer())
		client := sim.Client(t, sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 5, AttemptTimeout: time.Second}))
		start := time.Now()
		_, err := client.Cards.Get(t.Context(), "a", sursa.WithCallPolicy(sursa.RetryPolicy{MaxAttempts: 2}))
		expect.Equal(t, "attempts", asError(t, err).Attempts, 2)
		expect.Equal(t, "time", time.Since(start), 2*time.Second)
		_, err = client.Cards.Get(t.Context(), "a")
		expect.Equal(t, "attempts of the next call", asError(t, err).Attempts, 5)
	})
}

func TestAWrappedTransportDoesNotRetryTwice(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.Status(503))
		wrapped := roundTripFunc((&sursa.Transport{Base: sim.Transport()}).RoundTrip)
		_, err := sim.Client(t, withBase(wrapped)).Cards.CreateText(t.Context(), refunds)
		expect.Equal(t, "result", result(err), unknown)
		wantOneRequestRepeated(t, sim.Requests(), 12)
	})
}

func TestAClientWithNoTransportUsesTheDefaultOne(t *testing.T) {
	sim := sursatest.New(t)
	client := newClient(t, sim.URL, sursa.WithHTTPClient(http.DefaultClient))
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	http.DefaultTransport = sim.Transport()
	createConcurrently(t, client, 1, 1)
	expect.Equal(t, "cards", len(sim.Cards()), 1)
}

func TestPoliciesAreMerged(t *testing.T) {
	attempts, timeout := sursa.RetryPolicy{MaxAttempts: 2}, sursa.RetryPolicy{AttemptTimeout: time.Second}
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Always(anyRequest, sursatest.NeverAnswer())
		start := time.Now()
		_, _ = sim.Client(t, sursa.WithRetryPolicy(attempts), sursa.WithRetryPolicy(timeout)).Cards.Get(t.Context(), "a")
		_, _ = sim.Client(t).Cards.Get(t.Context(), "a", sursa.WithCallPolicy(attempts), sursa.WithCallPolicy(timeout))
		expect.Equal(t, "requests", len(sim.Requests()), 4)
		expect.Equal(t, "time", time.Since(start), 4*time.Second)
	})
}
