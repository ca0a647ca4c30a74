package sursa

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// waits works out the pauses of one operation and keeps it within MaxElapsed.
type waits struct {
	policy        *RetryPolicy
	since         time.Time
	backoff       *backoff.ExponentialBackOff // made at the first failure
	retriedAtOnce bool
}

func (w *waits) left() time.Duration {
	return w.policy.MaxElapsed - time.Since(w.since)
}

// next returns the pause before another attempt, or false if that would leave
// the attempt no more than reserve.
func (w *waits) next(ctx context.Context, retryAfter, reserve time.Duration, atOnce bool) (time.Duration, bool) {
	left := w.left() - reserve
	var wait time.Duration
	switch {
	case retryAfter > 0:
		if deadline, ok := ctx.Deadline(); ok {
			left = min(left, time.Until(deadline))
		}
		// The floor keeps a tiny Retry-After from making a hot loop.
		wait = max(retryAfter, min(w.policy.InitialBackoff, defaultPolicy.InitialBackoff))
		if wait < left {
			wait += min(jitter(wait), (left-wait)/2)
		}
	case atOnce && !w.retriedAtOnce:
		w.retriedAtOnce = true
	default:
		if w.backoff == nil {
			w.backoff = newBackoff(w.policy.InitialBackoff, w.policy.MaxBackoff)
		}
		wait = w.backoff.NextBackOff()
	}
	if wait >= left {
		return 0, false
	}
	return wait, true
}

// newBackoff draws each delay from the upper half of its step, so that limit is
// a true bound and callers that have reached it still spread out.
func newBackoff(initial, limit time.Duration) *backoff.ExponentialBackOff {
	middle := func(step time.Duration) time.Duration {
		step = min(step, math.MaxInt64/2) // leaves the library's sums room
		return step - step/4
	}
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(middle(initial)),
		backoff.WithMaxInterval(middle(limit)),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(1.0/3),
		backoff.WithMaxElapsedTime(0),
	)
}

// jitter keeps callers that were given one Retry-After from waking together.
func jitter(wait time.Duration) time.Duration {
	return rand.N(min(wait/10, time.Second) + 1)
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

// parseRetryAfter reads seconds or a date. Zero, the past and garbage give 0.
func parseRetryAfter(h http.Header) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if strings.Trim(value, "0123456789.") == "" {
		seconds, _ := strconv.ParseFloat(value, 64) // 0 for garbage, +Inf on overflow
		if nanos := math.Ceil(seconds * float64(time.Second)); nanos < math.MaxInt64 {
			return time.Duration(nanos)
		}
		return math.MaxInt64
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date")) // the server's clock, which made the date
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
