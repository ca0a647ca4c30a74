package sursatemporal

import (
	"context"
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/sursa-go/sursa"
)

// ErrorType is the type of the application errors that [ApplicationError] makes.
const ErrorType = "SursaError"

// A Failure is what a workflow can learn of a failed call. It holds no header,
// body or secret.
type Failure struct {
	// Unknown says that the write may have taken effect.
	Unknown bool
	// Ticket repeats an unknown write safely in another activity, with [sursa.WithTicket].
	Ticket     sursa.Ticket
	StatusCode int
	Code       string
	RequestID  string
}

// ApplicationError turns the error of a Sursa call into one for an activity to
// return; nil stays nil. What is not [sursa.Retryable] is non-retryable, and
// Retry-After becomes the next delay. The activity ends as canceled only if
// Temporal asked for that, and not when its worker shuts down. [FailureOf] reads the rest back.
//
// A PUT, a DELETE or a document that fails is always reported as unknown. Sursa keeps
// no record of one, so an earlier attempt of the activity may have carried it out.
func ApplicationError(err error) error {
	if err == nil {
		return nil
	}
	options := temporal.ApplicationErrorOptions{NonRetryable: !sursa.Retryable(err), NextRetryDelay: sursa.RetryAfter(err)}
	failure := Failure{Unknown: errors.Is(err, sursa.ErrOutcomeUnknown)}
	if e, ok := errors.AsType[*sursa.Error](err); ok {
		failure.Ticket, failure.StatusCode, failure.Code, failure.RequestID = e.Ticket(), e.StatusCode, e.Code, e.RequestID
		failure.Unknown = failure.Unknown || e.Replaces
	}
	switch {
	case temporal.IsCanceledError(err): // the cause with which Temporal ends the context
		return temporal.NewCanceledError(failure)
	case errors.Is(err, context.Canceled):
		// The worker still turns this into a cancellation if one was asked for. Any other
		// Cause would put its text into the history without redaction.
		options.Cause, options.NonRetryable = context.Canceled, false
	}
	options.Details = append(options.Details, failure)
	return temporal.NewApplicationErrorWithOptions(err.Error(), ErrorType, options)
}

// FailureOf finds the [Failure] in an activity's or a workflow's error.
//
// If the activity timed out, was canceled or was cut short by its worker's shutdown,
// whatever it was writing is unknown. FailureOf then reports Unknown, with a ticket
// if any attempt left one. For any other error it returns false.
func FailureOf(err error) (failure Failure, ok bool) {
	for cause := err; cause != nil && !ok; cause = errors.Unwrap(cause) {
		if app, is := errors.AsType[*temporal.ApplicationError](cause); is && app.Type() == ErrorType {
			ok = app.Details(&failure) == nil
		}
	}
	if canceled, is := errors.AsType[*temporal.CanceledError](err); is && !ok {
		_ = canceled.Details(&failure) // it has none unless ApplicationError made it
	}
	if temporal.IsTimeoutError(err) || temporal.IsCanceledError(err) || (!ok && wasCutShort(err)) {
		failure.Unknown, ok = true, true
	}
	return failure, ok
}

// wasCutShort reports the error that a worker puts in place of the activity's own
// when it shuts down while it encodes that one. Only its text is in the history.
func wasCutShort(err error) bool {
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && app.Message() == context.Canceled.Error()
}
