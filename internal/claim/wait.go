package claim

import (
	"context"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// patience is one call's wait for an earlier write.
type patience struct {
	began time.Time
}

const (
	firstPoll, longestPoll = 10 * time.Millisecond, time.Second
	// longestHope is how long to hope that a writer is alive and ends soon, if there is no time to outwait its claim.
	longestHope = 5 * time.Second
)

// await returns when the row is worth another look.
func (p *patience) await(ctx context.Context, row Row, onWait func(context.Context, time.Duration)) error {
	wait := time.Until(row.quietAt())
	fits := func(d time.Duration) bool { return d < call.WithinDeadline(ctx, d+1) }
	first := p.began.IsZero()
	if first {
		p.began = time.Now()
	}
	waited := time.Since(p.began)
	hopeful := row.Writers > 0 && fits(time.Until(row.LateUntil)) && waited < longestHope && fits(waited+2*firstPoll)
	if !fits(wait) && !hopeful {
		return &WaitError{wait}
	}
	if first {
		onWait(ctx, wait)
	}
	if row.Writers > 0 {
		wait = min(wait, max(firstPoll, waited/4), longestPoll)
	}
	call.Sleep(ctx, wait)
	return nil
}
