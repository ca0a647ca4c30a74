// Package once owns the rules that make a key mean once for good: when a ledger
// lets a key be sent, what it records, and which API keys belong to its account.
package once

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// A State is sursa.LedgerState.
type State string

// The states of an [Entry].
const (
	Sent    State = "sent"
	Done    State = "done"
	NotDone State = "not_done"
	Taken   State = "taken"
)

// An Entry is sursa.LedgerEntry, which explains its fields.
type Entry entryFields

type entryFields = struct {
	Version          int64
	State            State
	Operation        string
	Request          string
	Generation       int
	Rejected         bool
	FirstAttemptAt   time.Time
	Credential, Host string
	ID               string
}

// A Ledger is sursa.Ledger, for either spelling of an entry.
type Ledger[E ~entryFields] interface {
	Load(ctx context.Context, key string) (E, error)
	Swap(ctx context.Context, key string, old int64, entry E) (bool, error)
}

// A Store is a ledger as the rules use it.
type Store = Ledger[Entry]

// StoreOf returns the store behind a sursa.Ledger.
func StoreOf[E ~entryFields](l Ledger[E]) Store { return converted[E]{l} }

type converted[E ~entryFields] struct{ ledger Ledger[E] }

func (c converted[E]) Load(ctx context.Context, key string) (Entry, error) {
	entry, err := c.ledger.Load(ctx, key)
	return Entry(entry), err
}

func (c converted[E]) Swap(ctx context.Context, key string, old int64, entry Entry) (bool, error) {
	return c.ledger.Swap(ctx, key, old, E(entry))
}

// Grace is how long a write to the ledger may go on after its call's context has ended.
const Grace = 5 * time.Second

// NewStamp returns a number that no row has had. An entry keeps it as its Version.
func NewStamp() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// Swap stores entry under a new version, if nobody has changed it since it had its present one.
func Swap(ctx context.Context, s Store, name string, entry *Entry) (bool, error) {
	// A write that was abandoned halfway could leave a key as sent that never was.
	ctx, release := call.WithGrace(ctx, Grace)
	defer release()
	old := entry.Version
	entry.Version = NewStamp()
	return s.Swap(ctx, name, old, *entry)
}
