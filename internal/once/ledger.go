package once

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
)

// InLedger is the step that sends a request unless the ledger knows how it ended,
// and records how it ends. With no account, there is no such step.
func InLedger(account *Account, next call.Step) call.Step {
	if account == nil {
		return next
	}
	return ledgerStep{account, next}.run
}

type ledgerStep struct {
	*Account
	next call.Step
}

func (s ledgerStep) run(ctx context.Context, r *call.Request) call.Result {
	keyIsRandom := r.Key.Known == call.NeverRan
	if !r.Keyed() || keyIsRandom {
		return s.next(ctx, r)
	}
	hash := HashRequest(r.Method, r.Target.EscapedPath, r.Target.Query, r.Body)
	for {
		name, entry, covered, err := s.lookUp(ctx, r)
		same := entry.Request == hash
		switch {
		case err != nil:
			return Failure(ctx, r, err)
		case !covered:
			return call.Unsent(underEntry(*r, name, entry, call.PerhapsByEarlierCall), call.KeyUnsafe, keys.ErrCredentialChanged)
		case entry.State == Done && same:
			return s.recall(ctx, underEntry(*r, name, entry, call.PerhapsByEarlierCall), entry)
		case entry.State == Done, entry.State == Sent && !same, entry.State == Taken && same:
			return usedForAnother(underEntry(*r, name, entry, call.NeverRan), entry)
		}

		claimed, known := s.sending(r, entry, hash)
		sent := underEntry(*r, name, claimed, known)
		if err := sent.CheckKey(); err != nil && entry.Version != 0 {
			return call.Unsent(sent, call.KeyUnsafe, err)
		}
		stored, err := Swap(ctx, s.store, name, &claimed)
		if err != nil {
			return Failure(ctx, sent, err)
		}
		if stored {
			return s.record(ctx, s.next(ctx, sent), name, claimed)
		}
	}
}

