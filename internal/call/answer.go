package call

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/wire"
)

// The errors of an answer that the verdict tells apart.
var (
	// ErrTimeout is not context.DeadlineExceeded, which is the caller's to cause.
	ErrTimeout    = errors.New("timed out waiting for the answer")
	ErrUnusable   = errors.New("unusable answer")
	ErrRedirected = errors.New("the base transport followed a redirect and changed the method")
)

// Unusable marks an answer that asking again would not mend. nil stays nil.
func Unusable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnusable, err)
}

// An Answer is how one request ended.
type Answer struct {
	// Number counts a call's requests from 1.
	Number         int
	Probe          bool
	Took, Streamed time.Duration

	// Response is nil if none came.
	Response *http.Response
	Body     []byte
	// Streaming says that Response.Body is an open event stream.
	Streaming  bool
	Resource   *wire.Resource
	Problem    wire.Problem
	RetryAfter time.Duration

	Err error
	// Abandoned says that we stopped waiting for it.
	Abandoned bool
	// Unanswered says that a copy may have reached Sursa, and no answer to that copy came.
	Unanswered bool
}

// Status is 0 if no answer came.
func (a *Answer) Status() int {
	if a.Response == nil {
		return 0
	}
	return a.Response.StatusCode
}

// Header returns the first value under a canonical name.
func (a *Answer) Header(name string) string {
	if a.Response == nil || len(a.Response.Header[name]) == 0 {
		return ""
	}
	return a.Response.Header[name][0]
}

// RequestID is Sursa's or a gateway's id for the request.
func (a *Answer) RequestID() string { return a.Header("X-Request-Id") }

// Replayed reports an answer from Sursa's store of keys.
func (a *Answer) Replayed() bool { return strings.EqualFold(a.Header("Idempotency-Replayed"), "true") }

// FromSursa reports an error answer that is Sursa's own. That each has both of
// these is inferred. Gateways add request ids, and some answer in JSON.
func (a *Answer) FromSursa() bool { return a.RequestID() != "" && a.Problem.Code != "" }

// NotFound reports Sursa's own 404.
func (a *Answer) NotFound() bool { return a.Status() == http.StatusNotFound && a.FromSursa() }

// RefusesCaller reports a status that speaks of the API key and not of the request.
func (a *Answer) RefusesCaller() bool {
	return a.Status() == http.StatusUnauthorized || a.Status() == http.StatusForbidden
}

// Lateness is how long after it ended a request may still take effect.
func (a *Answer) Lateness(attemptTimeout time.Duration) time.Duration {
	const leastAfterLoss = 5 * time.Second
	fromGateway := func(status int) bool { return a.Status() == status && !a.FromSursa() }
	gaveUp := a.Unanswered && a.Response == nil && (a.Abandoned || errors.Is(a.Err, ErrTimeout))
	switch {
	case gaveUp, fromGateway(http.StatusGatewayTimeout), a.Problem.InProgress:
		return attemptTimeout
	case a.Unanswered, fromGateway(http.StatusBadGateway):
		return max(a.Took, leastAfterLoss)
	}
	return 0
}
