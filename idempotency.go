package sursa

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	maxKeyBytes = 255
	// Sursa keeps a key for 24 hours. The margin is for clocks that differ and
	// for a request that is slow to arrive.
	safeKeyAge = 24*time.Hour - 10*time.Minute
)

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
	if len(joined) > maxKeyBytes {
		// QueryEscape never leaves a '#', so this cannot equal a short key.
		sum := sha256.Sum256(joined)
		joined = hex.AppendEncode(append(joined[:190], '#'), sum[:])
	}
	return string(joined), nil
}

func checkKey(key string) error {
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
func (c *Client) NewTicket(key string) Ticket {
	// UTC also drops the monotonic reading, which stops while a machine sleeps.
	return Ticket{Key: key, FirstAttemptAt: time.Now().UTC(), Credential: c.credential}
}

// CheckTicket returns [ErrCredentialChanged] or [ErrKeyExpired] if c would now
// refuse a POST or PATCH with t, so that a job can stop before its first record.
func (c *Client) CheckTicket(t Ticket) error {
	return t.check(c.credential)
}

func (t Ticket) check(credential string) error {
	switch {
	case t.Credential != "" && t.Credential != credential:
		return ErrCredentialChanged
	case !t.FirstAttemptAt.IsZero() && time.Since(t.FirstAttemptAt) >= safeKeyAge:
		return fmt.Errorf("%w (first sent %s)", ErrKeyExpired, t.FirstAttemptAt.UTC().Format(time.RFC3339))
	}
	return nil
}

func fingerprint(apiKey string) string {
	sum := sha256.Sum256([]byte("sursa-go credential:" + apiKey))
	return hex.EncodeToString(sum[:16])
}
