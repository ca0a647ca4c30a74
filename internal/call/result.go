package call

import (
	"net/http"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// A Result is how a request ended. Every step returns one.
type Result struct {
	Verdict
	// Request is as it was last sent.
	Request *Request
	// Last is the last answer that had a status.
	Last *Answer
	// Cause is set if the call failed for anything but that status.
	Cause      error
	Attempts   int
	RetryAfter time.Duration
	// LateUntil is when a request that got no answer can no longer take effect.
	LateUntil time.Time
	// CopyMayArrive says that there is such a request, even if it would change nothing.
	CopyMayArrive bool
	// RecordedID is from the ledger.
	RecordedID string
	// LedgerErr is why the verdict could not be recorded.
	LedgerErr error
}

// Unsent is the result of a request that a step did not pass on.
func Unsent(r *Request, why Reason, cause error) Result {
	return Result{Verdict: WithoutAnswer(r.Key.Known, why), Request: r, Cause: cause, Attempts: r.EarlierAttempts}
}

// Retryable reports whether the same call may succeed, or find out the result, later.
func (res *Result) Retryable() bool {
	if res.Next == AskOnceMore { // there was no attempt left for that, and a repeat brings the replay
		return res.Reason == Rejected && res.Last.FromSursa()
	}
	return res.Next != Stop
}

// IsStoredRefusal reports a 401 or 403 that Sursa keeps under the key.
func (res *Result) IsStoredRefusal() bool {
	return res.Reason == ReplayedRejection && res.Known == TurnedDown && res.Last.RefusesCaller()
}

// Resource is the card or webhook of a call that is done. It is empty if the answer was.
func (res *Result) Resource() *wire.Resource {
	if res.Last == nil || res.Last.Resource == nil {
		return &wire.Resource{ID: res.RecordedID}
	}
	return res.Last.Resource
}

// MadeID is the id in the answer to a call that is done, also of Do.
func (res *Result) MadeID() string {
	if res.Request.Gives == CallersJSON {
		if made, err := wire.DecodeResource(res.Last.Body); err == nil {
			return made.ID
		}
	}
	return res.Resource().ID
}

// Misleads reports whether a bare Transport's caller would misread the last answer.
func (res *Result) Misleads() bool {
	r, status := res.Request, res.Last.Status()
	switch {
	case status == http.StatusMovedPermanently, status == http.StatusFound, status == http.StatusSeeOther:
		return r.Safety != OnlyReads // http.Client would follow it with a GET
	case r.Safety == Replaces || res.Known != PerhapsByThisCall:
		return false
	case status/100 == 3: // http.Client would follow it as a new request, and forget the earlier ones
		return res.Attempts > 1 || res.Last.Unanswered
	}
	return status/100 == 4 && res.Reason != InProgress && res.Reason != ServerError
}
