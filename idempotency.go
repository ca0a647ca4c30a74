package sursa

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa/internal/keys"
)

// WithIdempotencyKey sends key exactly as it is, in place of a random one. A
// key is 1 to 255 printable ASCII characters with no space at either end;
// anything else is [ErrInvalidKey].
func WithIdempotencyKey(key string) CallOption {
	return func(s *callSettings) error { return s.key.Set(key) }
}

// WithDerivedKey sends the key that [DeriveKey] makes of parts. With a ledger
// ([WithLedger]) the write then happens once for good. Without one, the key
// protects it for 24 hours under one API key, and a later repeat makes a duplicate.
func WithDerivedKey(parts ...string) CallOption {
	key, err := DeriveKey(parts...)
	return func(s *callSettings) error {
		if err != nil {
			return err
		}
		s.key.Derived = true
		return s.key.Set(key)
	}
}

// WithTicket sends t's key, unless that could make a duplicate: a POST or
// PATCH then fails with [ErrKeyExpired] or [ErrCredentialChanged].
func WithTicket(t Ticket) CallOption {
	return func(s *callSettings) error {
		if t == (Ticket{}) {
			return fmt.Errorf("%w: the ticket is empty", ErrInvalidKey)
		}
		if s.key.HasTicket {
			return errors.New("a call takes one ticket")
		}
		s.key.HasTicket = true
		s.key.FirstAttemptAt, s.key.Credential = t.FirstAttemptAt, t.Credential
		if t.Key == "" {
			return nil // that of a PUT or DELETE
		}
		return s.key.Set(t.Key)
	}
}

// NewKey returns a random idempotency key, a version 4 UUID.
func NewKey() string { return keys.New() }

// DeriveKey builds a key that a restarted job will build again. Different
// parts never give the same key, and the same parts give the same key in every
// release: ("sync", "2026-10-24", "record", "1042") is
// "sync:2026-10-24:record:1042".
//
// Use a record's identity, never its content, or an edited record becomes a
// second card. No parts, or an empty part, is [ErrInvalidKey].
func DeriveKey(parts ...string) (string, error) { return keys.Derive(parts...) }

// A Ticket says when and by whom a key was first sent, so that a later call
// can refuse to send it once Sursa may no longer know it. It holds no secret,
// and its JSON form is read by every later release.
type Ticket struct {
	// Key is empty for a PUT or DELETE that was given none.
	Key string
	// FirstAttemptAt goes unchecked if it is zero.
	FirstAttemptAt time.Time
	// Credential is a one-way fingerprint of the API key. It goes unchecked if
	// it is empty.
	Credential string
}

// NewTicket returns a ticket for key, dated now. Save it before the first
// send and never make it again: a new one would hide the key's age.
// It reads the API key source, if there is one. Should that fail, every call refuses the ticket.
func (c *Client) NewTicket(key string) Ticket {
	t := Ticket{Key: key, FirstAttemptAt: time.Now().UTC(), Credential: keys.NoCredential}
	if k, err := c.apiKeys.Current(context.Background()); err == nil {
		t.Credential = k.Credential
	}
	return t
}

// Derive returns a copy of t whose key is derived from parts alone, as by
// [DeriveKey], so that one saved ticket can date every record of an import. For a
// ledger to move the key on after a rejection, also give the call [WithDerivedKey].
func (t Ticket) Derive(parts ...string) (Ticket, error) {
	key, err := DeriveKey(parts...)
	if err != nil {
		return Ticket{}, err
	}
	t.Key = key
	return t, nil
}

// CheckTicket returns [ErrCredentialChanged] or [ErrKeyExpired] if c would now
// refuse a POST or PATCH with t, so that a job can stop before its first record.
func (c *Client) CheckTicket(t Ticket) error {
	k, err := c.apiKeys.Current(context.Background())
	if err != nil {
		return err
	}
	return keys.Ticket(t).Check(k.Credential)
}
