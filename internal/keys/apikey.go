package keys

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrBadAPIKey is a source's answer that cannot be an API key.
var ErrBadAPIKey = errors.New("the API key source gave a bad key")

// An APIKey is a secret and its fingerprint.
type APIKey struct {
	// Authorization gives the header's value. It is a func so that no way of printing a client shows it.
	Authorization func() string
	// Credential is a one-way fingerprint, which tickets and ledgers store.
	Credential string

	accepted atomic.Bool
}

func parseAPIKey(text string) (*APIKey, error) {
	switch {
	case text == "":
		return nil, errors.New("no API key: set SURSA_API_KEY or give WithAPIKey one that is not empty")
	case strings.HasPrefix(strings.ToLower(text), "bearer "):
		return nil, errors.New(`invalid API key: leave out "Bearer ", which the client adds`)
	case strings.Trim(text, `"'`) != text:
		return nil, errors.New("invalid API key: leave out the quotes around it")
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("invalid API key: it holds a space, a line break or a character outside ASCII")
	}
	authorization := "Bearer " + text
	sum := sha256.Sum256([]byte("sursa-go credential:" + text))
	return &APIKey{Authorization: func() string { return authorization }, Credential: hex.EncodeToString(sum[:16])}, nil
}

// A Ring is where a client gets its API key. It remembers the credentials of all that it has given out.
type Ring struct {
	source func(context.Context) (string, error) // nil if the API key is fixed

	mu       sync.Mutex
	latest   *APIKey
	used     []string
	accepted []string
}

// Fixed returns a ring with one API key.
func Fixed(text string) (*Ring, error) {
	r := &Ring{}
	_, err := r.add(text)
	return r, err
}

// FromSource returns a ring that asks source each time.
func FromSource(source func(context.Context) (string, error)) *Ring { return &Ring{source: source} }

// Current returns the API key of the moment.
func (r *Ring) Current(ctx context.Context) (*APIKey, error) {
	if r.source == nil {
		return r.latest, nil
	}
	text, err := r.source(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the API key: %w", err)
	}
	key, err := r.add(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAPIKey, err)
	}
	return key, nil
}

func (r *Ring) add(text string) (*APIKey, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest != nil && strings.TrimPrefix(r.latest.Authorization(), "Bearer ") == text {
		return r.latest, nil
	}
	key, err := parseAPIKey(text)
	if err != nil {
		return nil, err
	}
	r.latest = key
	r.used = withCredential(r.used, key)
	return key, nil
}

// NoteAccepted records that Sursa has answered a request under key with a success.
func (r *Ring) NoteAccepted(key *APIKey) {
	if key.accepted.Load() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted = withCredential(r.accepted, key)
	key.accepted.Store(true)
}

// Used returns the credentials of all API keys that the ring has given out.
func (r *Ring) Used() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.used
}

// Accepted returns the credentials of those that Sursa has accepted.
func (r *Ring) Accepted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted
}

func withCredential(credentials []string, key *APIKey) []string {
	if slices.Contains(credentials, key.Credential) {
		return credentials
	}
	return append(credentials, key.Credential)
}
