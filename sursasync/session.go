package sursasync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A session is one call of a mirror's method. It writes records by the rule of package claim.
type session struct {
	Mirror
	id      int64
	client  *inner.Parts
	store   *store.Store
	account *once.Account

	lock  *runLock   // nil outside a Run
	slots call.Turns // bounds the requests of a Run or Apply
}

func (m Mirror) newSession() (*session, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	return &session{
		Mirror: m, id: store.MirrorID(m.Ledger.account, m.Name),
		client: inner.Of(m.Client), store: m.Ledger.store, account: m.Ledger.usedBy(m.Client),
	}, nil
}

// A task is one write that a record may need.
type task struct {
	Record
	write claim.Write
	// listed says that it is from a Run's listing, or is missing from it.
	listed bool
	// known says that the ledger had the record when the run began.
	known bool
	// cardless says that it is a removal that only tidies the ledger, and so must delete nothing.
	cardless bool
	// refusal is why it cannot be written.
	refusal error
}

var errBadID = fmt.Errorf("sursasync: a record's ExternalID is empty, not UTF-8 or over %d bytes", store.MaxKeyBytes)

func (s *session) checkID(id string) error {
	if key := s.Prefix + id; id == "" || !utf8.ValidString(key) || !store.KeyFits(key) {
		return errBadID
	}
	return nil
}

func (s *session) taskFor(record Record, h *hasher) task {
	t := task{Record: record, write: claim.Write{Kind: claim.Content}, refusal: s.checkID(record.ExternalID)}
	switch {
	case t.refusal != nil:
	case record.Err != nil: // its sentinels say nothing of a write
		t.refusal = unreadable{record.Err}
	case s.Target != nil && record.Document == nil:
		t.refusal = errors.New("sursasync: the mirror has a Target, so each record needs a Document")
	case s.Target != nil:
		t.write.Hash, t.refusal = hashDocument(s.client, record.Document)
	case record.Document != nil:
		t.refusal = errors.New("sursasync: the record has a Document, but the mirror has no Target")
	default:
		t.write.Hash, t.refusal = h.hashCard(s.client, record.Params)
	}
	return t
}

type unreadable struct{ err error }

func (u unreadable) Error() string {
	return "sursasync: the record could not be read: " + u.err.Error()
}
func (u unreadable) Unwrap() error { return u.err }

func (s *session) removalOf(id string, version int64) task {
	t := task{Record: Record{ExternalID: id, Version: version}, write: claim.Write{Kind: claim.Removal}, refusal: s.checkID(id)}
	if !s.canDelete() {
		t.refusal = errNoDelete
	}
	return t
}

var errNoDelete = errors.New("sursasync: the mirror's Target has no Delete")

func (s *session) canDelete() bool { return s.Target == nil || s.Target.Delete != nil }

func (s *session) addressOf(id string) store.Address {
	at := store.Address{Account: s.Ledger.account, Key: s.Prefix + id}
	if s.Target != nil {
		at.Space = s.id
	}
	return at
}

// asOurs says what to do about an error of the ledger.
func asOurs(err error) error {
	_, refused := errors.AsType[refusal](err)
	switch {
	case err == nil, refused:
		return err
	case errors.Is(err, once.ErrNotAdopted):
		return refusal{fmt.Errorf("%w; %s", err, call.AdviceOnAdopting)}
	case errors.Is(err, keys.ErrBadAPIKey):
		return refusal{err}
	}
	return &claim.LedgerError{Err: err}
}

// checkSettings refuses a mirror that would take other names in Sursa than it has had.
func (s *session) checkSettings(stored store.Mirror) error {
	switch {
	case stored.Stamp == 0:
	case stored.Prefix != s.Prefix:
		return refusal{fmt.Errorf("sursasync: the mirror %q has the Prefix %q, and with %q it would make every card again", s.Name, stored.Prefix, s.Prefix)}
	case stored.HasTarget && s.Target == nil:
		return refusal{fmt.Errorf("sursasync: the mirror %q has a Target; give a mirror of cards a name of its own", s.Name)}
	case !stored.HasTarget && s.Target != nil:
		return refusal{fmt.Errorf("sursasync: the mirror %q is one of cards; give a mirror with a Target a name of its own", s.Name)}
	}
	return nil
}

// changeMirror stores a step on the mirror's row, which was last seen as stored. It makes the row if there is none.
func (s *session) changeMirror(ctx context.Context, stored store.Mirror, step func(store.Mirror) (store.Mirror, error)) (store.Mirror, error) {
	for {
		if err := s.checkSettings(stored); err != nil {
			return stored, err
		}
		next, err := step(stored)
		if err != nil || (next == stored && stored.Stamp != 0) {
			return stored, err
		}
		next.ID, next.Stamp = s.id, once.NewVersion()
		next.Account, next.Name, next.Prefix, next.HasTarget = s.Ledger.account, s.Name, s.Prefix, s.Target != nil
		if swapped, err := s.store.SwapMirror(ctx, stored.Stamp, next); swapped {
			return next, nil
		} else if err != nil {
			return stored, err
		}
		latest, err := s.store.LoadMirror(ctx, s.id)
		if err != nil {
			return stored, err
		}
		stored = latest
	}
}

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
		t.refusal = asOurs(s.account.Check(ctx))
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
		w.Err = asOurs(ledgerErr.Err)
		w.broken = w.Err
	case err != nil:
	case res.Superseded:
		w.Action, w.CardID = Skip, res.Row.ID
	case !res.Needed:
		w.Action = Keep
	}
	return w
}

func (t task) action(cardExists bool) Action {
	switch {
	case t.write.Kind == claim.Removal:
		return Delete
	case cardExists:
		return Update
	}
	return Create
}

// join records the API key under which a write has succeeded. Until it has, the write
// must not count, or a trial in a sandbox would pass for the real thing.
func (s *session) join(ctx context.Context, outcome claim.Outcome) (_ claim.Outcome, broken error) {
	ctx, release := call.WithGrace(ctx, once.Grace)
	defer release()
	err := asOurs(s.account.Join(ctx))
	if err != nil {
		return claim.Outcome{Err: fmt.Errorf("sursasync: %w: the write was sent, but does not count: %w", sursa.ErrOutcomeUnknown, err), LateUntil: outcome.LateUntil}, err
	}
	return outcome, nil
}
