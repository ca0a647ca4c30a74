package once

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
)

// InLedger is the step that sends a request unless the ledger knows how it ended,
// and records how it ends. With no account, there is no such step.
func InLedger(account *Account, next call.Step) call.Step {
	if account == nil {
		return next
	}
	return (&ledgerStep{Account: account, next: next}).run
}

type ledgerStep struct {
	*Account
	next call.Step
	// newKeys counts the latest calls in a row whose keys the ledger did not have.
	newKeys atomic.Int64
}

// After so many new keys, the next is taken to be new too. Its swap checks that, which spares a round trip.
const newKeysToExpectMore = 8

func (s *ledgerStep) run(ctx context.Context, r *call.Request) call.Result {
	keyIsRandom := r.Key.Known == call.NeverRan
	if !r.Keyed() || keyIsRandom {
		return s.next(ctx, r)
	}
	hash := HashRequest(r.Method, r.Target.EscapedPath, r.Target.Query, r.Body)
	for guessing := s.expectsToBeNew(r); ; guessing = false {
		name, entry, covered, err := s.lookUp(ctx, r, guessing)
		if err != nil {
			return Failure(ctx, r, err)
		}
		if !covered {
			return call.Unsent(underEntry(*r, name, entry, call.PerhapsByEarlierCall), call.KeyUnsafe, keys.ErrCredentialChanged)
		}
		switch entry.rulingOn(r, hash) {
		case recall:
			return s.recall(ctx, underEntry(*r, name, entry, call.PerhapsByEarlierCall), entry)
		case refuse:
			return usedForAnother(underEntry(*r, name, entry, call.NeverRan), entry)
		case send:
		}

		claimed, known := entry.sending(r, hash, s.host)
		sent := underEntry(*r, name, claimed, known)
		// A ticket that is too old is recorded all the same, so that a person can mark it.
		if err := sent.CheckKey(); err != nil && entry.Version != 0 {
			return call.Unsent(sent, call.KeyUnsafe, err)
		}
		stored, err := Swap(ctx, s.store, name, &claimed)
		if err != nil && guessing { // so we do not know the key's past
			return Failure(ctx, r, err)
		} else if err != nil {
			return Failure(ctx, sent, err)
		}
		if stored {
			res := s.next(ctx, sent)
			s.record(ctx, &res, claimed, hash, entry.Request)
			return res
		}
	}
}

func (s *ledgerStep) expectsToBeNew(r *call.Request) bool {
	_, mayBeUnderAnotherName := keys.FirstGeneration(r.Key.Key)
	return s.newKeys.Load() >= newKeysToExpectMore && !mayBeUnderAnotherName
}

// lookUp returns r's entry and the name that it is under. covered is false if
// the entry tells of a write in an organisation that may not be r's.
func (s *ledgerStep) lookUp(ctx context.Context, r *call.Request, guessing bool) (name string, entry Entry, covered bool, err error) {
	if err := s.admit(ctx, r.APIKey); err != nil {
		return "", entry, false, err
	}
	if guessing {
		return r.Key.Key, Entry{}, true, nil
	}
	name, entry, err = s.load(ctx, r.Key.Key)
	if err == nil && entry.Version == 0 {
		s.newKeys.Add(1)
	} else {
		s.newKeys.Store(0)
	}
	if err != nil || entry.Host == "" || entry.State == NotDone {
		return name, entry, true, err
	}
	covered, err = s.covers(ctx, Member{entry.Credential, entry.Host})
	return name, entry, covered, err
}

// load also finds the entry by a later generation of its key, as an error's ticket has it.
func (s *ledgerStep) load(ctx context.Context, key string) (name string, entry Entry, err error) {
	if first, later := keys.FirstGeneration(key); later {
		entry, err = s.store.Load(ctx, first)
		if err != nil || keys.AtGeneration(first, entry.Generation) == key {
			return first, entry, err
		}
	}
	entry, err = s.store.Load(ctx, key)
	return key, entry, err
}

// underEntry returns r with the key that entry describes.
func underEntry(r call.Request, name string, entry Entry, known call.Knowledge) *call.Request {
	r.Key = call.Key{Ticket: entry.ticket(name), Known: known, Derived: r.Key.Derived, LedgerName: name}
	return &r
}

