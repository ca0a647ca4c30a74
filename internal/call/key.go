package call

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

// A Key is a call's idempotency key, with what is known of its past.
type Key struct {
	keys.Ticket
	// Known is what was known of the write before this call.
	Known Knowledge
	// Undated says that the key may be older than its ticket says.
	Undated bool
	Derived bool
	// LedgerName is what the ledger has the key under, if it is in one.
	LedgerName string
}

// InLedger reports whether a ledger guards the key.
func (k *Key) InLedger() bool { return k.LedgerName != "" }

// A GivenKey is what a caller's options say of the key.
type GivenKey struct {
	keys.Ticket
	HasTicket, Derived bool
}

// Set takes a key, which must be the only one that the call is given.
func (g *GivenKey) Set(key string) error {
	if err := keys.Check(key); err != nil {
		return err
	}
	if g.Key != "" && g.Key != key {
		return fmt.Errorf("%w: the call was given two keys, %q and %q", keys.ErrInvalid, g.Key, key)
	}
	g.Key = key
	return nil
}

// chooseKey fixes the key that every attempt will carry. A chat's comes out of its body.
func chooseKey(e Endpoint, given GivenKey, body []byte) (Key, []byte, error) {
	if e.Safety == ByRequestID {
		rest, requestID, err := wire.CutRequestID(body)
		if err != nil {
			return Key{}, nil, err
		}
		body = rest
		if requestID != "" {
			if err := given.Set(requestID); err != nil {
				return Key{}, nil, fmt.Errorf("the body's request_id: %w", err)
			}
		}
	}

	k := Key{Ticket: given.Ticket, Derived: given.Derived}
	needsKey := e.Method == http.MethodPost || e.Method == http.MethodPatch
	switch {
	case given.HasTicket && k.Key == "" && needsKey:
		return Key{}, nil, fmt.Errorf("%w: the ticket has none", keys.ErrInvalid)
	case given.HasTicket && e.Safety != OnlyReads:
		k.Known = PerhapsByEarlierCall
	case k.Key != "" && e.Keyed():
		k.Known = PerhapsByEarlierRun
	case k.Key == "" && needsKey && e.Safety != Unrepeatable:
		k.Key = keys.New()
	}
	if k.FirstAttemptAt.IsZero() {
		k.FirstAttemptAt = time.Now().UTC()
		k.Undated = k.Known != NeverRan && e.Keyed()
	}
	return k, body, nil
}

// CheckKey says why a copy that left now could make a duplicate.
func (r *Request) CheckKey() error {
	if !r.Keyed() {
		return nil
	}
	return r.Key.Check(r.credential())
}

func (r *Request) credential() string {
	if r.APIKey == nil {
		return ""
	}
	return r.APIKey.Credential
}

// IsKeyUnsafe reports an error that says why this call's key must not be sent.
func IsKeyUnsafe(err error) bool {
	return (errors.Is(err, keys.ErrExpired) || errors.Is(err, keys.ErrCredentialChanged)) && !IsOfAnotherCall(err)
}

// Ticket returns the ticket for repeating a call that has failed.
func (res *Result) Ticket() keys.Ticket {
	r := res.Request
	t := r.Key.Ticket
	t.Credential = cmp.Or(t.Credential, r.credential())
	if errors.Is(res.Cause, keys.ErrAPIKeySwapped) {
		t.Credential = keys.NoCredential
	}
	if r.Key.Undated {
		t.FirstAttemptAt = keys.Backdate(t.FirstAttemptAt)
	}
	return t
}
