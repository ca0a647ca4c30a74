package sursa

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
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
	// ErrKeyExpired means that a request was held back because its key is
	// about 24 hours old, or older.
	ErrKeyExpired = errors.New("the idempotency key may have expired, since Sursa keeps one for 24 hours")
	// ErrCredentialChanged means that a request was held back because its
	// ticket was made under another API key.
	ErrCredentialChanged = errors.New("the ticket was made under another API key, and Sursa keeps their idempotency keys apart")
	// ErrNotFound means that Sursa answered 404.
	ErrNotFound = errors.New("not found")
)

// Error is the error of every call that got as far as trying to send. Input
// that is refused as malformed gives a plain error, and nothing is sent.
type Error struct {
	// Response is the last answer, if there was one. Its key and count of
	// attempts are always set.
	Response
	// Code and Message are from the answer's body, whose shape is inferred.
	Code, Message string
	// RetryAfter is the wait that the last answer asked for, if any.
	RetryAfter time.Duration
	// Err is the cause, if it was anything but the answer's status.
	Err error `json:"-"`

	operation  string
	cause      string // Err's text, less secrets
	kind       kind
	doubt      doubt
	ticket     Ticket
	retryable  bool
	inProgress bool
}

// Retryable reports whether the same call, with the same key or ticket, may
// succeed later. It says nothing of whether the write took effect.
func Retryable(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.retryable
	}
	return errors.Is(err, ErrNotSent)
}

// Ticket returns the ticket with which the same call can be made again safely.
func (e *Error) Ticket() Ticket { return e.ticket }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is matches the sentinels of this package.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrOutcomeUnknown:
		return e.doubt != noDoubt
	case ErrIdempotencyMismatch:
		return e.Code == codeMismatch
	case ErrIdempotencyInProgress:
		return e.inProgress
	case ErrInvalidKey:
		return e.Code == codeInvalidKey
	case ErrNotFound:
		return e.StatusCode == http.StatusNotFound
	}
	return false
}

// Error gives the cause, the state of the write and advice, on one line.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "sursa: %s: ", e.operation)
	if e.cause != "" {
		b.WriteString(printable(e.cause))
		if e.StatusCode != 0 {
			b.WriteString("; the last answer was ")
		}
	}
	if e.StatusCode != 0 {
		b.WriteString(strings.TrimSpace(fmt.Sprintf("%d %s", e.StatusCode, http.StatusText(e.StatusCode))))
	}
	for _, said := range []string{e.Code, e.Message} {
		if said != "" {
			b.WriteString(": " + printable(said))
		}
	}
	if advice := e.advice(); advice != "" {
		b.WriteString("; " + advice)
	}
	fmt.Fprintf(&b, " (attempts: %d", e.Attempts)
	if e.IdempotencyKey != "" {
		b.WriteString(", key: " + e.IdempotencyKey)
	}
	if e.RequestID != "" {
		b.WriteString(", request id: " + printable(e.RequestID))
	}
	if e.RetryAfter > 0 {
		b.WriteString(", retry after: " + e.RetryAfter.String())
	}
	return b.String() + ")"
}

func (e *Error) advice() string {
	const mismatch = "an earlier body under this key may have been applied; use Upsert for edits, and a new key only after a recorded rejection"
	settle := "repeat the call with this error's Ticket to settle it"
	if e.kind == replacing { // Sursa stores no rejection that could
		settle = "it is safe to repeat with this error's Ticket, but only a success settles it"
	}
	switch {
	case e.kind == read:
		return ""
	case errors.Is(e.Err, ErrKeyExpired), errors.Is(e.Err, ErrCredentialChanged):
		return "outcome unknown: not sent again, as that could make a duplicate; check in Sursa whether it took effect"
	case e.doubt == noDoubt && e.Code == codeMismatch:
		return "this body was not applied, but " + mismatch
	case e.Code == codeMismatch:
		return "outcome unknown: " + mismatch
	case e.doubt == noDoubt:
		return "the write was not applied"
	case e.kind == keylessWrite:
		return "outcome unknown: the request may have taken effect, and has no Idempotency-Key to make a repeat safe"
	case e.doubt == inheritedDoubt:
		return "outcome unknown: this call did not apply the write, but an earlier call or run may have; " + settle
	}
	return "outcome unknown: this call may have taken effect; " + settle
}

// printable keeps text from the network short, on one line and free of
// terminal escapes.
func printable(text string) string {
	const limit = 400
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

var dottedCode = regexp.MustCompile(`^[a-z_]+(\.[a-z_]+)+$`)

func (op *operation) failure(cause error, retryable bool) *Error {
	e := &Error{
		Response:  op.response(),
		Err:       cause,
		operation: op.name,
		kind:      op.kind,
		doubt:     op.doubt,
		ticket:    op.ticket,
		retryable: retryable,
	}
	if cause != nil {
		e.cause = redact(op.request, cause.Error())
	}
	if a := op.last; a != nil {
		e.Code, e.Message = a.problem.code, redact(op.request, a.problem.message)
		if !dottedCode.MatchString(e.Code) { // callers compare those, so they stay whole
			e.Code = redact(op.request, e.Code)
		}
		e.RetryAfter, e.inProgress = a.retryAfter, a.problem.inProgress
	}
	return e
}

// redact removes req's API key and query from text, since servers and base
// transports quote them back.
func redact(req *http.Request, text string) string {
	secrets := []string{strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), req.URL.RawQuery}
	for pair := range strings.SplitSeq(req.URL.RawQuery, "&") {
		_, escaped, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(escaped)
		secrets = append(secrets, escaped, plain)
	}
	for _, secret := range secrets {
		if len(secret) >= 6 { // anything shorter would blot out ordinary words
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
