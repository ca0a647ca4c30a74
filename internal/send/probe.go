package send

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// A write whose answer vanished would hold its worker until the timeout. A
// stall probe is the same request sent again while the first stays open: Sursa
// answers it from its store if the work is done, and with a 409 if it is running.

var errOvertaken = errors.New("a stall probe was answered first")

// probing is the probes of one attempt.
type probing struct {
	prober  *prober
	flight  *flight
	number  int // of the attempt's own request
	load    load
	started time.Time
	ended   sync.WaitGroup

	answers   []*call.Answer // any winner first
	notBefore time.Time      // the latest time that a Retry-After asked to wait for
}

// accompany makes request number n within a time limit, and probes if it stalls.
func (p *prober) accompany(f *flight, n int, limit time.Duration) (a *call.Answer, others []*call.Answer) {
	r := f.request
	load := p.begin(len(r.Body))
	defer p.end(len(r.Body))
	if !r.Probed || r.Policy.DisableProbes || r.Policy.MaxAttempts == 1 {
		return f.transmitWithin(limit, n), nil
	}

	probes := &probing{prober: p, flight: f, number: n, load: load, started: time.Now()}
	probes.ended.Add(1)
	stall := p.stall(load.bytes)
	timer := time.AfterFunc(min(stall, limit), func() { // a healthy call needs no other timer
		defer probes.ended.Done()
		if stall >= limit {
			f.cancel(call.ErrTimeout)
			return
		}
		timeout := f.timeOutAfter(limit - time.Since(probes.started))
		defer timeout.Stop()
		probes.run()
	})
	first := f.transmit(n)
	if r.Safety != call.OnlyReads { // a read says nothing of how long a write takes
		p.learn(first, load, stall)
	}
	if timer.Stop() {
		return first, nil
	}

	f.cancel(context.Canceled)
	probes.ended.Wait()
	if !settles(first) && len(probes.answers) > 0 && settles(probes.answers[0]) {
		p.refund() // it took the place of a retry, so it added no load
		return probes.answers[0], append(probes.answers[1:], f.setAside(first))
	}
	first.RetryAfter = max(first.RetryAfter, time.Until(probes.notBefore))
	return first, probes.answers
}

// run sends probes until the flight ends, which it causes itself when one wins.
func (p *probing) run() {
	f, stall := p.flight, time.Since(p.started)
	intervals := newBackoff(2*stall, max(2*stall, f.request.Policy.MaxBackoff))
	arrivals, sent := make(chan *call.Answer), 0
	var due time.Time
	for f.ctx.Err() == nil {
		// Uploads that began since may be sharing the link.
		uploading := p.prober.stall(max(p.load.bytes, p.prober.bytesInFlight.Load())) - time.Since(p.started)
		// No timer is made that is already due: under testing/synctest and the
		// race detector, two of those at once can crash the Go runtime.
		if wait := max(uploading, time.Until(due), time.Until(p.notBefore)); wait > 0 {
			select {
			case <-f.ctx.Done():
			case <-time.After(wait):
			case a := <-arrivals:
				p.collect(a)
			}
			continue
		}
		due = time.Now().Add(intervals.NextBackOff())
		if f.request.CheckKey() == nil && f.request.CheckClaim() == nil && p.prober.spend() {
			sent++
			number := p.number + sent
			go func() { arrivals <- f.transmit(number) }()
		}
	}
	for len(p.answers) < sent {
		p.collect(<-arrivals)
	}
}

func (p *probing) collect(a *call.Answer) {
	a.Probe = true
	if settles(a) {
		p.answers = slices.Insert(p.answers, 0, a)
		p.flight.cancel(errOvertaken)
		return
	}
	p.answers = append(p.answers, p.flight.setAside(a))
	if a.RetryAfter > max(time.Until(p.notBefore), 0) {
		p.notBefore = time.Now().Add(a.RetryAfter)
	}
}

// settles reports a usable 2xx or a replay.
func settles(a *call.Answer) bool {
	why := call.MeaningOf(a)
	return why == call.OK || why == call.ReplayedRejection
}

// setAside marks an answer that does not end the attempt, if we were what cut it short.
func (f *flight) setAside(a *call.Answer) *call.Answer {
	if a.Err != nil && f.ctx.Err() != nil && !errors.Is(a.Err, call.ErrTimeout) {
		a.Err, a.Abandoned = context.Cause(f.ctx), true
	}
	return a
}

func reasonAside(a *call.Answer) call.Reason {
	if errors.Is(a.Err, errOvertaken) {
		return call.Overtaken
	}
	return call.MeaningOf(a)
}