// recall answers for a write that is done, from the ledger unless the caller needs Sursa's replay.
func (s *ledgerStep) recall(ctx context.Context, r *call.Request, entry Entry) call.Result {
	if entry.mayAskForReplay(r, s.host) {
		res := s.next(ctx, r)
		if res.Known == call.Done || (r.Consume != nil && res.Retryable()) {
			return res
		}
	}
	res := call.Result{Verdict: call.FromLedger(r), Request: r, RecordedID: entry.ID}
	if res.Known != call.Done {
		res.Cause = errors.New("the ledger has this call as done, but keeps no answers, and Sursa's could not be had")
	}
	return res
}

func usedForAnother(r *call.Request, entry Entry) call.Result {
	switch {
	case entry.State == NotDone:
		return call.Unsent(r, call.KeyRejected, fmt.Errorf("%w, whose card has been deleted", call.ErrMismatch))
	case entry.State == Taken:
		return call.Unsent(r, call.Mismatch, fmt.Errorf("%w, which the ledger never saw", call.ErrMismatch))
	case entry.State == Sent:
		res := call.Unsent(r, call.StillOpen, fmt.Errorf("%w, whose outcome the ledger does not have", call.ErrMismatch))
		if entry.Request == noOneRequest { // so this one may be among them
			res.Verdict = res.SharedWithAnotherCall()
		}
		return res
	case entry.ID == "":
		return call.Unsent(r, call.AlreadyUsed, fmt.Errorf("%w, which is done", call.ErrMismatch))
	}
	res := call.Unsent(r, call.AlreadyUsed, fmt.Errorf("%w, which is done and has the id %q", call.ErrMismatch, entry.ID))
	res.RecordedID = entry.ID
	return res
}

// Failure is the result of a request that was not sent, because the ledger gave err.
func Failure(ctx context.Context, r *call.Request, err error) call.Result {
	switch {
	case errors.Is(err, ErrNotAdopted):
		return call.Unsent(r, call.NotAdopted, err)
	case ctx.Err() != nil:
		return call.Unsent(r, call.Canceled, call.ContextError(ctx))
	}
	return call.Unsent(r, call.LedgerFailed, fmt.Errorf("nothing was sent, because the ledger failed: %w", err))
}

// record stores the verdict in place of claimed, the entry as this call wrote it. If
// the ledger fails, the entry stays as sent, and the result is still the true one.
func (s *ledgerStep) record(ctx context.Context, res *call.Result, claimed Entry, hash, earlier string) {
	ctx, release := call.WithGrace(ctx, Grace)
	defer release()
	if res.Known == call.Done {
		s.ring.NoteAccepted(res.Request.APIKey)
		if err := s.Join(ctx); !errors.Is(err, ErrNotAdopted) {
			res.LedgerErr = err
		}
	}
	if res.Reason == call.Mismatch && claimed.Request == noOneRequest && (res.CopyMayArrive || earlier == noOneRequest) {
		res.Verdict = res.MayYetRun()
	}
	settled := claimed.after(res, hash, earlier)
	if settled != claimed {
		res.LedgerErr = cmp.Or(s.settle(ctx, res, settled, hash), res.LedgerErr)
	}

	// The ledger knows what the other request was, which decides what the caller should do.
	switch {
	case res.Reason == call.Mismatch && settled.State == Sent:
		res.Reason = call.StillOpen
	case res.Reason == call.Mismatch && settled.State == NotDone:
		res.Reason = call.KeyRejected
	}
}

// settle stores a verdict. If another call has used the entry meanwhile, it does so
// only if the verdict holds for that call too.
func (s *ledgerStep) settle(ctx context.Context, res *call.Result, settled Entry, hash string) error {
	name := res.Request.Key.LedgerName
	for {
		if stored, err := Swap(ctx, s.store, name, &settled); stored || err != nil {
			return err
		}
		now, err := s.store.Load(ctx, name)
		res.Verdict = res.SharedWithAnotherCall()
		switch {
		case err != nil, now.State == Done:
			return err
		case res.Known == call.Done:
			settled.Version = now.Version
		case res.HoldsForAllCalls() && now.awaits(hash, settled.Generation):
			settled = now.after(res, hash, noOneRequest)
		default:
			return nil
		}
	}
}
