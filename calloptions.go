package sursa

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sursa-go/sursa/internal/wire"
)

// A CallOption configures one call. [NewClient] does not take one, since a key
// shared by all calls would turn every write after the first into a mismatch.
type CallOption func(*callSettings) error

type callSettings struct {
	ticket                    Ticket // just a key, unless hasTicket
	hasTicket                 bool
	policy                    RetryPolicy
	headers                   http.Header
	derived, readOnly, probes bool
}

// WithIdempotencyKey sends key exactly as it is, in place of a random one. A
// key is 1 to 255 printable ASCII characters with no space at either end;
// anything else is [ErrInvalidKey].
func WithIdempotencyKey(key string) CallOption {
	return func(s *callSettings) error { return s.setKey(key) }
}

// WithDerivedKey sends the key that [DeriveKey] makes of parts. With a ledger
// ([WithLedger]) the write then happens once for good. Without one, the key
// protects it for 24 hours under one API key, and a later repeat makes a duplicate.
func WithDerivedKey(parts ...string) CallOption {
	key, err := DeriveKey(parts...)
	return func(s *callSettings) error {
		if s.derived = true; err != nil {
			return err
		}
		return s.setKey(key)
	}
}

// WithTicket sends t's key, unless that could make a duplicate: a POST or
// PATCH then fails with [ErrKeyExpired] or [ErrCredentialChanged].
func WithTicket(t Ticket) CallOption {
	return func(s *callSettings) error {
		if t == (Ticket{}) {
			return fmt.Errorf("%w: the ticket is empty", ErrInvalidKey)
		}
		if s.hasTicket {
			return errors.New("a call takes one ticket")
		}
		s.ticket.FirstAttemptAt, s.ticket.Credential, s.hasTicket = t.FirstAttemptAt, t.Credential, true
		if t.Key == "" {
			return nil // that of a PUT or DELETE
		}
		return s.setKey(t.Key)
	}
}

// WithCallPolicy overrides the client's policy, and earlier options, with p's non-zero fields.
func WithCallPolicy(p RetryPolicy) CallOption {
	return func(s *callSettings) error {
		s.policy = p.over(s.policy)
		return p.check()
	}
}

// WithHeader adds a header to each attempt. It refuses those that the client
// sets itself, or that say how the request is to be carried.
func WithHeader(name, value string) CallOption {
	return func(s *callSettings) error {
		if err := wire.CheckHeader(name, value); err != nil {
			return err
		}
		if slices.Contains(ownedHeaders, http.CanonicalHeaderKey(name)) {
			return fmt.Errorf("the header %q is the client's to set", name)
		}
		if s.headers == nil {
			s.headers = http.Header{}
		}
		s.headers.Add(name, value)
		return nil
	}
}

var ownedHeaders = []string{
	"Authorization", headerKey, "X-Idempotency-Key", "User-Agent", "Accept", "Accept-Encoding", "Content-Type", "Content-Length", "Content-Encoding",
	"Host", "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding", "Te", "Trailer", "Upgrade", "Expect",
}

// WithReadOnly tells [Client.Do] that a POST only reads, as search and
// financial reports do. It runs again on a retry and its outcome is never unknown.
func WithReadOnly() CallOption {
	return func(s *callSettings) error {
		s.readOnly = true
		return nil
	}
}

// WithStallProbes tells [Client.Do] that a POST or PATCH endpoint stores its
// answers under their keys. If an attempt is unusually slow, the client then
// sends the request again while the first stays open, which brings the stored
// answer if the first one vanished. Creating cards and webhooks does this already.
func WithStallProbes() CallOption {
	return func(s *callSettings) error {
		s.probes = true
		return nil
	}
}
