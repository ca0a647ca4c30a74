package sursatest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/sursa-go/sursa"
)

// UnknownError returns the error of a write whose answer was lost, for your own
// mocks. It matches [sursa.ErrOutcomeUnknown], is retryable and has a ticket.
func UnknownError() error { return errorFrom(gatewayPage(http.StatusGatewayTimeout)) }

// RejectedError returns the error of a write that Sursa answered with this status
// and code, for your own mocks. It panics unless status is a 4xx.
func RejectedError(status int, code string) error {
	if status/100 != 4 {
		panic(fmt.Sprintf("sursatest: %d is not the status of a rejection", status))
	}
	answer := documentedProblem(status, code, "a simulated rejection")
	answer.header.Set("X-Request-Id", "req_1")
	return errorFrom(answer)
}

// errorFrom has the real client make the error, so that it is true in every detail.
func errorFrom(answer reply) error {
	client, err := sursa.NewClient(sursa.WithAPIKey(APIKey), sursa.WithBaseURL("http://"+memoryAddress.String()),
		sursa.WithHTTPClient(&http.Client{Transport: answer}), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxAttempts: 1}))
	if err == nil {
		_, err = client.Cards.CreateText(context.Background(), sursa.TextCardParams{})
	}
	return err
}

// RoundTrip answers every request with a.
func (a reply) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	a.write(w)
	return w.Result(), nil
}
