package sursa

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

// A kind says why a request is safe to repeat.
type kind uint8

const (
	read         kind = iota // GET and the like, or a read-only POST
	replacing                // PUT or DELETE
	keyedWrite               // POST or PATCH with a key
	keylessWrite             // POST or PATCH without; only a bare Transport sees one
)

func kindOf(method string) kind {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return read
	case http.MethodPut, http.MethodDelete:
		return replacing
	}
	return keyedWrite
}

// A doubt says whether a write may have taken effect without our hearing so.
type doubt uint8

const (
	noDoubt        doubt = iota
	inheritedDoubt       // an earlier call or run may have sent it
	ownDoubt             // this call did
)

// An operation is one call on its way through the retry loop.
type operation struct {
	name       string
	kind       kind
	request    *http.Request // copied for each attempt
	unsentBody io.ReadCloser // sent first, if set; later bodies come from GetBody
	ticket     Ticket
	credential string // of the API key in use, to compare with the ticket's
	base       http.RoundTripper
	policy     RetryPolicy
	observers  []Observer
	prober     *prober // nil if a second copy in flight could do harm
	streams    bool    // an event stream is handed on unread
	goneIsDone bool    // a 404 while in doubt means that the delete worked
	// accept, if set, consumes a 2xx. Its error counts as the attempt's.
	accept func(*operation, *answer) error

	doubt    doubt
	attempts int     // requests made
	spent    int     // those that count towards MaxAttempts
	last     *answer // the last one that had a status
	waits    waits
}

// A verdict is one row of the table in decide.
type verdict struct {
	reason    string
	next      step
	effect    effect
	retryable bool
}

type step uint8

const (
	succeed     step = iota
	fail             // return the error
	retryAtOnce      // the first time; then like retryLater
	retryLater       // wait, and use up an attempt
	askAgain         // wait, at the cost of time only
)

// An effect is what an attempt tells us of a write.
type effect uint8

const (
	asBefore      effect = iota
	inDoubt              // it may have run
	settled              // Sursa has said how it ended
	lessInherited        // no earlier run has left this request under the key
)

// decide is the whole retry decision. The first row that matches wins.
func decide(a *answer) verdict {
	switch status := a.status(); {
	case a.abandoned:
		return verdict{"canceled", fail, asBefore, true}
	case isBadPeer(a.err):
		return verdict{"bad_peer", fail, asBefore, false}
	case a.err != nil && !a.sentUnseen:
		return verdict{"no_connection", retryLater, asBefore, true}
	case errors.Is(a.err, errUnusable):
		return verdict{"unusable_answer", fail, inDoubt, false}
	case errors.Is(a.err, errTimeout):
		return verdict{"timeout", retryAtOnce, inDoubt, true}
	case a.err != nil:
		return verdict{"connection_lost", retryAtOnce, inDoubt, true}
	case status/100 == 2:
		return verdict{"ok", succeed, settled, false}
	case status/100 == 4 && a.replayed():
		return verdict{"replayed_rejection", fail, settled, false}
	case a.problem.inProgress:
		return verdict{"in_progress", askAgain, inDoubt, true}
	case status == 429:
		return verdict{"rate_limited", askAgain, asBefore, true}
	case status/100 == 3: // following it could swap the write for a GET
		return verdict{"redirect", fail, inDoubt, false}
	case status == 501, status == 505, status < 200:
		return verdict{"unsupported", fail, inDoubt, false}
	case status == 408, status >= 500:
		return verdict{"server_error", retryLater, inDoubt, true}
	case status == 401, status == 403: // the key may never have been looked up
		return verdict{"unauthorized", fail, asBefore, false}
	default:
		return verdict{"rejected", fail, lessInherited, false}
	}
}

// run makes attempts until the operation is done, which is nil, or has failed.
func (op *operation) run(ctx context.Context) *Error {
	started := time.Now()
	op.waits = waits{policy: &op.policy, since: started}
	failure := op.loop(ctx)
	op.observeOutcome(ctx, time.Since(started), failure)
	return failure
}

func (op *operation) loop(ctx context.Context) *Error {
	for {
		if err := op.checkTicket(); err != nil {
			op.doubt = max(op.doubt, inheritedDoubt)
			return op.failure(err, false)
		}
		if ctx.Err() != nil {
			return op.failure(contextError(ctx), true)
		}
		a := op.attempt(ctx)
		v := op.weigh(a)
		wait, again := op.plan(ctx, a, v)
		op.observeAttempt(ctx, a, v.reason, again, wait)
		switch {
		case v.next == succeed:
			return nil
		case !again:
			return op.failure(a.err, v.retryable)
		}
		sleep(ctx, wait)
	}
}

func (op *operation) checkTicket() error {
	if op.kind != keyedWrite {
		return nil
	}
	return op.ticket.check(op.credential)
}

// weigh decides on an answer and records what it says of the write.
func (op *operation) weigh(a *answer) verdict {
	if a.response != nil {
		op.last = a
	}
	v := decide(a)
	if op.kind != read && (a.sentUnseen || v.effect == inDoubt) {
		op.doubt = ownDoubt
	}
	if op.goneIsDone && op.doubt != noDoubt && a.err == nil && a.status() == http.StatusNotFound {
		v = verdict{"already_gone", succeed, settled, false}
	}
	// Only Sursa's own answers carry a request id, and only a key gives it a
	// memory of earlier runs.
	keyStoreSpoke := v.effect == lessInherited && op.kind == keyedWrite && a.requestID() != ""
	if v.effect == settled || (keyStoreSpoke && op.doubt == inheritedDoubt) {
		op.doubt = noDoubt
	}
	return v
}

// plan applies the policy to a verdict: whether to go again, and after how long.
func (op *operation) plan(ctx context.Context, a *answer, v verdict) (wait time.Duration, again bool) {
	if v.next != askAgain {
		op.spent++
	}
	switch {
	case v.next == succeed, v.next == fail:
		return 0, false
	case op.policy.MaxAttempts == 1, op.spent >= op.policy.MaxAttempts:
		return 0, false
	case op.kind == keylessWrite && op.doubt != noDoubt:
		return 0, false
	}
	var reserve time.Duration
	if op.kind != read && op.doubt != ownDoubt && a.err == nil {
		reserve = 2 * time.Since(a.started) // an attempt that is cut short would turn "not done" into "unknown"
	}
	return op.waits.next(ctx, a.retryAfter, reserve, v.next == retryAtOnce)
}
