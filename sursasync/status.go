package sursasync

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// Accounts yields the names of all accounts that have anything in the store, for
// [Ledger.Account]. One that was given a name of over 64 bytes has a stand-in for it.
func (l *Ledger) Accounts(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		accounts, err := l.store.Accounts(ctx)
		if err != nil {
			yield("", err)
			return
		}
		for _, account := range accounts {
			if !yield(store.NameOf(account), nil) {
				return
			}
		}
	}
}

// A MirrorStatus is how one mirror stands.
type MirrorStatus struct {
	Name, Prefix string
	// Records counts those that [Ledger.Records] yields. Pending counts those among them
	// for which Sursa may differ from the source.
	Records, Pending int
	// LastRun is when the latest [Mirror.Run] began, and LastSuccess when one last returned nil. They are zero if none has.
	LastRun, LastSuccess time.Time
}

// Mirrors yields the account's mirrors, by name.
func (l *Ledger) Mirrors(ctx context.Context) iter.Seq2[MirrorStatus, error] {
	return func(yield func(MirrorStatus, error) bool) {
		mirrors, err := l.store.Mirrors(ctx, l.account)
		if err != nil {
			yield(MirrorStatus{}, err)
			return
		}
		for _, m := range mirrors {
			status := MirrorStatus{Name: m.Name, Prefix: m.Prefix, LastRun: m.LastRun, LastSuccess: m.LastSuccess}
			status.Records, status.Pending, err = l.store.Count(ctx, m.ID)
			if !yield(status, err) || err != nil {
				return
			}
		}
	}
}

// MirrorPrefix returns the Prefix that a mirror began with, and whether the account has that
// mirror. Unlike [Ledger.Mirrors], it counts no records.
func (l *Ledger) MirrorPrefix(ctx context.Context, mirror string) (prefix string, found bool, err error) {
	m, err := l.store.LoadMirror(ctx, store.MirrorID(l.account, mirror))
	return m.Prefix, m.Stamp != 0, err
}

// A RecordStatus is how one record of a mirror stands.
type RecordStatus struct {
	// ExternalID is the source's id, without the mirror's Prefix.
	ExternalID string
	CardID     string
	// Pending says that Sursa may differ from the source.
	Pending bool
	// Reason says why its last write failed, in the words of [sursa.Attempt], such as "rejected".
	// It is empty if that write succeeded or has not ended. StatusCode is 0 if no answer came.
	Reason     string
	StatusCode int
}

// Records yields the records of one of the account's mirrors, in the order of their ids.
// A removed one is among them until its card is known to be gone.
func (l *Ledger) Records(ctx context.Context, mirror string) iter.Seq2[RecordStatus, error] {
	return func(yield func(RecordStatus, error) bool) {
		m, err := l.store.LoadMirror(ctx, store.MirrorID(l.account, mirror))
		if err != nil {
			yield(RecordStatus{}, err)
			return
		}
		for r, err := range l.store.Statuses(ctx, m.ID) {
			status := RecordStatus{ExternalID: strings.TrimPrefix(r.Key, m.Prefix), CardID: r.ID, Pending: r.Pending, Reason: r.FailureReason, StatusCode: r.FailureStatus}
			if !yield(status, err) {
				return
			}
		}
	}
}
