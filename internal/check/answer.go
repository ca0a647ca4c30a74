package check

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// An answer is how a request ended, read as the client would read it. Its
// Resource is never nil.
type answer struct {
	call.Answer
	request request
	// ownID is the id of what the request made, if that is surely this run's.
	// No other id is ever written to.
	ownID string
}

func (a *answer) parse() {
	if !a.isSuccess() {
		a.Problem = wire.ParseProblem(a.Response, a.Body)
		a.RetryAfter = wire.RetryAfter(a.Response.Header)
	} else if resource, err := wire.DecodeResource(a.Body); err == nil {
		a.Resource = resource
	}
}

func (a *answer) isSuccess() bool    { return call.MeaningOf(&a.Answer) == call.OK }
func (a *answer) isRateLimit() bool  { return a.Err == nil && a.Status() == http.StatusTooManyRequests }
func (a *answer) isMismatch() bool   { return a.isConflict(wire.CodeMismatch) }
func (a *answer) isInProgress() bool { return a.isConflict(wire.CodeInProgress) }

func (a *answer) isConflict(code string) bool {
	return a.Err == nil && a.Status() == http.StatusConflict && a.Problem.Code == code
}

func (a *answer) isOutage() bool {
	return a.Err != nil || a.Status() >= http.StatusInternalServerError || a.Status() == http.StatusRequestTimeout
}

// isInconclusive reports an answer that speaks of the moment or the caller, and not of the request.
func (a *answer) isInconclusive() bool { return a.isOutage() || a.isRateLimit() || a.RefusesCaller() }

func (a *answer) isGone() bool {
	return a.Err == nil && (a.Status() == http.StatusNotFound || a.Status() == http.StatusGone)
}

// rejectsContent reports an endpoint that exists and dislikes what it was given.
func (a *answer) rejectsContent() bool {
	return a.Status() == http.StatusBadRequest || a.Status() == http.StatusUnprocessableEntity
}

// mayBeGateways reports a rejection with no sign that the request got as far as Sursa.
func (a *answer) mayBeGateways() bool {
	return a.Status()/100 == 4 && a.RequestID() == "" && !jsontext.Value(a.Body).IsValid()
}

// mentions looks in the whole body, so that it does not depend on a shape.
func (a *answer) mentions(text string) bool { return bytes.Contains(a.Body, []byte(text)) }

// repeats reports the same status and body. A store may respell JSON.
func (a *answer) repeats(first *answer) bool {
	return a.Status() == first.Status() && bytes.Equal(canonical(a.Body), canonical(first.Body))
}

func canonical(body []byte) []byte {
	value := jsontext.Value(slices.Clone(body))
	if value.Canonicalize() != nil {
		return body
	}
	return value
}
