package claim

import (
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// A LedgerError is a failure of the ledger, before the write was sent.
type LedgerError struct{ Err error }

func (e *LedgerError) Error() string { return e.Err.Error() }
func (e *LedgerError) Unwrap() error { return e.Err }

// Retryable is true, since the ledger may come back.
func (e *LedgerError) Retryable() bool { return true }

// Is makes it count as not sent.
func (e *LedgerError) Is(target error) bool { return target == call.ErrNotSent }

// A WaitError is a write that was not sent, because it had too little time to wait for an earlier one.
type WaitError struct{ Wait time.Duration }

// ErrNoTime is the cause of a [WaitError].
var ErrNoTime = errors.New("an earlier write to this record may still arrive, and there is too little time to wait for it")

func (e *WaitError) Error() string {
	return ErrNoTime.Error() + "; the write was not applied; run it again in " + e.Wait.Round(time.Second).String()
}

// Retryable is true.
func (e *WaitError) Retryable() bool { return true }

// RetryAfter is when the earlier write can no longer arrive.
func (e *WaitError) RetryAfter() time.Duration { return e.Wait }

// Is makes it count as not sent.
func (e *WaitError) Is(target error) bool { return target == call.ErrNotSent }
