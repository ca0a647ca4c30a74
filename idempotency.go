package sursa

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa/internal/wire"
)

const (
	maxKeyBytes = 255
	// Sursa keeps a key for 24 hours. The margin is for clocks that differ and
	// for a request that is slow to arrive.
	safeKeyAge   = 24*time.Hour - 10*time.Minute
	maxClockSkew = 5 * time.Minute
	// undatedTicketLife is how long an error's ticket is good for if its key's age is unknown.
	undatedTicketLife = 10 * time.Minute
	// noCredential is on a ticket whose API key is not known, and matches none.
	noCredential = "unknown"
)

var errAPIKeySwapped = fmt.Errorf("%w: the base transport changed the Authorization header between two attempts", ErrCredentialChanged)

// NewKey returns a random idempotency key, a version 4 UUID.
func NewKey() string {
	// Not uuid.New: uuid.SetRand, anywhere in the program, could make its keys
	// collide. crypto/rand does not fail.
	return uuid.Must(uuid.NewRandomFromReader(rand.Reader)).String()
}

// DeriveKey builds a key that a restarted job will build again. Different
// parts never give the same key, and the same parts give the same key in every
// release: ("sync", "2026-10-24", "record", "1042") is
// "sync:2026-10-24:record:1042".
//
// Use a record's identity, never its content, or an edited record becomes a
// second card. No parts, or an empty part, is [ErrInvalidKey].
func DeriveKey(parts ...string) (string, error) {
	if len(parts) == 0 {
		return "", fmt.Errorf("%w: no parts to derive it from", ErrInvalidKey)
	}
	joined := make([]byte, 0, maxKeyBytes)
	for i, part := range parts {
		if part == "" {
			return "", fmt.Errorf("%w: part %d of %d is empty", ErrInvalidKey, i+1, len(parts))
		}
		if i > 0 {
			joined = append(joined, ':')
		}
		joined = append(joined, url.QueryEscape(part)...)
	}
	return shorten(joined), nil
}

func shorten(key []byte) string {
	if len(key) > maxKeyBytes {
		// QueryEscape never leaves a '#', so this cannot equal a short key.
		sum := sha256.Sum256(key)
		key = hex.AppendEncode(append(key[:190], '#'), sum[:])
	}
	return string(key)
}

func checkKeyText(key string) error {
	switch bad := strings.IndexFunc(key, func(r rune) bool { return r < ' ' || r > '~' }); {
	case key == "":
		return fmt.Errorf("%w: it is empty", ErrInvalidKey)
	case len(key) > maxKeyBytes:
		return fmt.Errorf("%w: it has %d bytes and the limit is %d; DeriveKey takes any length", ErrInvalidKey, len(key), maxKeyBytes)
	case bad >= 0:
		return fmt.Errorf("%w: byte %d is not printable ASCII; DeriveKey takes any text", ErrInvalidKey, bad+1)
	case key[0] == ' ' || key[len(key)-1] == ' ':
		return fmt.Errorf("%w: it starts or ends with a space, which HTTP would drop", ErrInvalidKey)
	}
	return nil
}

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
	t := Ticket{Key: key, FirstAttemptAt: time.Now().UTC(), Credential: noCredential}
	if k, err := c.keyring.read(context.Background()); err == nil {
		t.Credential = k.credential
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
	k, err := c.keyring.read(context.Background())
	if err != nil {
		return err
	}
	return t.check(k.credential)
}

func (t Ticket) check(credential string) error {
	// UTC drops the monotonic reading, which stops while a machine sleeps.
	dated := t.FirstAttemptAt.UTC()
	switch age := time.Since(dated); {
	case t.Credential != "" && t.Credential != credential:
		return ErrCredentialChanged
	case dated.IsZero():
	case age >= safeKeyAge:
		return fmt.Errorf("%w (it is dated %s)", ErrKeyExpired, dated.Format(time.RFC3339))
	case age < -maxClockSkew:
		return fmt.Errorf("%w (it is dated %s, in the future, so its age is unknown)", ErrKeyExpired, dated.Format(time.RFC3339))
	}
	return nil
}

// A key is a call's idempotency key, with what is known of its past.
type key struct {
	Ticket
	known      knowledge // before this call
	undated    bool      // it may be older than its ticket says
	derived    bool
	ledgerName string // what the ledger has it under, if it is in one
}

// generationKey is what a derived key becomes after so many corrected rejections.
// It is a stored format. No derived key has "#g" in it.
func generationKey(first string, generation int) string {
	if generation == 0 {
		return first
	}
	return shorten(fmt.Appendf(nil, "%s#g%d", first, generation+1))
}

func firstGeneration(key string) (first string, later bool) {
	first, _, later = strings.Cut(key, "#g")
	return first, later
}

// chooseKey fixes the key that every attempt will carry. A chat's comes out of its body.
func chooseKey(e endpoint, s *callSettings, body []byte) (k key, rest []byte, err error) {
	if e.safety == byRequestID {
		var requestID string
		if body, requestID, err = wire.CutRequestID(body); err != nil {
			return k, nil, err
		} else if requestID != "" {
			if err := s.setKey(requestID); err != nil {
				return k, nil, fmt.Errorf("the body's request_id: %w", err)
			}
		}
	}
	k.Ticket, k.derived = s.ticket, s.derived
	needsKey := e.method == http.MethodPost || e.method == http.MethodPatch
	switch {
	case s.hasTicket && k.Key == "" && needsKey:
		return k, nil, fmt.Errorf("%w: the ticket has none", ErrInvalidKey)
	case s.hasTicket && e.safety != onlyReads:
		k.known = perhapsByEarlierCall
	case k.Key != "" && e.keyed():
		k.known = perhapsByEarlierRun
	case k.Key == "" && needsKey && e.safety != unrepeatable:
		k.Key = NewKey()
	}
	if k.FirstAttemptAt.IsZero() {
		k.FirstAttemptAt, k.undated = time.Now().UTC(), k.known != neverRan && e.keyed()
	}
	return k, body, nil
}

func (s *callSettings) setKey(key string) error {
	if err := checkKeyText(key); err != nil {
		return err
	}
	if s.ticket.Key != "" && s.ticket.Key != key {
		return fmt.Errorf("%w: the call was given two keys, %q and %q", ErrInvalidKey, s.ticket.Key, key)
	}
	s.ticket.Key = key
	return nil
}

// checkKey says why a copy that left now could make a duplicate.
func (r *request) checkKey() error {
	if !r.keyed() {
		return nil
	}
	return r.key.check(r.credential())
}

func (r *request) credential() string {
	if r.apiKey == nil {
		return ""
	}
	return r.apiKey.credential
}

func isKeyUnsafe(err error) bool {
	if _, another := errors.AsType[*Error](err); another {
		return false // another call's error, as the cause of a context's end
	}
	return errors.Is(err, ErrKeyExpired) || errors.Is(err, ErrCredentialChanged)
}

// ticketAfter returns the ticket for repeating a call that has failed with cause.
func (r *request) ticketAfter(cause error) Ticket {
	t := r.key.Ticket
	t.Credential = cmp.Or(t.Credential, r.credential())
	if errors.Is(cause, errAPIKeySwapped) {
		t.Credential = noCredential
	}
	if r.key.undated {
		t.FirstAttemptAt = backdate(t.FirstAttemptAt)
	}
	return t
}

// backdate gives a key whose real age is unknown a date that is nearly too old.
func backdate(firstSeen time.Time) time.Time {
	if oldest := time.Now().UTC().Add(undatedTicketLife - safeKeyAge); oldest.Before(firstSeen) {
		return oldest
	}
	return firstSeen
}
