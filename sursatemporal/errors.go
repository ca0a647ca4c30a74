package sursatemporal

import (
	"context"
	"errors"
	"net/http"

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
// Retry-After becomes the next delay. A cancellation cancels the activity.
// [FailureOf] reads the rest back.
//
// A PUT or DELETE that fails is always reported as unknown. Sursa keeps no record
// of one, so an earlier attempt of the activity may have carried it out.
func ApplicationError(err error) error {
	if err == nil {
		return nil
	}
	// There is no Cause: its text would enter the history without redaction.
	options := temporal.ApplicationErrorOptions{NonRetryable: !sursa.Retryable(err)}
	failure := Failure{Unknown: errors.Is(err, sursa.ErrOutcomeUnknown)}
	if e, ok := errors.AsType[*sursa.Error](err); ok {
		options.NextRetryDelay = e.RetryAfter
		failure.Ticket, failure.StatusCode, failure.Code, failure.RequestID = e.Ticket(), e.StatusCode, e.Code, e.RequestID
		failure.Unknown = failure.Unknown || e.Method == http.MethodPut || e.Method == http.MethodDelete
	}
	if errors.Is(err, context.Canceled) {
		return temporal.NewCanceledError(failure) // Temporal retries it unless it asked for the cancellation
	}
	options.Details = append(options.Details, failure)
	return temporal.NewApplicationErrorWithOptions(err.Error(), ErrorType, options)
}

// FailureOf finds the [Failure] in an activity's or a workflow's error.
//
// If Temporal timed the activity out or canceled it, its last attempt said
// nothing, and whatever it was writing is unknown: FailureOf then reports
// Unknown, with the ticket of an earlier attempt if there is one. For any
// other error it returns false.
func FailureOf(err error) (failure Failure, ok bool) {
	for cause := err; cause != nil && !ok; cause = errors.Unwrap(cause) {
		if app, is := errors.AsType[*temporal.ApplicationError](cause); is && app.Type() == ErrorType {
			ok = app.Details(&failure) == nil
		}
	}
	if canceled, is := errors.AsType[*temporal.CanceledError](err); is && !ok {
		_ = canceled.Details(&failure) // it has none unless ApplicationError made it
	}
	if temporal.IsTimeoutError(err) || temporal.IsCanceledError(err) {
		failure.Unknown, ok = true, true
	}
	return failure, ok
}
