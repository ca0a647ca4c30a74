package sursatest

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"
)

// A Match picks requests. An empty field matches anything.
type Match struct {
	Method string
	// Path is as it was sent: escaped, and without the query.
	Path           string
	IdempotencyKey string
}

func (m Match) matches(r *Request) bool {
	return (m.Method == "" || m.Method == r.Method) &&
		(m.Path == "" || m.Path == r.Path) &&
		(m.IdempotencyKey == "" || m.IdempotencyKey == r.IdempotencyKey)
}

// A Rate is a fault and the share of requests, from 0 to 1, that meet it.
type Rate struct {
	Share float64
	Fault Fault
}

// A rule picks a fault for a request, or passes it on to the next rule.
type rule struct {
	match    Match
	scripted bool
	pick     func(*Request) (Fault, bool)
}

// Script gives each matching request the next of faults, until they run out.
// A zero Fault lets one request through. Where several rules match a request,
// the oldest that has a fault for it wins.
func (s *Server) Script(m Match, faults ...Fault) {
	s.addRule(m, true, func(*Request) (fault Fault, ok bool) {
		if ok = len(faults) > 0; ok {
			fault, faults = faults[0], faults[1:]
		}
		return fault, ok
	})
}

// Always gives fault to every matching request until stop is called.
func (s *Server) Always(m Match, fault Fault) (stop func()) {
	return s.addRule(m, false, func(*Request) (Fault, bool) { return fault, true })
}

// Randomly gives faults to matching requests at the given rates until stop is
// called. A draw depends only on the seed, the request's method, path and body,
// and how often those were seen before, so concurrent runs meet the same faults.
// It panics if a share is negative or they add up to more than 1.
func (s *Server) Randomly(m Match, seed uint64, rates ...Rate) (stop func()) {
	total := 0.0
	for _, rate := range rates {
		if total += rate.Share; !(rate.Share >= 0 && total <= 1+1e-9) {
			panic(fmt.Sprintf("sursatest: a share of %v is negative or takes the total past 1", rate.Share))
		}
	}
	seen := map[uint64]uint64{}
	return s.addRule(m, false, func(r *Request) (Fault, bool) {
		hash := fnv.New64a()
		hash.Write([]byte(r.Method + " " + r.Path))
		hash.Write(bytes.TrimSpace(r.Body))
		identity := hash.Sum64()
		seen[identity]++
		draw := rand.New(rand.NewPCG(seed^identity, seen[identity])).Float64()
		for _, rate := range rates {
			if draw -= rate.Share; draw < 0 {
				return rate.Fault, true
			}
		}
		return Fault{}, false
	})
}

func (s *Server) addRule(m Match, scripted bool, pick func(*Request) (Fault, bool)) (remove func()) {
	added := &rule{m, scripted, pick}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, added)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool { return r == added })
	}
}

// pickFault must be called with mu held.
func (s *Server) pickFault(r *Request) Fault {
	for _, rule := range s.rules {
		if rule.match.matches(r) {
			if fault, ok := rule.pick(r); ok {
				return fault
			}
		}
	}
	return Fault{}
}

// SetLatency makes every operation take d from now on. Replays take no time.
func (s *Server) SetLatency(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = d
}

// SetRateLimit answers 429 with "Retry-After: 1" to requests past perSecond,
// after a burst of as many. 0 is no limit.
func (s *Server) SetRateLimit(perSecond int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = rateLimit{perSecond: float64(perSecond), tokens: float64(perSecond), refilled: time.Now()}
}

type rateLimit struct {
	perSecond, tokens float64
	refilled          time.Time
}

func (l *rateLimit) allow() bool {
	if l.perSecond <= 0 {
		return true
	}
	now := time.Now()
	l.tokens, l.refilled = min(l.tokens+now.Sub(l.refilled).Seconds()*l.perSecond, l.perSecond), now
	if l.tokens < 1 {
		return false
	}
	l.tokens--
	return true
}
