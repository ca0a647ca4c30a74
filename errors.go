package sursa

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

// Sentinels, for [errors.Is]. One error can match several.
var (
	// ErrOutcomeUnknown means that the write may have taken effect. An error
	// that does not match it means that this body was not applied.
	ErrOutcomeUnknown = call.ErrOutcomeUnknown
	// ErrIdempotencyMismatch means that the key was used for another request.
	ErrIdempotencyMismatch = call.ErrMismatch
	// ErrIdempotencyInProgress means that Sursa was still running the request
	// when it last answered.
	ErrIdempotencyInProgress = errors.New("the request is still in progress")
	// ErrInvalidKey means that a key cannot be sent exactly as it was given.
	ErrInvalidKey = keys.ErrInvalid
	// ErrKeyExpired means that a request was not sent, because its key may be too
	// old to prevent a duplicate.
	ErrKeyExpired = keys.ErrExpired
	// ErrCredentialChanged means that a request was not sent, because its key or
	// its ledger was first used with another API key.
	ErrCredentialChanged = keys.ErrCredentialChanged
	// ErrNotFound means that Sursa itself answered 404. A gateway's 404 does not match.
	ErrNotFound = errors.New("not found")
	// ErrNotSent is the error of a record that a job took and never sent.
	ErrNotSent = call.ErrNotSent
)

// Error is the error of every call whose input was accepted. Input that is
// refused as malformed gives a plain error, and nothing is sent.
type Error struct {
	// Response is the last answer, if there was one. Its count of attempts is
	// always set, and so is its key if the call had one.
	Response
	// Method is the request's, such as "PUT".
	Method string
	// Replaces is set for a PUT, a DELETE or a call with [WithExternalID]. Sursa
	// keeps no record of those, so the error cannot speak for your earlier calls.
	Replaces bool
	// Code and Message are from the answer's body, whose shape is inferred.
	Code, Message string
	// RetryAfter is how long to wait before repeating the call, if that is known.
	RetryAfter time.Duration
	// RecordedID is the id of what an earlier request under this key made, if the ledger has it.
	RecordedID string
	// Err is the cause, if it was anything but the answer's status.
	Err error `json:"-"`

	failure
	operation  string
	cause      string // Err's text, less secrets
	advice     string
	ticket     Ticket
	unknown    bool
	retryable  bool
	inProgress bool
	notFound   bool
}

type failure = call.Failure

var dottedCode = regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`)

func newError(res *call.Result) *Error {
	r := res.Request
	e := &Error{
		Response:   responseOf(res),
		Method:     r.Method,
		Replaces:   r.Safety == call.Replaces,
		RetryAfter: res.RetryAfter,
		RecordedID: res.RecordedID,
		Err:        res.Cause,
		failure:    res.Failure(),
		operation:  r.Name,
		advice:     res.Advice(),
		ticket:     Ticket(res.Ticket()),
		unknown:    res.Known.Unknown(),
		retryable:  res.Retryable(),
	}
	if res.Cause != nil {
		e.cause = r.Redact(res.Cause.Error())
	}
	if a := res.Last; a != nil {
		e.Code, e.Message = a.Problem.Code, r.Redact(a.Problem.Message)
		e.inProgress, e.notFound = a.Problem.InProgress, a.NotFound()
		if !dottedCode.MatchString(e.Code) { // callers compare those, so they stay whole
			e.Code = r.Redact(e.Code)
		}
	}
	return e
}

// Retryable reports whether the same call, with the same key or ticket, may
// succeed or find out the result later. It says nothing of whether the write took
// effect. Of a job's error, it reports whether running the job again can finish it.
func Retryable(err error) bool { return call.Retryable(err) }

// RetryAfter returns how long err asks you to wait before you try again, or zero.
// Of a job's error, that is the longest wait that any of its records asked for.
func RetryAfter(err error) time.Duration {
	wait := call.RetryAfter(err)
	if e, ok := errors.AsType[*Error](err); ok && wait == 0 {
		return e.RetryAfter // of an Error that a mock has built
	}
	return wait
}

// Retryable is what the function [Retryable] reports.
func (e *Error) Retryable() bool { return e.retryable }

// Timeout reports whether time ran out, as a net.Error does.
func (e *Error) Timeout() bool {
	return errors.Is(e.Err, call.ErrTimeout) || errors.Is(e.Err, context.DeadlineExceeded)
}

// Ticket returns the ticket with which the same call can be made again safely.
// If the call had a key of the caller's with no date, the key may be of any age,
// and the ticket is good for ten minutes.
func (e *Error) Ticket() Ticket { return e.ticket }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is matches the sentinels of this package.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrOutcomeUnknown:
		return e.unknown
	case ErrIdempotencyMismatch:
		return e.Code == wire.CodeMismatch
	case ErrIdempotencyInProgress:
		return e.inProgress
	case ErrInvalidKey:
		return e.Code == wire.CodeInvalidKey
	case ErrNotFound:
		return e.notFound
	}
	return false
}

// Error says what happened, whether the write took effect and what to do next, on one line.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "sursa: %s: ", e.operation)
	if e.cause != "" {
		b.WriteString(wire.Printable(e.cause))
		if e.StatusCode != 0 {
			b.WriteString("; the last answer was ")
		}
	}
	if e.StatusCode != 0 {
		b.WriteString(strings.TrimSpace(fmt.Sprintf("%d %s", e.StatusCode, http.StatusText(e.StatusCode))))
	}
	for _, said := range []string{e.Code, e.Message} {
		if said != "" {
			b.WriteString(": " + wire.Printable(said))
		}
	}
	if e.advice != "" {
		b.WriteString("; " + e.advice)
	}
	fmt.Fprintf(&b, " (attempts: %d", e.Attempts)
	if e.IdempotencyKey != "" {
		b.WriteString(", key: " + e.IdempotencyKey)
	}
	if e.RequestID != "" {
		b.WriteString(", request id: " + wire.Printable(e.RequestID))
	}
	if e.RetryAfter > 0 {
		b.WriteString(", retry after: " + e.RetryAfter.String())
	}
	return b.String() + ")"
}
