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
	// MaxAttempts is 12 by default. Stall probes, 429s, "in progress" answers and
	// asking once more after a rejection do not use attempts up. Left at zero,
	// neither does an outage, once the client has had a success. With 1, the
	// client never repeats a request, and lets net/http repeat only a read or a
	// request that an HTTP/2 server has refused or called malformed.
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
	AttemptTimeout: time.Minute,
	MaxElapsed:     5 * time.Minute,
	InitialBackoff: 50 * time.Millisecond,
	MaxBackoff:     2 * time.Second,
}

func (p *RetryPolicy) attempts() int { return cmp.Or(p.MaxAttempts, 12) }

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

// over fills p's zero fields from base. A backoff bound that p sets pushes
// base's other one out of its way.
func (p RetryPolicy) over(base RetryPolicy) RetryPolicy {
	if p.MaxBackoff > 0 {
		base.InitialBackoff = min(base.InitialBackoff, p.MaxBackoff)
	} else if base.MaxBackoff > 0 {
		base.MaxBackoff = max(base.MaxBackoff, p.InitialBackoff)
	}
	return RetryPolicy{
		MaxAttempts:    cmp.Or(p.MaxAttempts, base.MaxAttempts),
		AttemptTimeout: cmp.Or(p.AttemptTimeout, base.AttemptTimeout),
		MaxElapsed:     cmp.Or(p.MaxElapsed, base.MaxElapsed),
		InitialBackoff: cmp.Or(p.InitialBackoff, base.InitialBackoff),
		MaxBackoff:     cmp.Or(p.MaxBackoff, base.MaxBackoff),
		DisableProbes:  p.DisableProbes || base.DisableProbes,
	}
}
