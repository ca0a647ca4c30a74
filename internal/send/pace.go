package send

import (
	"context"
	"math"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/sursa-go/sursa/internal/call"
)

// A pace applies the policy to one call's verdicts: whether to go again, and when.
type pace struct {
	request       *call.Request
	crowd         *Crowd
	spent         int           // attempts that count towards MaxAttempts
	streamed      time.Duration // which does not count towards MaxElapsed
	backoff       *backoff.ExponentialBackOff
	retriedAtOnce bool
	askedOnceMore bool
}

func (p *pace) timeLeft() time.Duration {
	return p.request.Policy.MaxElapsed - (time.Since(p.request.Started) - p.streamed)
}

func (p *pace) after(ctx context.Context, a *call.Answer, v call.Verdict) (wait time.Duration, again bool) {
	policy := &p.request.Policy
	if v.Next == call.RetryAtOnce || v.Next == call.RetryLater {
		p.spent++
	}
	switch {
	case v.Next == call.Stop, v.Next == call.GiveUp, policy.MaxAttempts == 1, p.spent >= policy.Attempts():
		return 0, false
	case p.request.Safety == call.Unrepeatable && v.Known.Unknown():
		return 0, false
	}

	p.streamed += a.Streamed
	left := p.timeLeft()
	if p.request.Safety != call.OnlyReads && v.Known != call.PerhapsByThisCall && a.Err == nil {
		left -= 2 * a.Took // an attempt that is cut short would turn "not done" into "unknown"
	}
	switch {
	case v.Next == call.AskOnceMore:
		p.askedOnceMore = true
	case a.RetryAfter > 0:
		left = call.WithinDeadline(ctx, left)
		wait = p.obey(a.RetryAfter, left)
	case v.Next == call.RetryAtOnce && !p.retriedAtOnce:
		p.retriedAtOnce = true
	default:
		wait = p.backOff()
	}
	if wait >= left {
		return 0, false
	}
	return wait, true
}

func (p *pace) obey(retryAfter, left time.Duration) time.Duration {
	// The floor keeps a tiny Retry-After from making a hot loop.
	wait := max(retryAfter, min(p.request.Policy.InitialBackoff, call.DefaultPolicy.InitialBackoff))
	if wait >= left {
		return wait
	}
	return wait + min(p.crowd.join(wait), (left-wait)/2)
}

func (p *pace) backOff() time.Duration {
	if p.backoff == nil {
		p.backoff = newBackoff(p.request.Policy.InitialBackoff, p.request.Policy.MaxBackoff)
	}
	return p.backoff.NextBackOff()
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
