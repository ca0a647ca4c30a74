package sursatest_test

import (
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// A mock of your own can return these, to test what your code does with each.
func ExampleUnknownError() {
	for _, err := range []error{sursatest.UnknownError(), sursatest.RejectedError(422, "card.invalid")} {
		fmt.Println("unknown:", errors.Is(err, sursa.ErrOutcomeUnknown), "retryable:", sursa.Retryable(err))
	}
	// Output:
	// unknown: true retryable: true
	// unknown: false retryable: false
}
