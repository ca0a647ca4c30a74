package call

import (
	"context"
	"time"
)

// A Claim is the right to write one record, which a mirror or Ensure holds in the
// ledger. It travels in the context, since a mirror's Target makes its own calls.
type Claim interface {
	// Cover makes the claim cover an attempt that starts now, or says why it cannot.
	Cover(ctx context.Context, attemptTimeout time.Duration) error
	// Check says at once why the claim does not cover a request that leaves now.
	Check(attemptTimeout time.Duration) error
	// MayArriveUntil notes a request that got no answer.
	MayArriveUntil(time.Time)
}

type claimKey struct{}

// WithClaim puts the calls that are made with the returned context under a claim.
func WithClaim(ctx context.Context, c Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, c)
}

// ClaimIn returns the claim that ctx carries, or nil.
func ClaimIn(ctx context.Context) Claim {
	c, _ := ctx.Value(claimKey{}).(Claim)
	return c
}

// CheckClaim says why a copy that left now could undo a newer write.
func (r *Request) CheckClaim() error {
	if r.Claim == nil {
		return nil
	}
	return r.Claim.Check(r.Policy.AttemptTimeout)
}
