package sursasync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/once"
	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A Ledger is the memory of one organisation's keys and mirrors. It holds keys,
// hashes, times and ids, and no content or secret. It is safe for concurrent use,
// also by several processes.
type Ledger struct {
	store     *store.Store
	account   string
	ownsStore bool
}

var _ sursa.Ledger = (*Ledger)(nil)

// An OpenOption limits what opening a ledger may do.
type OpenOption struct{ mode store.Mode }

// MustExist refuses to make a ledger, with [ErrNoLedger]. A job that has run
// before can then not start again from nothing.
func MustExist() OpenOption { return OpenOption{store.MustExist} }

// ReadOnly opens a ledger to be looked at: it is not made or upgraded, and every
// write to it fails. A SQLite file is seen as it was when it was opened.
func ReadOnly() OpenOption { return OpenOption{store.ReadOnly} }

// ErrNoLedger means that there is none to open under [MustExist] or [ReadOnly].
var ErrNoLedger = store.ErrNoLedger

func modeOf(options []OpenOption) (mode store.Mode) {
	for _, option := range options {
		mode = max(mode, option.mode)
	}
	return mode
}

// OpenLedger opens the ledger in a SQLite file. If there is no such file it makes
// one, readable by its owner only, and its folder. Several processes on one machine
// may use it at once. It must be on a local disk, and one that outlasts the job.
//
// A ledger from an earlier release is upgraded. A file that is empty or damaged, is
// another program's, or is from a newer release is refused and left as it is.
func OpenLedger(ctx context.Context, path string, options ...OpenOption) (*Ledger, error) {
	s, err := store.OpenSQLite(ctx, path, modeOf(options))
	if err != nil {
		return nil, fmt.Errorf("sursasync: cannot use the ledger %q: %w", path, err)
	}
	return &Ledger{store: s, ownsStore: true}, nil
}

// OpenPostgresLedger opens the ledger in a PostgreSQL database, for jobs on many
// machines. If its tables are not on the search path it makes them; their names
// start with "sursa_". A ledger from an earlier release is upgraded. It uses up
// to four connections while it is busy, and leaves nothing set on one.
func OpenPostgresLedger(ctx context.Context, db *sql.DB, options ...OpenOption) (*Ledger, error) {
	if db == nil {
		return nil, errors.New("sursasync: OpenPostgresLedger needs a database")
	}
	s, err := store.OpenPostgres(ctx, db, modeOf(options))
	if err != nil {
		return nil, fmt.Errorf("sursasync: cannot use the PostgreSQL ledger: %w", err)
	}
	return &Ledger{store: s, ownsStore: true}, nil
}

// Account returns the ledger of another organisation, in the same store. Two
// accounts never see each other's keys. The ledger that was opened is the account "".
func (l *Ledger) Account(name string) *Ledger {
	return &Ledger{store: l.store, account: store.AccountOf(name)}
}

// Close ends the use of the store by all its accounts. It leaves a caller's
// *sql.DB open. On a ledger from [Ledger.Account] it does nothing.
func (l *Ledger) Close() error {
	if !l.ownsStore {
		return nil
	}
	return l.store.Close()
}

// Load implements [sursa.Ledger].
func (l *Ledger) Load(ctx context.Context, key string) (sursa.LedgerEntry, error) {
	entry, err := l.store.Load(ctx, l.account, key)
	return sursa.LedgerEntry(entry), err
}

// Swap implements [sursa.Ledger].
func (l *Ledger) Swap(ctx context.Context, key string, old int64, entry sursa.LedgerEntry) (bool, error) {
	return l.store.Swap(ctx, l.account, key, old, once.Entry(entry))
}

// Adopt says that client's API key and host belong to the organisation that this
// ledger describes, as after replacing an API key. The earlier ones stay accepted.
// Never adopt a sandbox or another organisation: it would skip every record that
// the ledger has as done. Give it an [Ledger.Account] of its own.
func (l *Ledger) Adopt(ctx context.Context, client *sursa.Client) error {
	return l.usedBy(client).Adopt(ctx)
}

func (l *Ledger) usedBy(client *sursa.Client) *once.Account {
	return inner.Of(client).Account(l.store.Epoch()+l.account, once.StoreOf(l))
}

// IsEmpty reports whether the account has nothing in it. If a job that has run
// before finds it so, its ledger has been lost.
func (l *Ledger) IsEmpty(ctx context.Context) (bool, error) { return l.store.IsEmpty(ctx, l.account) }

// CopyTo copies every account into another store, of either kind, which must be empty.
// That makes a backup, or moves a ledger. It may run beside jobs, and the copy then has all
// that they had done before it began. To move a ledger, stop its jobs first.
//
// A copy that is cut short refuses all use, except as the target of another CopyTo.
func (l *Ledger) CopyTo(ctx context.Context, other *Ledger) error {
	if other == nil {
		return errors.New("sursasync: CopyTo needs a ledger to copy into")
	}
	return l.store.CopyTo(ctx, other.store)
}

// DropAccount forgets all of this account, its API keys too, as when a tenant has left.
// It deletes nothing in Sursa, so an import that ran again would make every card again.
// Stop the account's jobs first, and give any later ones a new client.
func (l *Ledger) DropAccount(ctx context.Context) error { return l.store.DropAccount(ctx, l.account) }
