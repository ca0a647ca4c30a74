package call

import (
	"errors"
	"net/http"

	"github.com/sursa-go/sursa/internal/wire"
)

// This file is the whole decision: what an answer means, what is then known of
// the write, and what to do next. Its functions are pure.

// Knowledge is what is known of a write.
type Knowledge uint8

// What can be known, from least to most.
const (
	NeverRan             Knowledge = iota
	PerhapsByEarlierRun            // a bare caller's key, whose past we cannot see
	PerhapsByEarlierCall           // a ticket or a ledger entry says that it was sent
	PerhapsByThisCall
	TurnedDown // Sursa holds a rejection, or another request, under the key
	Done
)

// Unknown reports that the write may or may not have taken effect.
func (k Knowledge) Unknown() bool { return k > NeverRan && k < TurnedDown }

// A Reason names how an attempt or a call ended. Observers see these words.
type Reason string

// The reasons.
const (
	OK          Reason = "ok"
	AlreadyGone Reason = "already_gone"
	Recalled    Reason = "recalled"

	// Before anything is sent.
	NoAPIKey     Reason = "no_api_key"
	NotAdopted   Reason = "not_adopted"
	LedgerFailed Reason = "ledger_failed"
	AlreadyUsed  Reason = "already_used" // the ledger has another request under the key as done
	StillOpen    Reason = "still_open"   // or as sent
	KeyRejected  Reason = "key_rejected" // or as rejected
	Unclaimed    Reason = "unclaimed"
	EarlierWrite Reason = "earlier_write"

	// With no answer that we can use.
	Canceled       Reason = "canceled"
	Overtaken      Reason = "overtaken"
	KeyUnsafe      Reason = "key_unsafe"
	InvalidRequest Reason = "invalid_request"
	BadPeer        Reason = "bad_peer"
	NoConnection   Reason = "no_connection"
	UnusableAnswer Reason = "unusable_answer"
	Timeout        Reason = "timeout"
	ConnectionLost Reason = "connection_lost"

	// With an answer that is no success.
	ReplayedRejection Reason = "replayed_rejection"
	Mismatch          Reason = "mismatch"
	InProgress        Reason = "in_progress"
	RateLimited       Reason = "rate_limited"
	Redirect          Reason = "redirect"
	Unsupported       Reason = "unsupported"
	ServerError       Reason = "server_error"
	Unauthorized      Reason = "unauthorized"
	Rejected          Reason = "rejected"
)

// A Move is what the loop does next, if the policy allows.
type Move uint8

// The moves.
const (
	Stop        Move = iota
	GiveUp           // stop, though the same call may succeed later
	AskOnceMore      // at once, for the replay of a rejection
	RetryAtOnce      // the first time; then like RetryLater
	RetryLater       // wait, and use up an attempt
	WaitOut          // wait, at the cost of time only
)

// A Verdict is what an answer means for its call.
type Verdict struct {
	Reason Reason
	Known  Knowledge
	Next   Move
}

// A Situation is what the loop knows when an answer comes.
type Situation struct {
	Known         Knowledge
	AskedOnceMore bool
	// HasWorked says that the client has had a 2xx, so its settings are right.
	HasWorked bool
}

// MeaningOf names an answer. The first row that matches wins.
func MeaningOf(a *Answer) Reason {
	switch status := a.Status(); {
	case a.Err == nil && status/100 == 2:
		return OK
	case a.Abandoned:
		return Canceled
	case IsKeyUnsafe(a.Err):
		return KeyUnsafe
	case wire.IsUnsendable(a.Err):
		return InvalidRequest
	case wire.IsBadPeer(a.Err):
		return BadPeer
	case errors.Is(a.Err, ErrRedirected):
		return Redirect
	case errors.Is(a.Err, ErrUnusable):
		return UnusableAnswer
	case a.Response == nil && !a.Unanswered:
		return NoConnection
	case errors.Is(a.Err, ErrTimeout):
		return Timeout
	case a.Err != nil:
		return ConnectionLost
	case status/100 == 4 && a.Replayed():
		return ReplayedRejection
	case a.Problem.InProgress:
		return InProgress
	case status == 409 && a.Problem.Code == wire.CodeMismatch:
		return Mismatch
	case status == 429:
		return RateLimited
	case status/100 == 3: // following it could swap the write for a GET
		return Redirect
	case status == 501, status == 505, status < 200:
		return Unsupported
	case status == 408, status >= 500:
		return ServerError
	case a.RefusesCaller(): // the key may never have been looked up
		return Unauthorized
	}
	return Rejected
}

