package call

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The sentinels that the steps and jobs share with the root package.
var (
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrMismatch       = errors.New("the idempotency key was used for another request")
	ErrNotSent        = errors.New("not sent")
)

// A Failure is the part of a sursa.Error that only our own packages read. It has
// nothing exported, so that embedding it adds nothing to the API.
type Failure struct {
	reason     Reason
	status     int
	blame      Blame
	retryAfter time.Duration
}

func (f Failure) failure() Failure { return f }

// Failure describes a call that is not done.
func (res *Result) Failure() Failure {
	f := Failure{reason: res.Reason, blame: res.blame(), retryAfter: res.RetryAfter}
	if res.Last != nil {
		f.status = res.Last.Status()
	}
	return f
}

type described interface{ failure() Failure }

var _ described = Failure{}

// failed is a sursa.Error.
type failed interface {
	error
	described
}

// IsOfAnotherCall reports a sursa.Error that has come back to us, from a context
// or a callback. It must not lend its outcome to the present call.
func IsOfAnotherCall(err error) bool {
	_, ok := errors.AsType[failed](err)
	return ok
}

// NotSent is the error of a record that cause has kept from being sent.
func NotSent(cause error) error { return fmt.Errorf("sursa: %w: %w", ErrNotSent, cause) }

// Describe says why a write failed, with none of the server's text. tried is false
// if it was only stopped, which says nothing of the record or of Sursa.
func Describe(err error) (reason Reason, status int, tried bool) {
	if e, ok := errors.AsType[failed](err); ok {
		f := e.failure()
		return f.reason, f.status, f.reason != Canceled && f.reason != Unclaimed
	}
	return InvalidRequest, 0, !errors.Is(err, ErrNotSent)
}

// Retryable is sursa.Retryable.
func Retryable(err error) bool {
	type judged interface {
		error
		Retryable() bool
	}
	if e, ok := errors.AsType[judged](err); ok {
		return e.Retryable()
	}
	return errors.Is(err, ErrNotSent)
}

// RetryAfter gives the wait that the error of a job or a call asks for.
func RetryAfter(err error) time.Duration {
	type waiting interface {
		error
		RetryAfter() time.Duration
	}
	if job, ok := errors.AsType[waiting](err); ok {
		return job.RetryAfter()
	}
	if e, ok := errors.AsType[failed](err); ok {
		return e.failure().retryAfter
	}
	return 0
}

// A Blame says how far a failure reaches, which tells a job whether to go on.
type Blame uint8

// The reaches of a failure.
const (
	BlameNobody  Blame = iota // nothing was sent, so it says nothing of Sursa's health
	BlameRecord               // Sursa works, and the trouble is this record's
	BlameService              // other records may fail in the same way
	BlameCaller               // all will fail
)

// BlameOf says how far err reaches.
func BlameOf(err error) Blame {
	if e, ok := errors.AsType[failed](err); ok {
		return e.failure().blame
	}
	return BlameNobody
}

func (res *Result) blame() Blame {
	switch {
	case res.Reason == NotAdopted:
		return BlameCaller
	case res.Reason == Unauthorized && res.Last.Status() == http.StatusUnauthorized && res.Next == Stop:
		return BlameCaller
	case !res.concernsOneRecord():
		return BlameService
	case res.Attempts == 0:
		return BlameNobody
	}
	return BlameRecord
}

func (res *Result) concernsOneRecord() bool {
	switch res.Reason {
	case KeyUnsafe, EarlierWrite, Unclaimed, Mismatch, AlreadyUsed, StillOpen, KeyRejected, Recalled:
		return true
	case ReplayedRejection:
		return !res.Last.RefusesCaller()
	case Rejected:
		// From a gateway, these three speak of the route and the others of the request.
		status := res.Last.Status()
		return res.Last.FromSursa() || (status != 404 && status != 405 && status != 407)
	}
	return false
}