// HashRequest is a stored format.
func HashRequest(method, path, query string, body []byte) string {
	hash := sha256.New()
	hash.Write([]byte(method + " " + path + "?" + query + "\n"))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// lookUp returns r's entry and the name that it is under. covered is false if
// the entry tells of a write in an organisation that may not be r's.
func (s ledgerStep) lookUp(ctx context.Context, r *call.Request) (name string, entry Entry, covered bool, err error) {
	if err := s.admit(ctx, r.APIKey); err != nil {
		return "", entry, false, err
	}
	name, entry, err = s.load(ctx, r.Key.Key)
	if err != nil || entry.Host == "" || entry.State == NotDone {
		return name, entry, true, err
	}
	covered, err = s.covers(ctx, Member{entry.Credential, entry.Host})
	return name, entry, covered, err
}

// load also finds the entry by a later generation of its key, as an error's ticket has it.
func (s ledgerStep) load(ctx context.Context, key string) (name string, entry Entry, err error) {
	if first, later := keys.FirstGeneration(key); later {
		entry, err = s.store.Load(ctx, first)
		if err != nil || keys.AtGeneration(first, entry.Generation) == key {
			return first, entry, err
		}
	}
	entry, err = s.store.Load(ctx, key)
	return key, entry, err
}

// sending returns the entry to record before r leaves, and what is known of the write until then.
func (s ledgerStep) sending(r *call.Request, entry Entry, hash string) (Entry, call.Knowledge) {
	known := call.PerhapsByEarlierCall
	switch {
	case entry.Version == 0:
		entry.FirstAttemptAt, entry.Credential, entry.Host = r.Key.FirstAttemptAt, cmp.Or(r.Key.Credential, r.APIKey.Credential), s.host
		if r.Key.Known == call.PerhapsByEarlierRun { // the ledger would know of one
			known = call.NeverRan
		}
	case entry.State == NotDone:
		known, entry.FirstAttemptAt, entry.Credential, entry.Host = call.NeverRan, time.Now().UTC(), r.APIKey.Credential, s.host
		if entry.Rejected && entry.Request != hash && r.Key.Derived {
			entry.Generation, entry.Rejected = entry.Generation+1, false
		}
	}
	entry.State, entry.Operation, entry.Request = Sent, r.Name, hash
	return entry, known
}

// underEntry returns r with the key that entry describes.
func underEntry(r call.Request, name string, entry Entry, known call.Knowledge) *call.Request {
	r.Key = call.Key{
		Ticket:     keys.Ticket{Key: keys.AtGeneration(name, entry.Generation), FirstAttemptAt: entry.FirstAttemptAt, Credential: entry.Credential},
		Known:      known,
		Derived:    r.Key.Derived,
		LedgerName: name,
	}
	return &r
}

// recall answers for a write that is done. The ledger has only its id, so for
// anything but a new card, Sursa's replay is better while there is one.
func (s ledgerStep) recall(ctx context.Context, r *call.Request, entry Entry) call.Result {
	if r.Makes != call.MakesCard && entry.Host == s.host && !r.MayStoreNothing() {
		asking := *r
		if r.Consume == nil && r.Makes != call.MakesWebhook { // the answer has nothing that is worth a long wait
			asking.Policy.MaxElapsed = min(r.Policy.MaxElapsed, 10*time.Second)
		}
		if res := s.next(ctx, &asking); res.Known == call.Done || (r.Consume != nil && res.Retryable()) {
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
	switch entry.State {
	case Sent:
		return call.Unsent(r, call.StillOpen, fmt.Errorf("%w, whose outcome the ledger does not have", call.ErrMismatch))
	case Done:
		res := call.Unsent(r, call.AlreadyUsed, fmt.Errorf("%w, which is done and has the id %q", call.ErrMismatch, entry.ID))
		res.RecordedID = entry.ID
		return res
	}
	return call.Unsent(r, call.Mismatch, fmt.Errorf("%w, which the ledger never saw", call.ErrMismatch))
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

// record notes the verdict in entry, which is as this call wrote it. If the
// ledger fails, the entry stays as sent, and the result is still the true one.
func (s ledgerStep) record(ctx context.Context, res call.Result, name string, entry Entry) call.Result {
	ctx, release := call.WithGrace(ctx, Grace)
	defer release()
	hash := entry.Request
	switch {
	case res.Known == call.Done:
		s.ring.NoteAccepted(res.Request.APIKey)
		if err := s.Join(ctx); !errors.Is(err, ErrNotAdopted) {
			res.LedgerErr = err
		}
		entry.State, entry.ID = Done, res.MadeID()
		if res.Last.Replayed() && res.KnownBefore == call.NeverRan && !res.Last.Unanswered {
			entry.FirstAttemptAt = keys.Backdate(entry.FirstAttemptAt)
		}
	case errors.Is(res.Cause, keys.ErrAPIKeySwapped):
		entry.Credential = keys.NoCredential
	case res.Known.Unknown():
		return res
	case res.Reason == call.Mismatch && entry.Rejected:
		entry.State, entry.Request = NotDone, ""
	case res.Reason == call.Mismatch:
		entry.State, entry.FirstAttemptAt = Taken, keys.Backdate(entry.FirstAttemptAt)
	default:
		entry.State, entry.Rejected = NotDone, entry.Rejected || res.Known == call.TurnedDown
	}
	for {
		stored, err := Swap(ctx, s.store, name, &entry)
		var now Entry
		if err == nil && !stored { // another call has used the entry meanwhile
			now, err = s.store.Load(ctx, name)
		}
		res.LedgerErr = cmp.Or(err, res.LedgerErr)
		if err != nil || stored {
			return res
		}
		res.Verdict = res.SharedWithAnotherCall()
		sameWrite := now.State == Sent && now.Request == hash && now.Generation == entry.Generation
		if now.State == Done || (res.Known != call.Done && (!sameWrite || !res.HoldsForAllCalls())) {
			return res
		}
		entry.Version = now.Version
	}
}
