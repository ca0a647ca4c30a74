package sursa

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/wire"
)

// A keyring is where a client gets its API key.
type keyring struct {
	source func(context.Context) (string, error) // nil if the key is fixed

	mu     sync.Mutex
	latest *apiKey
	used   []string // the credentials of all that it has given out
}

var errBadAPIKey = errors.New("the API key source gave a bad key")

func (k *keyring) read(ctx context.Context) (*apiKey, error) {
	if k.source == nil {
		return k.latest, nil
	}
	text, err := k.source(ctx)
	if _, another := errors.AsType[*Error](err); another {
		err = errors.New(err.Error()) // its sentinels are not this call's
	}
	if err != nil {
		return nil, fmt.Errorf("reading the API key: %w", err)
	}
	key, err := k.accept(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadAPIKey, err)
	}
	return key, nil
}

func (k *keyring) accept(text string) (*apiKey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.latest != nil && k.latest.authorization()[len("Bearer "):] == text {
		return k.latest, nil
	}
	key, err := parseAPIKey(text)
	if err != nil {
		return nil, err
	}
	if k.latest = key; !slices.Contains(k.used, key.credential) {
		k.used = append(k.used, key.credential)
	}
	return key, nil
}

func (k *keyring) credentials() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.used
}

// authorized sends r under the API key of the moment. If Sursa refuses that and
// the source has another by then, r goes again where that cannot make a duplicate.
func (c *Client) authorized(ctx context.Context, r *request) result {
	if c.keyring.source == nil {
		return c.onceForGood(ctx, r)
	}
	first, err := c.keyring.read(ctx)
	if errors.Is(err, errBadAPIKey) {
		return unsent(r, reasonInvalid, err)
	} else if err != nil {
		return unsent(r, reasonNoAPIKey, err)
	}
	refused := c.onceForGood(ctx, r.under(first, 0))
	if refused.reason != reasonUnauthorized || refused.last.status() != http.StatusUnauthorized {
		return refused
	}
	second, err := c.keyring.read(ctx)
	if err != nil || second.credential == first.credential {
		return refused
	}
	if refused.verdict = afterRotation(refused.request, refused.verdict); refused.next != retryAtOnce {
		refused.cause = fmt.Errorf("the API key has been replaced, but this write cannot move to the new one: %w", ErrCredentialChanged)
		return refused
	} else if r.policy.MaxAttempts == 1 {
		return refused
	}
	again := r.under(second, refused.attempts)
	again.key.known = max(again.key.known, refused.known)
	res := c.onceForGood(ctx, again)
	res.lateUntil = latest(res.lateUntil, refused.lateUntil)
	return res
}

// under returns r with an API key, after so many attempts under another.
func (r request) under(k *apiKey, attempts int) *request {
	r.apiKey, r.earlierAttempts = k, attempts
	return &r
}

type apiKey struct {
	authorization func() string // a func, so that no way of printing a Client shows it
	credential    string        // a one-way fingerprint, which tickets store
}

func parseAPIKey(key string) (*apiKey, error) {
	switch key = trimSetting(key); {
	case key == "":
		return nil, errors.New("no API key: set SURSA_API_KEY or give WithAPIKey one that is not empty")
	case strings.HasPrefix(strings.ToLower(key), "bearer "):
		return nil, errors.New(`invalid API key: leave out "Bearer ", which the client adds`)
	case strings.Trim(key, `"'`) != key:
		return nil, errors.New("invalid API key: leave out the quotes around it")
	case strings.ContainsFunc(key, wire.NeedsEscaping):
		return nil, errors.New("invalid API key: it holds a space, a line break or a character outside ASCII")
	}
	authorization, sum := "Bearer "+key, sha256.Sum256([]byte("sursa-go credential:"+key))
	return &apiKey{func() string { return authorization }, hex.EncodeToString(sum[:16])}, nil
}
