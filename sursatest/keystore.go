package sursatest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const keyLifetime = 24 * time.Hour

// A scopedKey keeps callers apart: two API keys that use one value do not meet.
type scopedKey struct{ apiKey, key string }

type keyEntry struct {
	request [sha256.Size]byte
	expires time.Time
	answer  *reply // nil while it runs
}

// once is the idempotency layer. Where Sursa's guide is silent it takes the
// reading that is hardest on a client: a key's 24 hours start with its first
// request, the query counts as part of the path, and a missing key is refused.
func (s *Server) once(x *exchange, run func() reply) reply {
	if len(x.Header.Values("Idempotency-Key")) == 0 {
		return problem(http.StatusBadRequest, "key_missing", "the simulator refuses a POST or PATCH with no Idempotency-Key; the guide does not say what Sursa does")
	}
	if !validKey(x.IdempotencyKey) {
		return documentedProblem(http.StatusBadRequest, "api.idempotency_key_invalid", "Idempotency-Key must be 1 to 255 printable ASCII characters")
	}
	key := scopedKey{x.APIKey, x.IdempotencyKey}
	request := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %x", x.Method, x.Path, x.Query, x.Header.Get("Content-Type"), sha256.Sum256(x.Body)))

	s.mu.Lock()
	now := time.Now().Add(s.clockOffset)
	if earlier := s.keys[key]; earlier != nil && now.Before(earlier.expires) {
		defer s.mu.Unlock()
		return earlier.answerTo(request)
	}
	entry := &keyEntry{request: request, expires: now.Add(keyLifetime)}
	s.keys[key] = entry
	s.mu.Unlock()

	answer := run()

	s.mu.Lock()
	defer s.mu.Unlock()
	if answer.status < 500 && answer.status != http.StatusTooManyRequests {
		entry.answer = &answer
	} else if s.keys[key] == entry {
		delete(s.keys, key)
	}
	return answer
}

func (e *keyEntry) answerTo(request [sha256.Size]byte) reply {
	switch {
	case request != e.request:
		return documentedProblem(http.StatusConflict, "api.idempotency_mismatch", "this key was used for another request")
	case e.answer == nil:
		busy := documentedProblem(http.StatusConflict, "api.idempotency_in_progress", "the first request with this key is still running")
		busy.header.Set("Retry-After", "1")
		return busy
	}
	replay := *e.answer
	replay.replayed = true
	return replay
}

func validKey(key string) bool {
	return len(key) >= 1 && len(key) <= 255 && !strings.ContainsFunc(key, func(r rune) bool { return r < 0x20 || r > 0x7e })
}
