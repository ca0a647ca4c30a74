package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatemporal"
)

// Activities holds what must stay out of the history: the client and the records.
type Activities struct {
	client *sursa.Client // with a ledger that all workers share
	// load must give the same content on every attempt, or the call fails with a mismatch.
	load func(record int) sursa.TextCardParams
}

// A checkpoint says that every record before Next has ended. It only saves
// time: the ledger makes it safe to send a record again.
type checkpoint struct {
	Next     int
	Rejected []int
}

// ImportShard makes the cards of one shard, and returns the records that Sursa rejected.
func (a *Activities) ImportShard(ctx context.Context, shard Shard) ([]int, error) {
	p := &shardProgress{checkpoint: checkpoint{Next: shard.From}, ended: map[int]bool{}}
	if activity.HasHeartbeatDetails(ctx) {
		if err := activity.GetHeartbeatDetails(ctx, &p.checkpoint); err != nil {
			return nil, err
		}
	}
	from := p.Next
	defer p.keepBeating(ctx)()

	_, err := sursa.Batch(ctx,
		func(yield func(int, error) bool) {
			for record := from; record < shard.To; record++ {
				if !yield(record, nil) {
					return
				}
			}
		},
		strconv.Itoa,
		func(ctx context.Context, record int) (*sursa.Card, error) {
			return a.client.Cards.CreateText(ctx, a.load(record), sursa.WithDerivedKey(shard.Import, "record", strconv.Itoa(record)))
		},
		p.report, sursa.BatchLimits{Grace: 3 * time.Second})
	if p.Next < shard.To {
		return nil, sursatemporal.ApplicationError(cmp.Or(p.failure, err))
	}
	return p.Rejected, nil
}

type shardProgress struct {
	mu sync.Mutex
	checkpoint
	ended   map[int]bool // past Next; true if rejected
	failure error
}

func (p *shardProgress) report(record int, _ *sursa.Card, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !isRejection(err) {
		// Keep the gravest: one that no retry mends, else one that was sent.
		if p.failure == nil || !sursa.Retryable(err) || errors.Is(p.failure, sursa.ErrNotSent) {
			p.failure = err
		}
		return
	}
	p.ended[record] = err != nil
	for rejected, ok := p.ended[p.Next]; ok; rejected, ok = p.ended[p.Next] {
		if rejected {
			p.Rejected = append(p.Rejected, p.Next)
		}
		delete(p.ended, p.Next)
		p.Next++
	}
}

// isRejection reports a failure that lies in the record, and that no retry mends.
func isRejection(err error) bool {
	if sursa.Retryable(err) || errors.Is(err, sursa.ErrOutcomeUnknown) {
		return false
	}
	e, sent := errors.AsType[*sursa.Error](err)
	return !sent || errors.Is(e, sursa.ErrIdempotencyMismatch) || slices.Contains([]int{400, 409, 413, 422}, e.StatusCode)
}

// keepBeating goes by the clock, since one call may be retrying for minutes.
func (p *shardProgress) keepBeating(ctx context.Context) (stop func()) {
	beat := func() {
		p.mu.Lock()
		now := p.checkpoint
		p.mu.Unlock()
		activity.RecordHeartbeat(ctx, now)
	}
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-time.After(time.Second):
				beat()
			case <-stopped:
				beat()
				return
			}
		}
	})
	return func() {
		close(stopped)
		beating.Wait()
	}
}
