package sursasync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A place is a [claim.Place] for one of the mirror's records.
type place struct {
	*session
	at store.Address
}

func (p place) Load(ctx context.Context) (claim.Row, error) {
	row, mirror, err := p.store.LoadRecord(ctx, p.at, p.id)
	if err == nil && mirror.Stamp == 0 && !p.DryRun {
		mirror, err = p.changeMirror(ctx, mirror, func(m store.Mirror) (store.Mirror, error) { return m, nil })
	}
	if err == nil {
		err = p.checkSettings(mirror)
	}
	if mirror.Holder != 0 {
		row.RunUnderWay = mirror.Runs
	}
	if err == nil && p.lock != nil {
		p.lock.notice(mirror)
	}
	return row, err
}

func (p place) Swap(ctx context.Context, old int64, row claim.Row) (bool, error) {
	return p.store.SwapRecord(ctx, p.at, old, row)
}

// written is how a task ended.
type written struct {
	Change
	// failedBefore says that the record's last write had failed too.
	failedBefore bool
	// broken is why no further record can be written.
	broken error
}

func (s *session) writeOne(ctx context.Context, t task) (Change, error) {
	if t.refusal == nil {
		t.refusal = withAdvice(s.checkAPIKey(ctx))
	}
	w := s.write(ctx, ctx, t)
	if w.Err == nil && w.broken != nil { // Sursa has it, but the record stays marked
		w.Err = passingError("sursasync: the write took effect, but run it again, because the ledger could not record that: " + w.broken.Error())
	}
	return w.Change, w.Err
}

var errNotOursToRemove = errors.New("the record is to be left as it is")

// write starts nothing once starting has ended, and lets what it has started go on until ctx does.
func (s *session) write(starting, ctx context.Context, t task) (w written) {
	if t.refusal != nil {
		return written{Change: Change{ExternalID: t.ExternalID, Action: t.action(t.known), Err: t.refusal}}
	}
	writer := claim.Writer{
		Place:          place{s, s.addressOf(t.ExternalID)},
		Intent:         claim.Intent{Write: t.write, Owner: s.id, Version: t.Version, Refresh: s.Refresh, RemovesByID: s.Target == nil},
		AttemptTimeout: s.client.AttemptTimeout,
		DryRun:         s.DryRun,
		OnWait:         func(ctx context.Context, wait time.Duration) { s.client.OnWait(ctx, "mirror.write", wait) },
		Admit:          func(ctx context.Context, row claim.Row) (claim.Row, error) { return s.admit(ctx, t, row) },
		Send: func(ctx context.Context, row claim.Row) claim.Outcome {
			outcome := s.sendInTurn(starting, ctx, t, row)
			if outcome.Err == nil {
				outcome, w.broken = s.join(ctx, outcome)
			}
			return outcome
		},
	}
	if t.listed {
		writer.Intent.Run = math.MaxInt64 // for a dry run, since which nothing has been touched
	}
	if s.lock != nil {
		writer.Intent.Run, writer.Lock = s.lock.run, s.lock
	}
	res, err := writer.Write(starting, ctx)

	w.Change = Change{ExternalID: t.ExternalID, Action: t.action(res.Found.Exists), CardID: cmp.Or(res.Row.ID, res.Found.ID), Err: err}
	w.failedBefore = res.Found.FailureReason != ""
	w.broken = cmp.Or(w.broken, res.Unrecorded)
	ledgerErr, ledgerFailed := errors.AsType[*claim.LedgerError](err)
	switch {
	case errors.Is(err, errNotOursToRemove):
		w.Action, w.Err = Keep, nil
	case ledgerFailed && starting.Err() != nil:
		w.Err = call.NotSent(call.ContextError(starting))
	case ledgerFailed:
		w.Err = withAdvice(ledgerErr.Err)
		w.broken = w.Err
	case err != nil:
	case res.Superseded:
		w.Action, w.CardID = Skip, res.Row.ID
	case !res.Needed:
		w.Action = Keep
	}
	return w
}

// join records the API key under which a write has succeeded. Until it has, the write
// must not count, or a trial in a sandbox would pass for the real thing.
func (s *session) join(ctx context.Context, outcome claim.Outcome) (_ claim.Outcome, broken error) {
	ctx, release := call.WithGrace(ctx, once.Grace)
	defer release()
	err := withAdvice(s.account.Join(ctx))
	if err != nil {
		return claim.Outcome{Err: fmt.Errorf("sursasync: %w: the write was sent, but does not count: %w", sursa.ErrOutcomeUnknown, err), LateUntil: outcome.LateUntil}, err
	}
	return outcome, nil
}
