// Package send owns the last step of a call: making attempts, waiting between
// them, probing one that stalls, and reading each answer.
package send

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// A Loop makes attempts until there is a verdict or the policy says to stop.
type Loop struct {
	Base http.RoundTripper
	// OnAttempt hears of each request that has ended, before any wait.
	OnAttempt func(context.Context, *call.Request, Report)
	Crowd     *Crowd

	prober    prober
	hasWorked atomic.Bool
}

// A Report describes one request.
type Report struct {
	*call.Answer
	Reason    call.Reason
	WillRetry bool
	Wait      time.Duration
}

// Run is a [call.Step].
func (l *Loop) Run(ctx context.Context, r *call.Request) call.Result {
	var (
		res      = call.Result{Request: r, Verdict: call.Verdict{Known: r.Key.Known}, Attempts: r.EarlierAttempts}
		pace     = pace{request: r, crowd: l.Crowd}
		signedBy atomic.Pointer[string]
	)
	for {
		if why, err := obstacle(ctx, r); err != nil {
			res.Verdict, res.Cause = call.WithoutAnswer(res.Known, why), err
			return res
		}
		if res.Known != call.PerhapsByThisCall {
			signedBy.Store(nil) // nothing has run under the API key of earlier attempts
		}
		a, probes := l.attempt(ctx, r, res.Attempts+1, pace.timeLeft(), &signedBy)
		for _, other := range probes {
			count(&res, other)
			res.Known = call.AfterSending(r.Endpoint, res.Known, other)
			l.OnAttempt(ctx, r, Report{Answer: other, Reason: reasonAside(other)})
		}
		count(&res, a)
		res.Cause = a.Err
		res.Verdict = call.Decide(r, call.Situation{Known: res.Known, AskedOnceMore: pace.askedOnceMore, HasWorked: l.hasWorked.Load()}, a)
		if res.Reason == call.OK {
			l.hasWorked.Store(true)
		}

		wait, again := pace.after(ctx, a, res.Verdict)
		l.OnAttempt(ctx, r, Report{Answer: a, Reason: res.Reason, WillRetry: again, Wait: wait})
		if !again {
			return res
		}
		call.Sleep(ctx, wait)
	}
}

// obstacle says why no request may leave now.
func obstacle(ctx context.Context, r *call.Request) (call.Reason, error) {
	if err := r.CheckKey(); err != nil {
		return call.KeyUnsafe, err
	}
	if r.Claim != nil && ctx.Err() == nil {
		if err := r.Claim.Cover(ctx, r.Policy.AttemptTimeout); err != nil && ctx.Err() == nil {
			return call.Unclaimed, err
		}
	}
	if ctx.Err() != nil {
		return call.Canceled, call.ContextError(ctx)
	}
	return "", nil
}

// count adds one request to the result.
func count(res *call.Result, a *call.Answer) {
	res.Attempts++
	if a.Response != nil {
		res.Last, res.RetryAfter = a, a.RetryAfter
	}
	if late := a.Lateness(res.Request.Policy.AttemptTimeout); late > 0 {
		res.LateUntil = call.Latest(res.LateUntil, time.Now().Add(late))
		res.CopyMayArrive = true
	}
}
