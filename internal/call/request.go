package call

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

// A Request is everything about one call.
type Request struct {
	Endpoint
	Target wire.Target
	URL    *url.URL
	// ID is what the call is about, in the way of the endpoint's Naming.
	ID   string
	Body []byte
	Key  Key
	// Headers are the caller's own.
	Headers http.Header
	// APIKey is nil for a bare Transport, whose caller sets all headers.
	APIKey    *keys.APIKey
	UserAgent string
	// Template is the request that a bare Transport was given.
	Template *http.Request
	Policy   Policy
	Started  time.Time
	// Claim is set if a mirror or Ensure makes the call.
	Claim Claim
	// EarlierAttempts counts those under another API key.
	EarlierAttempts int
	// Consume, if set, takes the 2xx that ends an attempt. Its error is the attempt's.
	Consume func(*Answer) error
}

// NewRequest is the one constructor, for a Client's calls and a Transport's.
func NewRequest(e Endpoint, u *url.URL, body []byte, given GivenKey, policy Policy) (*Request, error) {
	key, body, err := chooseKey(e, given, body)
	if err != nil {
		return nil, err
	}
	return &Request{Endpoint: e, URL: u, Body: body, Key: key, Policy: policy.Over(DefaultPolicy), Started: time.Now()}, nil
}

// MayStoreNothing reports the way to call an endpoint through Do that is not safe to repeat.
func (r *Request) MayStoreNothing() bool {
	return r.ViaDo && r.Keyed() && r.Policy.MaxAttempts == 1
}

// TimeLeft is what remains of MaxElapsed.
func (r *Request) TimeLeft() time.Duration { return r.Policy.MaxElapsed - time.Since(r.Started) }

// Redact removes the request's secrets from text, since servers and base transports quote them back.
func (r *Request) Redact(text string) string {
	if r.APIKey == nil {
		return wire.Redact(text, r.URL.RawQuery, []string{bearerToken(r.Headers.Get("Authorization"))})
	}
	secrets := []string{bearerToken(r.APIKey.Authorization())}
	for _, values := range r.Headers {
		secrets = append(secrets, values...)
	}
	return wire.Redact(text, r.URL.RawQuery, secrets)
}

func bearerToken(authorization string) string { return strings.TrimPrefix(authorization, "Bearer ") }
