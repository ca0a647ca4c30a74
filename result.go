package sursa

import (
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// A result is how a request ended. Every step returns one.
type result struct {
	verdict
	knownBefore knowledge // what was known before the last attempt
	request     *request  // as it was last sent
	last        *answer   // the last one that had a status
	cause       error     // if it was anything but that status
	attempts    int
	retryAfter  time.Duration
	lateUntil   time.Time
	recordedID  string // from the ledger
	ledgerErr   error  // of recording the verdict
}

// unsent is the result of a request that a step did not pass on.
func unsent(r *request, why reason, cause error) result {
	return result{verdict: withoutAnswer(r.key.known, why), request: r, cause: cause, attempts: r.earlierAttempts}
}

func (res *result) response() Response {
	r := Response{Attempts: res.attempts, IdempotencyKey: res.request.key.Key, Recalled: res.reason == reasonRecalled, LateUntil: res.lateUntil}
	if a := res.last; a != nil {
		r.StatusCode, r.RequestID, r.Replayed = a.status(), a.requestID(), a.replayed()
		r.Header, r.Body = a.response.Header, a.body
	}
	return r
}

// madeID is the id in the answer to a call that is done, also of Do.
func (res *result) madeID() string {
	if res.request.gives == callersJSON {
		if made, err := wire.DecodeResource(res.last.body); err == nil {
			return made.ID
		}
	}
	return res.resource().ID
}

// resource is the card or webhook of a call that is done. It is empty if the answer was.
func (res *result) resource() *wire.Resource {
	if res.last == nil || res.last.resource == nil {
		return &wire.Resource{ID: res.recordedID}
	}
	return res.last.resource
}
