// Package expect holds the assertions that the tests of every module share.
package expect

import (
	"errors"
	"strings"
	"testing"
)

// NoError ends the test if err is not nil.
func NoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Equal fails the test if got is not want.
func Equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Matches fails the test unless err matches each of targets.
func Matches(tb testing.TB, err error, targets ...error) {
	tb.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			tb.Errorf("got %v, want it to match %q", err, target)
		}
	}
}

// Mentions fails the test unless err's text holds text.
func Mentions(tb testing.TB, err error, text string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		tb.Errorf("got %v, want an error that mentions %q", err, text)
	}
}
