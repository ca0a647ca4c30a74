// Package memledger is a ledger in memory, for tests. It is the least that a
// sursa.Ledger must be; package sursasync tests the real ones.
package memledger

import (
	"context"
	"errors"
	"sync"

	"github.com/sursa-go/sursa"
)

// ErrBroken is the error of a call that [Ledger.Fails] picked.
var ErrBroken = errors.New("the ledger broke")

// A Ledger is a sursa.Ledger. Use its fields only while no call is running.
type Ledger struct {
	Entries map[string]sursa.LedgerEntry
	// Fails, if set, picks the calls that fail. writing is "" for a read.
	Fails func(key string, writing sursa.LedgerState) bool

	mu sync.Mutex
}

// New returns an empty ledger.
func New() *Ledger { return &Ledger{Entries: map[string]sursa.LedgerEntry{}} }

// Load implements sursa.Ledger.
func (l *Ledger) Load(ctx context.Context, key string) (sursa.LedgerEntry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Fails != nil && l.Fails(key, "") {
		return sursa.LedgerEntry{}, ErrBroken
	}
	return l.Entries[key], ctx.Err()
}

// Swap implements sursa.Ledger.
func (l *Ledger) Swap(ctx context.Context, key string, old int64, entry sursa.LedgerEntry) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil || (l.Fails != nil && l.Fails(key, entry.State)) {
		return false, ErrBroken
	}
	if l.Entries[key].Version != old {
		return false, nil
	}
	l.Entries[key] = entry
	return true, nil
}
