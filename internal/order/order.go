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
		ordered := r.Safety == call.Replaces || r.Method == http.MethodPatch
		if ordered {
			if retryAfter, err := k.awaitTurn(ctx, r, next); err != nil {
				res := call.Unsent(r, call.EarlierWrite, err)
				res.RetryAfter = retryAfter
				return res
			}
		}
		res := next(ctx, r)
		if r.Claim != nil && mayUndoALaterWrite(&res) {
			r.Claim.MayArriveUntil(res.LateUntil)
		}
		if !ordered || isSettledUnderItsKey(&res) {
			res.LateUntil = time.Time{}
		}
		k.holds.noteNames(&res)
		if ordered {
			k.holds.noteWrite(&res)
		}
		return res
	}
}

// isSettledUnderItsKey reports a write whose late copy would get the stored answer.
func isSettledUnderItsKey(res *call.Result) bool { return res.Request.Keyed() && !res.Known.Unknown() }

// mayUndoALaterWrite reports a call whose late copy could change the record that it is about.
func mayUndoALaterWrite(res *call.Result) bool {
	switch r := res.Request; {
	case r.Safety == call.OnlyReads, r.Makes != call.MakesNothingKnown, isGoneForGood(res):
		return false
	case r.ViaDo: // a Target's endpoint may store nothing, even if its call does not say so
		return true
	}
	return !isSettledUnderItsKey(res)
}

// isGoneForGood reports a deleted card or webhook. A new one gets another id.
func isGoneForGood(res *call.Result) bool {
	return res.Request.Gives == call.Removal && res.Known == call.Done
}

var errNoTime = errors.New("an earlier write to the same thing may still arrive, and this call has too little time to wait for it")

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
			return wait, errNoTime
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
