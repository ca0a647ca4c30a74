// Package keys owns idempotency keys, the tickets that date them, and API keys.
// What it makes is a stored format.
package keys

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/uuid"
)

const maxKeyBytes = 255

// ErrInvalid is a key that cannot be sent exactly as it was given.
var ErrInvalid = errors.New("invalid idempotency key")

// New returns a random key.
func New() string {
	// Not uuid.New: uuid.SetRand, anywhere in the program, could make its keys
	// collide. crypto/rand does not fail.
	return uuid.Must(uuid.NewRandomFromReader(rand.Reader)).String()
}

// Derive builds a key from parts. Different parts never give the same key.
func Derive(parts ...string) (string, error) {
	if len(parts) == 0 {
		return "", fmt.Errorf("%w: no parts to derive it from", ErrInvalid)
	}
	joined := make([]byte, 0, maxKeyBytes)
	for i, part := range parts {
		if part == "" {
			return "", fmt.Errorf("%w: part %d of %d is empty", ErrInvalid, i+1, len(parts))
		}
		if i > 0 {
			joined = append(joined, ':')
		}
		joined = append(joined, url.QueryEscape(part)...)
	}
	return shorten(joined), nil
}

// AtGeneration is what a derived key becomes after it has moved on so many times.
// No derived key has "#g" in it.
func AtGeneration(first string, generation int) string {
	if generation == 0 {
		return first
	}
	return shorten(fmt.Appendf(nil, "%s#g%d", first, generation+1))
}

// FirstGeneration undoes [AtGeneration], if key looks like its result.
func FirstGeneration(key string) (first string, later bool) {
	first, _, later = strings.Cut(key, "#g")
	return first, later
}

const keptOfLongKey = 190

func shorten(key []byte) string {
	if len(key) > maxKeyBytes {
		// QueryEscape never leaves a '#', so this cannot equal a short key.
		sum := sha256.Sum256(key)
		key = hex.AppendEncode(append(key[:keptOfLongKey], '#'), sum[:])
	}
	return string(key)
}

// Check refuses a key that Sursa or HTTP would not take as it is.
func Check(key string) error {
	unprintable := strings.IndexFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
	switch {
	case key == "":
		return fmt.Errorf("%w: it is empty", ErrInvalid)
	case len(key) > maxKeyBytes:
		return fmt.Errorf("%w: it has %d bytes and the limit is %d; DeriveKey takes any length", ErrInvalid, len(key), maxKeyBytes)
	case unprintable >= 0:
		return fmt.Errorf("%w: byte %d is not printable ASCII; DeriveKey takes any text", ErrInvalid, unprintable+1)
	case key[0] == ' ' || key[len(key)-1] == ' ':
		return fmt.Errorf("%w: it starts or ends with a space, which HTTP would drop", ErrInvalid)
	}
	return nil
}

// StartOfDerived is how every key starts that is derived from these parts and more.
func StartOfDerived(parts ...string) (string, error) {
	key, err := Derive(parts...)
	key += ":"
	return key[:min(len(key), keptOfLongKey)], err
}
