package sursa

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// A pace applies the policy to one call's verdicts: whether to go again, and when.
type pace struct {
	request       *request
	spent         int           // attempts that count towards MaxAttempts
	streamed      time.Duration // which does not count towards MaxElapsed
	backoff       *backoff.ExponentialBackOff
	retriedAtOnce bool
	askedOnceMore bool
}

func (p *pace) timeLeft() time.Duration {
	return p.request.policy.MaxElapsed - (time.Since(p.request.started) - p.streamed)
}

func (p *pace) after(ctx context.Context, a *answer, v verdict) (wait time.Duration, again bool) {
	policy := &p.request.policy
	if v.next == retryAtOnce || v.next == retryLater {
		p.spent++
	}
	switch {
	case v.next == stop, v.next == giveUp, policy.MaxAttempts == 1, p.spent >= policy.attempts():
		return 0, false
	case p.request.safety == unrepeatable && v.known.unknown():
		return 0, false
	}

	p.streamed += a.streamed
	left := p.timeLeft()
	if p.request.safety != onlyReads && v.known != perhapsByThisCall && a.err == nil {
		left -= 2 * a.took // an attempt that is cut short would turn "not done" into "unknown"
	}
	switch {
	case v.next == askOnceMore:
		p.askedOnceMore = true
	case a.retryAfter > 0:
		left = withinDeadline(ctx, left)
		// The floor keeps a tiny Retry-After from making a hot loop.
		if wait = max(a.retryAfter, min(policy.InitialBackoff, defaultPolicy.InitialBackoff)); wait < left {
			wait += min(jitter(wait), (left-wait)/2)
		}
	case v.next == retryAtOnce && !p.retriedAtOnce:
		p.retriedAtOnce = true
	default:
		if p.backoff == nil {
			p.backoff = newBackoff(policy.InitialBackoff, policy.MaxBackoff)
		}
		wait = p.backoff.NextBackOff()
	}
	if wait >= left {
		return 0, false
	}
	return wait, true
}

func withinDeadline(ctx context.Context, d time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(d, time.Until(deadline))
	}
	return d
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

// withGrace returns a context that ends d after ctx does.
func withGrace(ctx context.Context, d time.Duration) (_ context.Context, release func()) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(late, d)
		cancel(context.Cause(ctx))
	})
	return late, func() {
		stop()
		cancel(nil)
	}
}
