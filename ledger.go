package sursa

import (
	"context"
	"time"

	"github.com/sursa-go/sursa/internal/once"
)

// A Ledger is a client's durable memory of keys, with which a key means once for
// good. Package sursasync has one on SQLite and PostgreSQL.
//
// A ledger only stores; the client has the rules. Keys are printable ASCII. Those
// that start with a space are the client's own records, and must never be pruned.
type Ledger interface {
	// Load returns the entry under key, or the zero entry.
	Load(ctx context.Context, key string) (LedgerEntry, error)
	// Swap stores entry unless there is one under key whose Version is not old,
	// and reports whether it did. What it stored must survive a kill, and a power
	// cut too if its State is [LedgerSent].
	Swap(ctx context.Context, key string, old int64, entry LedgerEntry) (bool, error)
}

// A LedgerEntry is what is known of one key. It holds no content or secret.
type LedgerEntry struct {
	// Version is never 0, and differs after each change.
	Version   int64
	State     LedgerState
	Operation string
	// Request is a hash of the request.
	Request string
	// Generation counts how often a derived key has moved on after a rejection.
	Generation int
	// Rejected says that Sursa holds a rejection under this generation's key.
	Rejected bool
	// FirstAttemptAt, Credential and Host say when the key was first sent, under
	// which API key (as in a [Ticket]) and where to. The last two are empty if a
	// person has marked the entry as done.
	FirstAttemptAt   time.Time
	Credential, Host string
	// ID is that of the card or webhook, once it is done.
	ID string
}

// A LedgerState is how far the write under a key has got.
type LedgerState = once.State

// The states of a [LedgerEntry].
const (
	LedgerSent    LedgerState = "sent" // with no verdict yet
	LedgerDone    LedgerState = "done"
	LedgerNotDone LedgerState = "not_done"
	LedgerTaken   LedgerState = "taken" // Sursa holds a request under the key that this ledger never saw
)
