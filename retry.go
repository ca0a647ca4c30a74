package sursa

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// A loop makes attempts until there is a verdict or the policy says to stop.
type loop struct {
	base       http.RoundTripper
	observers  observers
	prober     prober
	workedWith atomic.Pointer[apiKey] // that of the latest 2xx
}

func (l *loop) run(ctx context.Context, r *request) result {
	var (
		res      = result{request: r, verdict: verdict{known: r.key.known}, attempts: r.earlierAttempts}
		pace     = pace{request: r}
		signedBy atomic.Pointer[string]
	)
	for {
		if why, err := obstacle(ctx, r); err != nil {
			res.verdict, res.cause = withoutAnswer(res.known, why), err
			return res
		}
		if res.known != perhapsByThisCall {
			signedBy.Store(nil) // nothing has run under the API key of earlier attempts
		}
		a, probes := l.attempt(ctx, r, res.attempts+1, pace.timeLeft(), &signedBy)
		for _, other := range probes {
			res.count(other)
			res.known = afterSending(r.endpoint, res.known, other)
			l.observers.attempted(ctx, r, other, other.reasonAside(), false, 0)
		}
		res.count(a)
		res.cause, res.knownBefore = a.err, res.known
		res.verdict = decide(r.endpoint, situation{
			known: res.known, askedOnceMore: pace.askedOnceMore,
			hasWorked: l.workedWith.Load() != nil, attemptsAreSet: r.policy.MaxAttempts != 0,
		}, a)
		if res.reason == reasonOK {
			l.workedWith.Store(r.apiKey)
		}

		wait, again := pace.after(ctx, a, res.verdict)
		l.observers.attempted(ctx, r, a, res.reason, again, wait)
		if !again {
			return res
		}
		sleep(ctx, wait)
	}
}

// obstacle says why no request may leave now.
func obstacle(ctx context.Context, r *request) (reason, error) {
	if err := r.checkKey(); err != nil {
		return reasonKeyUnsafe, err
	}
	if ctx.Err() != nil {
		return reasonCanceled, contextError(ctx)
	}
	return "", nil
}

// count adds one request to the result.
func (res *result) count(a *answer) {
	res.attempts++
	if a.response != nil {
		res.last, res.retryAfter = a, a.retryAfter
	}
	if late := lateness(a, res.request.policy.AttemptTimeout); late > 0 {
		res.lateUntil = latest(res.lateUntil, time.Now().Add(late))
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
