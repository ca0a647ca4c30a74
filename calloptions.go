package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
)

// A CallOption configures one call. [NewClient] does not take one, since a key
// shared by all calls would turn every write after the first into a mismatch.
type CallOption func(*callSettings) error

type callSettings struct {
	ticket           Ticket // just a key, unless hasTicket
	hasTicket        bool
	policy           RetryPolicy
	readOnly, probes bool
}

// WithIdempotencyKey sends key exactly as it is, in place of a random one. A
// key is 1 to 255 printable ASCII characters with no space at either end;
// anything else is [ErrInvalidKey].
func WithIdempotencyKey(key string) CallOption {
	return func(s *callSettings) error { return s.setKey(key) }
}

// WithDerivedKey sends the key that [DeriveKey] makes of parts. It protects
// one run of a job and its restarts, for 24 hours under one API key. A bare key
// does not say how old it is; [WithTicket] guards against that.
func WithDerivedKey(parts ...string) CallOption {
	key, err := DeriveKey(parts...)
	return func(s *callSettings) error {
		if err != nil {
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

// WithCallPolicy overrides the client's policy with p's non-zero fields.
func WithCallPolicy(p RetryPolicy) CallOption {
	return func(s *callSettings) error {
		s.policy = p
		return p.check()
	}
}

// WithReadOnly tells [Client.Do] that a POST only reads, as search and
// financial reports do. It runs again on a retry and is never in doubt.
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

func (s *callSettings) setKey(key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if s.ticket.Key != "" && s.ticket.Key != key {
		return fmt.Errorf("%w: the call was given two keys, %q and %q", ErrInvalidKey, s.ticket.Key, key)
	}
	s.ticket.Key = key
	return nil
}

// newCallSettings applies opts and checks that they suit call.
func newCallSettings(call *call, opts []CallOption) (*callSettings, error) {
	if err := cmp.Or(checkMethod(call.method), call.target.err); err != nil {
		return nil, err
	}
	s := &callSettings{}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(s); err != nil {
			return nil, err
		}
	}
	if call.custom {
		call.readOnly = s.readOnly && call.method == http.MethodPost
		call.storesAnswer = s.probes && !s.readOnly && kindOf(call.method) == keyedWrite
	}
	switch kind := kindOf(call.method); {
	case s.readOnly && !call.readOnly && kind != read:
		return nil, errors.New("WithReadOnly is for a POST through Do, and this call writes")
	case s.probes && !call.storesAnswer:
		return nil, errors.New("WithStallProbes is for a POST or PATCH through Do that stores its answer")
	case s.hasTicket && s.ticket.Key == "" && kind == keyedWrite:
		return nil, fmt.Errorf("%w: the ticket has none", ErrInvalidKey)
	}
	return s, nil
}

func checkMethod(method string) error {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPatch, http.MethodPut, http.MethodDelete:
		return nil
	}
	return fmt.Errorf("the method %.20q is not GET, HEAD, OPTIONS, POST, PATCH, PUT or DELETE", method)
}
