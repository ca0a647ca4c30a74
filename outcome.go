package sursa

import (
	"errors"
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// This file is the whole decision: what an answer means, what is then known of
// the write, and what to do next. Its functions are pure.

// knowledge is what is known of a write.
type knowledge uint8

const (
	neverRan             knowledge = iota
	perhapsByEarlierRun            // a bare caller's key, whose past we cannot see
	perhapsByEarlierCall           // a ticket or a ledger entry says that it was sent
	perhapsByThisCall
	turnedDown // Sursa holds a rejection, or another request, under the key
	done
)

func (k knowledge) unknown() bool { return k > neverRan && k < turnedDown }

// A reason names how an attempt or a call ended. Observers see these words.
type reason string

const (
	reasonOK          reason = "ok"
	reasonAlreadyGone reason = "already_gone"
	reasonRecalled    reason = "recalled"

	// Before anything is sent.
	reasonNoAPIKey     reason = "no_api_key"
	reasonNotAdopted   reason = "not_adopted"
	reasonLedgerFailed reason = "ledger_failed"
	reasonAlreadyUsed  reason = "already_used" // the ledger has another request under the key as done
	reasonStillOpen    reason = "still_open"   // or as sent
	reasonEarlierWrite reason = "earlier_write"

	// With no answer that we can use.
	reasonCanceled     reason = "canceled"
	reasonOvertaken    reason = "overtaken"
	reasonKeyUnsafe    reason = "key_unsafe"
	reasonInvalid      reason = "invalid_request"
	reasonBadPeer      reason = "bad_peer"
	reasonNoConnection reason = "no_connection"
	reasonUnusable     reason = "unusable_answer"
	reasonTimeout      reason = "timeout"
	reasonLost         reason = "connection_lost"

	// With an answer that is no success.
	reasonReplayedRejection reason = "replayed_rejection"
	reasonMismatch          reason = "mismatch"
	reasonInProgress        reason = "in_progress"
	reasonRateLimited       reason = "rate_limited"
	reasonRedirect          reason = "redirect"
	reasonUnsupported       reason = "unsupported"
	reasonServerError       reason = "server_error"
	reasonUnauthorized      reason = "unauthorized"
	reasonRejected          reason = "rejected"
)

// A move is what the loop does next, if the policy allows.
type move uint8

const (
	stop        move = iota
	giveUp           // stop, though the same call may succeed later
	askOnceMore      // at once, for the replay of a rejection
	retryAtOnce      // the first time; then like retryLater
	retryLater       // wait, and use up an attempt
	waitOut          // wait, at the cost of time only
)

type verdict struct {
	reason reason
	known  knowledge
	next   move
}

// retryable includes a rejection of Sursa's that we could not ask after: a repeat brings its replay.
func (res *result) retryable() bool {
	return res.next != stop && (res.next != askOnceMore || res.last.fromSursa())
}

// A situation is what the loop knows when an answer comes.
type situation struct {
	known          knowledge
	askedOnceMore  bool
	hasWorked      bool // the client has had a 2xx, so its settings are right
	attemptsAreSet bool // the caller chose MaxAttempts
}

// meaningOf names an answer. The first row that matches wins.
func meaningOf(a *answer) reason {
	switch status := a.status(); {
	case a.err == nil && status/100 == 2:
		return reasonOK
	case a.abandoned:
		return reasonCanceled
	case isKeyUnsafe(a.err):
		return reasonKeyUnsafe
	case wire.IsUnsendable(a.err):
		return reasonInvalid
	case wire.IsBadPeer(a.err):
		return reasonBadPeer
	case errors.Is(a.err, errRedirected):
		return reasonRedirect
	case errors.Is(a.err, errUnusable):
		return reasonUnusable
	case a.response == nil && !a.unanswered:
		return reasonNoConnection
	case errors.Is(a.err, errTimeout):
		return reasonTimeout
	case a.err != nil:
		return reasonLost
	case status/100 == 4 && a.replayed():
		return reasonReplayedRejection
	case a.problem.InProgress:
		return reasonInProgress
	case status == 409 && a.problem.Code == wire.CodeMismatch:
		return reasonMismatch
	case status == 429:
		return reasonRateLimited
	case status/100 == 3: // following it could swap the write for a GET
		return reasonRedirect
	case status == 501, status == 505, status < 200:
		return reasonUnsupported
	case status == 408, status >= 500:
		return reasonServerError
	case status == 401, status == 403: // the key may never have been looked up
		return reasonUnauthorized
	}
	return reasonRejected
}

// decide gives the verdict on an answer. The first row that matches wins.
func decide(e endpoint, s situation, a *answer) verdict {
	why, known := meaningOf(a), afterSending(e, s.known, a)
	perhapsSent := known == perhapsByEarlierCall || known == perhapsByThisCall
	switch {
	case why == reasonOK:
		return verdict{why, done, stop}
	case why == reasonRejected && e.gives == removal && perhapsSent && a.fromSursa() && a.status() == http.StatusNotFound:
		return verdict{reasonAlreadyGone, done, stop}
	case (why == reasonReplayedRejection || why == reasonMismatch) && e.keyed():
		return verdict{why, turnedDown, stop}
	case why == reasonRejected && e.keyed() && !perhapsSent && a.fromSursa():
		return verdict{why, turnedDown, stop}
	case why == reasonRejected && e.safety == storesAnswer && perhapsSent && !s.askedOnceMore:
		return verdict{why, known, askOnceMore}
	case why == reasonCanceled, why == reasonKeyUnsafe:
		return withoutAnswer(known, why)
	case why == reasonNoConnection && wire.IsUnknownHost(a.err) && !s.hasWorked:
		return verdict{reasonBadPeer, known, stop}
	case isOutage(why, a) && s.hasWorked && !s.attemptsAreSet:
		return verdict{why, known, waitOut}
	case why == reasonInProgress, why == reasonRateLimited:
		return verdict{why, known, waitOut}
	case why == reasonTimeout, why == reasonLost:
		return verdict{why, known, retryAtOnce}
	case why == reasonNoConnection, why == reasonServerError:
		return verdict{why, known, retryLater}
	}
	return verdict{why, known, stop}
}

// afterSending adds what one request may have done, be it an attempt or a probe.
func afterSending(e endpoint, before knowledge, a *answer) knowledge {
	if e.safety == onlyReads {
		return neverRan
	}
	switch meaningOf(a) {
	case reasonOK, reasonInProgress, reasonServerError, reasonRedirect, reasonUnsupported:
		return perhapsByThisCall
	}
	if answerIsSpoilt := a.response != nil && a.err != nil; answerIsSpoilt || a.unanswered {
		return perhapsByThisCall
	}
	return before
}

// withoutAnswer is the verdict on a call that ends for a reason on our own side.
func withoutAnswer(known knowledge, why reason) verdict {
	switch why {
	case reasonKeyUnsafe:
		return verdict{why, max(known, perhapsByEarlierCall), stop}
	case reasonInvalid, reasonNotAdopted, reasonMismatch:
		return verdict{why, known, stop}
	}
	return verdict{why, known, giveUp}
}

// recalled is the verdict on a write that the ledger has as done. A caller who
// needs its answer gets an error, which must not tempt anyone to send it again.
func recalled(r *request) verdict {
	if r.consume != nil {
		return verdict{reasonRecalled, perhapsByEarlierCall, stop}
	}
	return verdict{reasonRecalled, done, stop}
}

// sharedWithAnotherCall corrects a verdict once the ledger shows that another call has sent the same write.
func sharedWithAnotherCall(v verdict) verdict {
	v.known = max(v.known, perhapsByEarlierCall)
	return v
}

// holdsForAllCalls reports a verdict that came from Sursa's store of keys.
func (v verdict) holdsForAllCalls() bool {
	return v.reason == reasonReplayedRejection || v.reason == reasonMismatch
}

// replaysAnUnseenRun reports a replay that no send we know of explains, so its key is older than we thought.
func (res *result) replaysAnUnseenRun() bool {
	return res.last.replayed() && res.knownBefore == neverRan && !res.last.unanswered
}

// afterRotation is the verdict on a 401 once there is a new API key, under which
// Sursa knows nothing of the write's idempotency key.
func afterRotation(r *request, v verdict) verdict {
	if r.keyed() && v.known != neverRan {
		return verdict{reasonKeyUnsafe, v.known, stop}
	}
	return verdict{v.reason, v.known, retryAtOnce}
}

func isOutage(why reason, a *answer) bool {
	return why == reasonNoConnection || (why == reasonServerError && a.status() >= 502 && a.status() <= 504)
}

// lateness is how long after it ended a request may still take effect.
func lateness(a *answer, attemptTimeout time.Duration) time.Duration {
	const leastAfterLoss = 5 * time.Second
	fromGateway := func(status int) bool { return a.status() == status && !a.fromSursa() }
	gaveUp := a.unanswered && a.response == nil && (a.abandoned || errors.Is(a.err, errTimeout))
	switch {
	case gaveUp, fromGateway(http.StatusGatewayTimeout), a.problem.InProgress:
		return attemptTimeout
	case a.unanswered, fromGateway(http.StatusBadGateway):
		return max(a.took, leastAfterLoss)
	}
	return 0
}

// misleads reports whether a bare Transport's caller would misread the last answer.
func misleads(res *result) bool {
	r, status := res.request, res.last.status()
	switch {
	case status == http.StatusMovedPermanently, status == http.StatusFound, status == http.StatusSeeOther:
		return r.safety != onlyReads // http.Client would follow it with a GET
	case r.safety == replaces || res.known != perhapsByThisCall:
		return false
	case status/100 == 3: // http.Client would follow it as a new request, and forget the earlier ones
		return res.attempts > 1 || res.last.unanswered
	}
	return status/100 == 4 && res.reason != reasonInProgress && res.reason != reasonServerError
}

// A blame says how far a failure reaches, which tells a job whether to go on.
type blame uint8

const (
	blameService blame = iota // other records may fail in the same way
	blameRecord               // it says nothing of the others
	blameCaller               // all will fail
)

func blameFor(v verdict, last *answer) blame {
	switch v.reason {
	case reasonKeyUnsafe, reasonEarlierWrite, reasonMismatch, reasonReplayedRejection, reasonAlreadyUsed, reasonStillOpen, reasonRecalled:
		return blameRecord
	case reasonNotAdopted:
		return blameCaller
	case reasonUnauthorized:
		if last.status() == http.StatusUnauthorized && v.next == stop {
			return blameCaller
		}
	case reasonRejected:
		// From a gateway, these three speak of the route and the others of the request.
		if status := last.status(); last.fromSursa() || (status != 404 && status != 405 && status != 407) {
			return blameRecord
		}
	}
	return blameService
}
