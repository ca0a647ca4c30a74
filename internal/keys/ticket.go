package keys

import (
	"errors"
	"fmt"
	"time"
)

const (
	// Lifetime is how long Sursa keeps a key.
	Lifetime = 24 * time.Hour
	// safeAge leaves a margin for clocks that differ and for a request that is slow to arrive.
	safeAge      = Lifetime - 10*time.Minute
	maxClockSkew = 5 * time.Minute
	// undatedLife is how long a key is trusted if its age is unknown.
	undatedLife = 10 * time.Minute

	// NoCredential is on a ticket whose API key is not known, and matches none.
	NoCredential = "unknown"
)

// The reasons why sending a key again could make a duplicate.
var (
	ErrExpired           = errors.New("the idempotency key may have expired, since Sursa keeps one for 24 hours")
	ErrCredentialChanged = errors.New("it was first used with another API key, and Sursa keeps the idempotency keys of two API keys apart")
	ErrAPIKeySwapped     = fmt.Errorf("%w: the base transport changed the Authorization header between two attempts", ErrCredentialChanged)
)

// A Ticket is sursa.Ticket: when and under which API key a key was first sent.
type Ticket struct {
	Key            string
	FirstAttemptAt time.Time
	Credential     string
}

// Check says why Sursa may not know t's key if it is sent now, under this credential.
func (t Ticket) Check(credential string) error {
	// UTC drops the monotonic reading, which stops while a machine sleeps.
	dated := t.FirstAttemptAt.UTC()
	age := time.Since(dated)
	switch {
	case t.Credential != "" && t.Credential != credential:
		return ErrCredentialChanged
	case dated.IsZero():
		return nil
	case age >= safeAge:
		return fmt.Errorf("%w (it is dated %s)", ErrExpired, dated.Format(time.RFC3339))
	case age < -maxClockSkew:
		return fmt.Errorf("%w (it is dated %s, in the future, so its age is unknown)", ErrExpired, dated.Format(time.RFC3339))
	}
	return nil
}

// Backdate gives a key whose real age is unknown a date that is nearly too old.
func Backdate(firstSeen time.Time) time.Time {
	nearlyExpired := time.Now().UTC().Add(undatedLife - safeAge)
	if nearlyExpired.Before(firstSeen) {
		return nearlyExpired
	}
	return firstSeen
}
