package sursa

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// RetryPolicy bounds the work spent on one call. A zero field is the default.
// Which failures are retried is inferred: Sursa's guide does not list them.
type RetryPolicy struct {
	// MaxAttempts is 12 by default. Stall probes, 429s and "in progress"
	// answers do not use attempts up. With 1, exactly one request is made.
	MaxAttempts int
	// AttemptTimeout bounds one request and its answer, or the silence in an
	// event stream. It is 60 seconds by default.
	AttemptTimeout time.Duration
	// MaxElapsed bounds all attempts and waits together, but not the length
	// of an event stream. It is 5 minutes by default.
	MaxElapsed time.Duration
	// InitialBackoff is the first wait, which doubles up to MaxBackoff. Jitter
	// takes up to half off. They are 50 ms and 2 seconds by default.
	InitialBackoff, MaxBackoff time.Duration
	// DisableProbes turns stall probes off; see [WithStallProbes].
	DisableProbes bool
}

var defaultPolicy = RetryPolicy{
	MaxAttempts:    12,
	AttemptTimeout: time.Minute,
	MaxElapsed:     5 * time.Minute,
	InitialBackoff: 50 * time.Millisecond,
	MaxBackoff:     2 * time.Second,
}

func (p RetryPolicy) check() error {
	var negative string
	switch {
	case p.MaxAttempts < 0:
		negative = "MaxAttempts"
	case p.AttemptTimeout < 0:
		negative = "AttemptTimeout"
	case p.MaxElapsed < 0:
		negative = "MaxElapsed"
	case p.InitialBackoff < 0:
		negative = "InitialBackoff"
	case p.MaxBackoff < 0:
		negative = "MaxBackoff"
	case p.MaxBackoff > 0 && p.InitialBackoff > p.MaxBackoff:
		return errors.New("invalid RetryPolicy: InitialBackoff is above MaxBackoff")
	default:
		return nil
	}
	return fmt.Errorf("invalid RetryPolicy: %s is negative; leave it zero for the default", negative)
}

// over fills p's zero fields from base, which has none. A backoff bound that
// p sets pushes the other one out of its way.
func (p RetryPolicy) over(base RetryPolicy) RetryPolicy {
	maxBackoff := cmp.Or(p.MaxBackoff, max(base.MaxBackoff, p.InitialBackoff))
	return RetryPolicy{
		MaxAttempts:    cmp.Or(p.MaxAttempts, base.MaxAttempts),
		AttemptTimeout: cmp.Or(p.AttemptTimeout, base.AttemptTimeout),
		MaxElapsed:     cmp.Or(p.MaxElapsed, base.MaxElapsed),
		InitialBackoff: cmp.Or(p.InitialBackoff, min(base.InitialBackoff, maxBackoff)),
		MaxBackoff:     maxBackoff,
		DisableProbes:  p.DisableProbes || base.DisableProbes,
	}
}
