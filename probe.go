package sursa

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A write whose answer vanished would hold its worker until the timeout. A
// stall probe is the same request sent again while the first stays open: Sursa
// answers it from its store if the work is done, and with a 409 if it is running.

const (
	minStall       = 100 * time.Millisecond
	stallNoHistory = time.Second
	stallFactor    = 4 // times the typical attempt

	callsPerProbe = 10
	probesInHand  = 10
)

var errOvertaken = errors.New("a stall probe was answered first")

// A prober is what a client's calls share: how long an attempt typically takes,
// and a budget that keeps a slow server from being hit twice as hard.
type prober struct {
	mu      sync.Mutex
	typical time.Duration // 0 while there is no history
	credit  int           // in calls
}

func newProber() *prober { return &prober{credit: probesInHand * callsPerProbe} }

// begin returns how long an attempt may be open before it counts as stalled.
func (p *prober) begin(newCall bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if newCall {
		p.credit = min(p.credit+1, probesInHand*callsPerProbe)
	}
	return p.stall()
}

func (p *prober) stall() time.Duration {
	if p.typical == 0 {
		return stallNoHistory
	}
	return max(stallFactor*p.typical, minStall)
}

func (p *prober) learn(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.typical == 0 {
		p.typical = max(took, 1)
		return
	}
	// Capping a sample lets a lasting slowdown move the average within a few
	// dozen calls, while one outlier barely does.
	p.typical += (min(took, p.stall()) - p.typical) / 16
}

func (p *prober) spend() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.credit < callsPerProbe {
		return false
	}
	p.credit -= callsPerProbe
	return true
}

// sendWithProbes sends first, and probes if it stalls. It returns the answer
// that decides the attempt, having weighed and reported all the others.
func (op *operation) sendWithProbes(ctx context.Context, cancel context.CancelCauseFunc, first *answer) *answer {
	stall := op.prober.begin(first.number == 1)
	var probing struct {
		sync.WaitGroup
		winner    *answer
		notBefore time.Time
	}
	probing.Add(1)
	timer := time.AfterFunc(stall, func() {
		defer probing.Done()
		probing.winner, probing.notBefore = op.probe(ctx, cancel, stall)
	})
	op.send(ctx, first)
	if first.err == nil && first.status()/100 == 2 {
		op.prober.learn(time.Since(first.started))
	}
	if timer.Stop() {
		return first
	}

	cancel(context.Canceled)
	probing.Wait()
	switch {
	case probing.winner == nil:
		first.retryAfter = max(first.retryAfter, time.Until(probing.notBefore))
		return first
	case settles(first):
		op.setAside(ctx, probing.winner)
		return first
	}
	op.setAside(ctx, first)
	return probing.winner
}

// probe sends probes until ctx ends, which it causes itself when one wins, and
// joins them. It also returns the latest time that a Retry-After asked to wait for.
func (op *operation) probe(ctx context.Context, cancel context.CancelCauseFunc, stall time.Duration) (winner *answer, notBefore time.Time) {
	intervals := newBackoff(2*stall, max(2*stall, op.policy.MaxBackoff))
	var due time.Time
	answers, open := make(chan *answer), 0
	collect := func(a *answer) {
		open--
		if winner == nil && settles(a) {
			winner = a
			cancel(errOvertaken)
			return
		}
		op.setAside(ctx, a)
		if a.retryAfter > max(time.Until(notBefore), 0) {
			notBefore = time.Now().Add(a.retryAfter).Add(jitter(a.retryAfter))
		}
	}
	for ctx.Err() == nil {
		// No timer is made that is already due: under testing/synctest and the
		// race detector, two of those at once can crash the Go runtime.
		if wait := max(time.Until(due), time.Until(notBefore)); wait > 0 {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			case a := <-answers:
				collect(a)
			}
			continue
		}
		due = time.Now().Add(intervals.NextBackOff())
		if op.checkTicket() == nil && op.prober.spend() {
			open++
			a := op.newAnswer()
			a.probe = true
			go func() {
				op.send(ctx, a)
				answers <- a
			}()
		}
	}
	for open > 0 {
		collect(<-answers)
	}
	return winner, notBefore
}

// settles reports a whole 2xx or a replay.
func settles(a *answer) bool { return decide(a).effect == settled }

// setAside accounts for an answer that does not decide the attempt. It counts
// towards doubt like any other.
func (op *operation) setAside(ctx context.Context, a *answer) {
	a.abandoned = a.err != nil && ctx.Err() != nil && !errors.Is(a.err, errTimeout)
	reason := op.weigh(a).reason
	if a.abandoned && errors.Is(context.Cause(ctx), errOvertaken) {
		reason = "overtaken"
	}
	op.observeAttempt(ctx, a, reason, false, 0)
}
