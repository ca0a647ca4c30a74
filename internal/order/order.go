// Package order owns keeping a write behind an earlier one to the same card,
// webhook or document, while that one may still arrive.
package order

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// A Keeper keeps one client's writes in order.
type Keeper struct {
	// GetCard, under BaseURL, tells which external id a card has.
	GetCard call.Endpoint
	BaseURL url.URL
	OnWait  func(ctx context.Context, operation string, wait time.Duration)

	holds holds
}

// Keep is the step that holds a write back while a different one may still land on top of it.
func (k *Keeper) Keep(next call.Step) call.Step {
	return func(ctx context.Context, r *call.Request) call.Result {
		if r.Safety != call.Replaces && r.Method != http.MethodPatch {
			res := next(ctx, r)
			res.LateUntil = time.Time{} // a late copy of a read or a creation changes nothing
			k.holds.noteNames(&res)
			return res
		}
		if retryAfter, err := k.awaitTurn(ctx, r, next); err != nil {
			res := call.Unsent(r, call.EarlierWrite, err)
			res.RetryAfter = retryAfter
			return res
		}
		res := next(ctx, r)
		if r.Keyed() && !res.Known.Unknown() {
			res.LateUntil = time.Time{} // a late copy would get the stored answer
		}
		k.holds.noteNames(&res)
		k.holds.noteWrite(&res)
		return res
	}
}

// ErrNoTime is a write that cannot wait for an earlier one.
var ErrNoTime = errors.New("an earlier write to the same thing may still arrive, and this call has too little time to wait for it")

// awaitTurn returns nil once nothing is in r's way, or ctx has ended.
func (k *Keeper) awaitTurn(ctx context.Context, r *call.Request, next call.Step) (retryAfter time.Duration, err error) {
	for ctx.Err() == nil {
		obstacle := k.holds.inTheWayOf(r)
		wait := time.Until(obstacle.until)
		switch {
		case wait <= 0:
			return 0, nil
		case obstacle.cardToRead != "":
			err := k.readCard(ctx, r, obstacle.cardToRead, wait, next)
			if left := time.Until(obstacle.until); err != nil && left > 0 && ctx.Err() == nil {
				return left, fmt.Errorf("an earlier write may still arrive, and the read to tell whether it is to the same card failed: %w", err)
			}
		case wait >= call.WithinDeadline(ctx, r.TimeLeft()):
			return wait, ErrNoTime
		default:
			k.OnWait(ctx, r.Name, wait)
			call.Sleep(ctx, wait)
		}
	}
	return 0, nil
}

// readCard learns a card's external id, on behalf of write and for no longer than limit.
func (k *Keeper) readCard(ctx context.Context, write *call.Request, id string, limit time.Duration, next call.Step) error {
	target, err := wire.NewTarget(k.GetCard.Path, id)
	if err != nil {
		return err
	}
	read := &call.Request{
		Endpoint: k.GetCard, Target: target, URL: target.Under(k.BaseURL), ID: id,
		Headers: write.Headers, APIKey: write.APIKey, UserAgent: write.UserAgent,
		Policy: write.Policy, Started: time.Now(),
	}
	read.Policy.MaxElapsed = min(limit, write.TimeLeft())
	read.Probed = true // a write waits for it, so a lost answer must not cost a whole timeout
	res := next(ctx, read)
	switch {
	case res.Known == call.Done && res.Last.Resource != nil:
		k.holds.link(id, res.Resource().ExternalID)
	case res.Reason == call.Rejected && res.Last.NotFound():
		k.holds.link(id, "") // its id will name no other card
	case res.Last != nil && res.Cause == nil:
		return fmt.Errorf("the answer was %d", res.Last.Status())
	default:
		return errors.New(string(res.Reason)) // not its cause, which would pass for the write's
	}
	return nil
}
