package sursa

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A write whose answer vanished would hold its worker until the timeout. A
// stall probe is the same request sent again while the first stays open: Sursa
// answers it from its store if the work is done, and with a 409 if it is running.

const (
	minStall       = 100 * time.Millisecond
	stallNoHistory = time.Second
	stallFactor    = 4 // times the typical attempt

	// Socket buffers hide an upload, so its time is worked out from the bytes in flight.
	instantBytes       = 16 << 10 // about what TCP sends before it first waits
	slowBytesPerSecond = 32 << 10

	callsPerProbe = 10
	probesInHand  = 10
)

var errOvertaken = errors.New("a stall probe was answered first")

// A prober is what a client's calls share: how long an attempt typically takes,
// and a budget that keeps a slow server from being hit twice as hard.
type prober struct {
	inFlight atomic.Int64 // bytes, of all open attempts

	mu           sync.Mutex
	typical      time.Duration // 0 while there is no history
	typicalBytes int64         // in flight when those attempts began
	debt         int           // in calls
}

// accompany makes request number n within a time limit, and probes if it stalls.
func (p *prober) accompany(f *flight, n int, limit time.Duration) (a *answer, others []*answer) {
	r := f.request
	load := p.inFlight.Add(int64(len(r.body)))
	defer p.inFlight.Add(-int64(len(r.body)))
	if !r.probed || r.policy.DisableProbes || r.policy.MaxAttempts == 1 {
		return f.transmitWithin(limit, n), nil
	}

	var probes struct {
		sync.WaitGroup
		answers   []*answer
		notBefore time.Time
	}
	probes.Add(1)
	started, stall := time.Now(), p.stall(load)
	timer := time.AfterFunc(min(stall, limit), func() { // a healthy call needs no other timer
		defer probes.Done()
		if stall >= limit {
			f.cancel(errTimeout)
			return
		}
		timeout := f.timeOutAfter(limit - time.Since(started))
		defer timeout.Stop()
		probes.answers, probes.notBefore = p.probe(f, n, load, started)
	})
	first := f.transmit(n)
	p.learn(first, load, stall)
	if timer.Stop() {
		return first, nil
	}

	f.cancel(context.Canceled)
	probes.Wait()
	if !settles(first) && len(probes.answers) > 0 && settles(probes.answers[0]) {
		p.refund() // it took the place of a retry, so it added no load
		return probes.answers[0], append(probes.answers[1:], f.setAside(first))
	}
	first.retryAfter = max(first.retryAfter, time.Until(probes.notBefore))
	return first, probes.answers
}

// probe sends probes until the flight ends, which it causes itself when one wins.
// It returns their answers, any winner first, and the latest time that a
// Retry-After asked to wait for.
func (p *prober) probe(f *flight, n int, load int64, started time.Time) (answers []*answer, notBefore time.Time) {
	stall := time.Since(started)
	intervals := newBackoff(2*stall, max(2*stall, f.request.policy.MaxBackoff))
	var due time.Time
	arrivals, sent := make(chan *answer), 0
	collect := func(a *answer) {
		if a.probe = true; settles(a) {
			answers = append([]*answer{a}, answers...)
			f.cancel(errOvertaken)
			return
		}
		answers = append(answers, f.setAside(a))
		if a.retryAfter > max(time.Until(notBefore), 0) {
			notBefore = time.Now().Add(a.retryAfter).Add(jitter(a.retryAfter))
		}
	}
	for f.ctx.Err() == nil {
		// Uploads that began since may be sharing the link.
		uploading := p.stall(max(load, p.inFlight.Load())) - time.Since(started)
		// No timer is made that is already due: under testing/synctest and the
		// race detector, two of those at once can crash the Go runtime.
		if wait := max(uploading, time.Until(due), time.Until(notBefore)); wait > 0 {
			select {
			case <-f.ctx.Done():
			case <-time.After(wait):
			case a := <-arrivals:
				collect(a)
			}
			continue
		}
		due = time.Now().Add(intervals.NextBackOff())
		if f.request.checkKey() == nil && p.spend() {
			sent++
			go func(number int) { arrivals <- f.transmit(number) }(n + sent)
		}
	}
	for len(answers) < sent {
		collect(<-arrivals)
	}
	return answers, notBefore
}

// settles reports a usable 2xx or a replay.
func settles(a *answer) bool {
	why := meaningOf(a)
	return why == reasonOK || why == reasonReplayedRejection
}

// setAside marks an answer that does not end the attempt, if we were what cut it short.
func (f *flight) setAside(a *answer) *answer {
	if a.err != nil && f.ctx.Err() != nil && !errors.Is(a.err, errTimeout) {
		a.err, a.abandoned = context.Cause(f.ctx), true
	}
	return a
}

func (a *answer) reasonAside() reason {
	if errors.Is(a.err, errOvertaken) {
		return reasonOvertaken
	}
	return meaningOf(a)
}

// stall is how long an attempt may be open, with load bytes in flight, before it is probed.
func (p *prober) stall(load int64) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	upload := time.Duration(max(load-instantBytes, 0)) * (time.Second / slowBytesPerSecond)
	if p.typical == 0 {
		return stallNoHistory + upload
	}
	usual := max(stallFactor*p.typical, minStall)
	// History shows that the link is at least this fast.
	scaled := float64(stallFactor*p.typical) * float64(load) / float64(p.typicalBytes)
	return max(usual, time.Duration(min(scaled, float64(usual+upload))))
}

func (p *prober) learn(a *answer, load int64, stall time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.number == 1 {
		p.debt = max(p.debt-1, 0)
	}
	switch load = max(load, instantBytes); {
	case a.err != nil || a.status()/100 != 2:
	case p.typical == 0:
		p.typical, p.typicalBytes = max(a.took, 1), load
	default:
		// Capping a sample lets a lasting slowdown move the average within a few
		// dozen calls, while one outlier barely does.
		p.typical += (min(a.took, stall) - p.typical) / 16
		p.typicalBytes += (load - p.typicalBytes) / 16
	}
}

func (p *prober) refund() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.debt = max(p.debt-callsPerProbe, 0)
}

func (p *prober) spend() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.debt > (probesInHand-1)*callsPerProbe {
		return false
	}
	p.debt += callsPerProbe
	return true
}
