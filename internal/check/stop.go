package check

import (
	"context"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// A stopError is why a run could not go on.
type stopError struct {
	why string
	// saw stands in for a transport's own error, which may quote the API key.
	saw        string
	cause      error
	retryable  bool
	retryAfter time.Duration
}

func (e *stopError) Error() string {
	text := "sursa: check: " + e.why
	if e.saw != "" {
		text += ": " + e.saw
	}
	if e.cause != nil {
		text += ": " + e.cause.Error()
	}
	return text
}

func (e *stopError) Unwrap() error             { return e.cause }
func (e *stopError) Retryable() bool           { return e.retryable }
func (e *stopError) RetryAfter() time.Duration { return e.retryAfter }

// reasonToStop is asked after each rule. One failure may be chance, or belong to
// one endpoint, so a plain create decides whether the server still serves us.
func (s *session) reasonToStop(ctx context.Context) *stopError {
	var plain *answer
	if s.troubled {
		plain, _ = s.createPlainCard(ctx) // the answer itself is judged below
		s.troubled = false
	}
	switch {
	case ctx.Err() != nil:
		return &stopError{why: "the run was stopped", cause: call.ContextError(ctx), retryable: true}
	case plain == nil:
		return nil
	case plain.RefusesCaller():
		return &stopError{why: "the server refused the API key", saw: s.describe(plain)}
	case plain.isOutage():
		wrongAddress := wire.IsBadPeer(plain.Err) || (wire.IsUnknownHost(plain.Err) && s.first == nil)
		return &stopError{why: "the server is down or out of reach", saw: s.describe(plain), retryable: !wrongAddress, retryAfter: plain.RetryAfter}
	case plain.isRateLimit() && s.first == nil:
		return &stopError{why: "the server takes no requests for now", saw: s.describe(plain), retryable: true, retryAfter: plain.RetryAfter}
	}
	return nil
}
