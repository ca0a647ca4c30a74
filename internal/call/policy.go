package call

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// A Policy is sursa.RetryPolicy. A zero field is the default.
type Policy struct {
	MaxAttempts                int
	AttemptTimeout             time.Duration
	MaxElapsed                 time.Duration
	InitialBackoff, MaxBackoff time.Duration
	DisableProbes              bool
}

// DefaultPolicy leaves MaxAttempts at zero, since a caller who sets it gets another rule for outages.
var DefaultPolicy = Policy{
	AttemptTimeout: time.Minute,
	MaxElapsed:     5 * time.Minute,
	InitialBackoff: 50 * time.Millisecond,
	MaxBackoff:     2 * time.Second,
}

// Attempts is how many attempts may fail.
func (p *Policy) Attempts() int { return cmp.Or(p.MaxAttempts, 12) }

// Check refuses a policy that makes no sense.
func (p Policy) Check() error {
	negative := func(field string) error {
		return fmt.Errorf("invalid RetryPolicy: %s is negative; leave it zero for the default", field)
	}
	switch {
	case p.MaxAttempts < 0:
		return negative("MaxAttempts")
	case p.AttemptTimeout < 0:
		return negative("AttemptTimeout")
	case p.MaxElapsed < 0:
		return negative("MaxElapsed")
	case p.InitialBackoff < 0:
		return negative("InitialBackoff")
	case p.MaxBackoff < 0:
		return negative("MaxBackoff")
	case p.MaxBackoff > 0 && p.InitialBackoff > p.MaxBackoff:
		return errors.New("invalid RetryPolicy: InitialBackoff is above MaxBackoff")
	}
	return nil
}

// Over fills p's zero fields from base. A backoff bound that p sets pushes
// base's other one out of its way.
func (p Policy) Over(base Policy) Policy {
	if p.MaxBackoff > 0 {
		base.InitialBackoff = min(base.InitialBackoff, p.MaxBackoff)
	} else if base.MaxBackoff > 0 {
		base.MaxBackoff = max(base.MaxBackoff, p.InitialBackoff)
	}
	return Policy{
		MaxAttempts:    cmp.Or(p.MaxAttempts, base.MaxAttempts),
		AttemptTimeout: cmp.Or(p.AttemptTimeout, base.AttemptTimeout),
		MaxElapsed:     cmp.Or(p.MaxElapsed, base.MaxElapsed),
		InitialBackoff: cmp.Or(p.InitialBackoff, base.InitialBackoff),
		MaxBackoff:     cmp.Or(p.MaxBackoff, base.MaxBackoff),
		DisableProbes:  p.DisableProbes || base.DisableProbes,
	}
}