// Decide gives the verdict on an answer. The first row that matches wins.
func Decide(r *Request, s Situation, a *Answer) Verdict {
	why, known := MeaningOf(a), AfterSending(r.Endpoint, s.Known, a)
	perhapsSent := known == PerhapsByEarlierCall || known == PerhapsByThisCall
	mayAsk := r.Safety == StoresAnswer && !s.AskedOnceMore
	switch {
	case why == OK:
		return Verdict{why, Done, Stop}
	case why == Rejected && r.Gives == Removal && perhapsSent && a.NotFound():
		return Verdict{AlreadyGone, Done, Stop}
	case (why == ReplayedRejection || why == Mismatch) && r.Keyed():
		return Verdict{why, TurnedDown, Stop}
	case why == Rejected && r.Keyed() && !perhapsSent && a.FromSursa():
		return Verdict{why, TurnedDown, Stop}
	case why == Rejected && perhapsSent && mayAsk:
		return Verdict{why, known, AskOnceMore}
	case a.Status() == http.StatusForbidden && why == Unauthorized && a.FromSursa() && r.Key.InLedger() && mayAsk:
		// If Sursa has stored it, the ledger must know, or the key stays spoilt after the rights are mended.
		return Verdict{why, known, AskOnceMore}
	case why == Canceled, why == KeyUnsafe:
		return WithoutAnswer(known, why)
	case why == NoConnection && wire.IsUnknownHost(a.Err) && !s.HasWorked:
		return Verdict{BadPeer, known, Stop}
	case isOutage(why, a) && s.HasWorked && r.Policy.MaxAttempts == 0:
		return Verdict{why, known, WaitOut}
	case why == InProgress, why == RateLimited:
		return Verdict{why, known, WaitOut}
	case why == Timeout, why == ConnectionLost:
		return Verdict{why, known, RetryAtOnce}
	case why == NoConnection, why == ServerError:
		return Verdict{why, known, RetryLater}
	}
	return Verdict{why, known, Stop}
}

// AfterSending adds what one request may have done, be it an attempt or a probe.
func AfterSending(e Endpoint, before Knowledge, a *Answer) Knowledge {
	if e.Safety == OnlyReads {
		return NeverRan
	}
	switch MeaningOf(a) {
	case OK, InProgress, ServerError, Redirect, Unsupported:
		return PerhapsByThisCall
	}
	answerIsSpoilt := a.Response != nil && a.Err != nil
	if answerIsSpoilt || a.Unanswered {
		return PerhapsByThisCall
	}
	return before
}

// WithoutAnswer is the verdict on a call that ends for a reason on our own side.
func WithoutAnswer(known Knowledge, why Reason) Verdict {
	switch why {
	case KeyUnsafe:
		return Verdict{why, max(known, PerhapsByEarlierCall), Stop}
	case InvalidRequest, NotAdopted, Mismatch, AlreadyUsed, StillOpen, KeyRejected:
		return Verdict{why, known, Stop}
	}
	return Verdict{why, known, GiveUp}
}

// FromLedger is the verdict on a write that the ledger has as done. A caller who
// needs its answer gets an error, which must not tempt anyone to send it again.
func FromLedger(r *Request) Verdict {
	if r.Consume != nil {
		return Verdict{Recalled, PerhapsByEarlierCall, Stop}
	}
	return Verdict{Recalled, Done, Stop}
}

// SharedWithAnotherCall corrects a verdict once the ledger shows that another call has sent the same key.
func (v Verdict) SharedWithAnotherCall() Verdict {
	v.Known = max(v.Known, PerhapsByEarlierCall)
	return v
}

// MayYetRun corrects the verdict on a mismatch with a request that may still be running.
// Should that one fail, Sursa releases the key, and a late copy of this one runs.
func (v Verdict) MayYetRun() Verdict {
	v.Known = PerhapsByEarlierCall
	return v
}

// HoldsForAllCalls reports a verdict that came from Sursa's store of keys.
func (v Verdict) HoldsForAllCalls() bool {
	return v.Reason == ReplayedRejection || v.Reason == Mismatch
}

// AfterRotation is the verdict on a 401 once there is a new API key, under which
// Sursa knows nothing of the write's idempotency key.
func (v Verdict) AfterRotation(r *Request) Verdict {
	if r.Keyed() && v.Known != NeverRan {
		return Verdict{KeyUnsafe, v.Known, Stop}
	}
	return Verdict{v.Reason, v.Known, RetryAtOnce}
}

func isOutage(why Reason, a *Answer) bool {
	return why == NoConnection || (why == ServerError && a.Status() >= 502 && a.Status() <= 504)
}
