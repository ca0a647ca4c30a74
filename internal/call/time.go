package call

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ContextError says why ctx has ended.
func ContextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case IsOfAnotherCall(cause): // as errgroup leaves it
		return fmt.Errorf("%w after another call failed", err)
	case errors.Is(cause, err):
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// WithinDeadline cuts d to what is left of ctx.
func WithinDeadline(ctx context.Context, d time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(d, time.Until(deadline))
	}
	return d
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

// WithGrace returns a context that ends d after ctx does.
func WithGrace(ctx context.Context, d time.Duration) (_ context.Context, release func()) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(late, d)
		cancel(context.Cause(ctx))
	})
	return late, func() {
		stop()
		cancel(nil)
	}
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// SurelyLeft is the time until t by the monotonic clock or the wall clock, whichever
// says less. The first stops while a machine sleeps, and the second can be set back.
func SurelyLeft(t time.Time) time.Duration { return min(time.Until(t), time.Until(t.Round(0))) }

// A Turns is a lock that so many can hold at once, and that a context can give up on.
type Turns chan struct{}

// NewTurns returns a lock for n holders.
func NewTurns(n int) Turns { return make(Turns, n) }

// Take waits for a turn, which the caller must [Turns.End].
func (t Turns) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ContextError(ctx)
	}
}

// End gives a turn back.
func (t Turns) End() { <-t }
