package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/once"
)

const (
	exitDone      = 0
	exitNeedsHelp = 1
	exitWrongUse  = 2
	exitTryAgain  = 75 // EX_TEMPFAIL of sysexits.h
)

type wrongUse struct{ error }

func wrongUsef(format string, args ...any) error { return wrongUse{fmt.Errorf(format, args...)} }

// passing marks an error that running again can mend, where the libraries do not say.
type passing struct{ error }

func (passing) Retryable() bool { return true }

func exitStatus(ctx context.Context, err error) int {
	_, isWrongUse := errors.AsType[wrongUse](err)
	switch {
	case err == nil:
		return exitDone
	case isWrongUse:
		return exitWrongUse
	case sursa.Retryable(err), ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return exitTryAgain
	}
	return exitNeedsHelp
}

// finish prints the summary and the error, and returns the exit status.
func (a *app) finish(ctx context.Context, err error) int {
	a.out.stopProgress()
	status, message := exitStatus(ctx, err), ""
	if err != nil {
		message = inOurWords(err)
	}
	if s := a.out.summary; s != nil {
		s.Error, s.ExitStatus = message, status
		a.adviseOn(err, s)
		a.out.printSummary(s)
	}
	if err == nil && a.out.writeErr != nil {
		status, message = exitNeedsHelp, a.out.writeErr.Error()
	}
	if message != "" {
		a.out.notef("sursa: %s", message)
	}
	return status
}

func (a *app) adviseOn(err error, s *summary) {
	if errors.Is(err, once.ErrNotAdopted) {
		s.advise("If the API key has been replaced by another of the same organisation, tell the ledger, and run the job again:", a.commandLine(a.accountName(), []string{"ledger", "adopt"}))
	}
	again := ""
	switch {
	case s.ExitStatus == exitTryAgain:
		again = "Run it again"
		if wait := sursa.RetryAfter(err); wait >= time.Second {
			again += fmt.Sprint(" in ", wait.Round(time.Second))
		}
	case s.ExitStatus == exitNeedsHelp && (s.counts() != "" || s.hasBegun):
		again = "Mend the cause, and run it again"
	default:
		return
	}
	if s.hasBegun && !s.Simulated {
		again += ", without --new"
	}
	s.advise(again+". No card is made twice.", "")
}
