package sursasync

import (
	"context"
	"errors"
	"fmt"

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

func (s *session) addressOf(id string) store.Address {
	at := store.Address{Account: s.Ledger.account, Key: s.Prefix + id}
	if s.Target != nil {
		at.Space = s.id
	}
	return at
}

// withAdvice says what to do about an error of the ledger.
func withAdvice(err error) error {
	_, refused := errors.AsType[refusal](err)
	switch {
	case err == nil, refused:
		return err
	case errors.Is(err, once.ErrNotAdopted):
		return refusal{fmt.Errorf("%w; %s", err, call.AdviceOnAdopting)}
	case errors.Is(err, keys.ErrBadAPIKey), errors.Is(err, store.ErrUnfinished), errors.Is(err, store.ErrReadOnly):
		return refusal{err}
	}
	return &claim.LedgerError{Err: err}
}

// checkAPIKey refuses one that the ledger does not know. A dry run does without one.
func (s *session) checkAPIKey(ctx context.Context) error {
	err := s.account.Check(ctx)
	if s.DryRun && !errors.Is(err, once.ErrNotAdopted) {
		return nil
	}
	return err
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
		next.ID, next.Stamp = s.id, once.NewStamp()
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
