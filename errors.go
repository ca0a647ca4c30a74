package sursa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// Sentinels, for [errors.Is]. One error can match several.
var (
	// ErrOutcomeUnknown means that the write may have taken effect. An error
	// that does not match it means that this body was not applied.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrIdempotencyMismatch means that the key was used for another request.
	ErrIdempotencyMismatch = errors.New("the idempotency key was used for another request")
	// ErrIdempotencyInProgress means that Sursa was still running the request
	// when it last answered.
	ErrIdempotencyInProgress = errors.New("the request is still in progress")
	// ErrInvalidKey means that a key cannot be sent exactly as it was given.
	ErrInvalidKey = errors.New("invalid idempotency key")
	// ErrKeyExpired means that a request was not sent, because its key may be too
	// old to prevent a duplicate.
	ErrKeyExpired = errors.New("the idempotency key may have expired, since Sursa keeps one for 24 hours")
	// ErrCredentialChanged means that a request was not sent, because its key or
	// its ledger was first used with another API key.
	ErrCredentialChanged = errors.New("it was first used with another API key, and Sursa keeps the idempotency keys of two API keys apart")
	// ErrNotFound means that Sursa itself answered 404. A gateway's 404 does not match.
	ErrNotFound = errors.New("not found")
)

// Error is the error of every call whose input was accepted. Input that is
// refused as malformed gives a plain error, and nothing is sent.
type Error struct {
	// Response is the last answer, if there was one. Its count of attempts is
	// always set, and so is its key if the call had one.
	Response
	// Method is the request's, such as "PUT".
	Method string
	// Code and Message are from the answer's body, whose shape is inferred.
	Code, Message string
	// RetryAfter is how long to wait before repeating the call, if that is known.
	RetryAfter time.Duration
	// RecordedID is the id of what an earlier request under this key made, if the ledger has it.
	RecordedID string
	// Err is the cause, if it was anything but the answer's status.
	Err error `json:"-"`

	unknown, retryable bool
	operation          string
	cause              string // Err's text, less secrets
	advice             string
	ticket             Ticket
	blame              blame
	inProgress         bool
	fromGateway        bool
}

var dottedCode = regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`)

func newError(res *result) *Error {
	r := res.request
	e := &Error{
		Response: res.response(), Method: r.method, RetryAfter: res.retryAfter, RecordedID: res.recordedID, Err: res.cause,
		unknown: res.known.unknown(), retryable: res.retryable(), operation: r.name, advice: advise(res), ticket: r.ticketAfter(res.cause), blame: blameFor(res.verdict, res.last),
	}
	if res.cause != nil {
		e.cause = r.redact(res.cause.Error())
	}
	if a := res.last; a != nil {
		e.Code, e.Message, e.inProgress, e.fromGateway = a.problem.Code, r.redact(a.problem.Message), a.problem.InProgress, !a.fromSursa()
		if !dottedCode.MatchString(e.Code) { // callers compare those, so they stay whole
			e.Code = r.redact(e.Code)
		}
	}
	return e
}

func (r *request) redact(text string) string {
	secrets := []string{strings.TrimPrefix(r.header().Get("Authorization"), "Bearer ")}
	if r.apiKey != nil { // so these are from WithHeader
		secrets = append(secrets, slices.Concat(slices.Collect(maps.Values(r.headers))...)...)
	}
	return wire.Redact(text, r.url.RawQuery, secrets)
}

// Retryable reports whether the same call, with the same key or ticket, may
// succeed or find out the result later. It says nothing of whether the write took
// effect. Of a job's error, it reports whether running the job again can finish it.
func Retryable(err error) bool {
	if e, ok := errors.AsType[interface {
		error
		Retryable() bool
	}](err); ok {
		return e.Retryable()
	}
	return errors.Is(err, ErrNotSent)
}

// Retryable is what the function [Retryable] reports.
func (e *Error) Retryable() bool { return e.retryable }

// Timeout reports whether time ran out, as a net.Error does.
func (e *Error) Timeout() bool {
	return errors.Is(e.Err, errTimeout) || errors.Is(e.Err, context.DeadlineExceeded)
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
		return e.StatusCode == http.StatusNotFound && !e.fromGateway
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
