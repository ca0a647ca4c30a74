package sursasync

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/keys"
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

// OpenLedger opens the ledger in a SQLite file. If there is no such file it makes
// one, readable by its owner only, and its folder. Several processes on one machine
// may use it at once. It must be on a local disk, and one that outlasts the job.
//
// A ledger from an earlier release is upgraded. A file that is empty or damaged, is
// another program's, or is from a newer release is refused and left as it is.
func OpenLedger(ctx context.Context, path string) (*Ledger, error) {
	s, err := store.OpenSQLite(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("sursasync: cannot use the ledger %q: %w", path, err)
	}
	return &Ledger{store: s, ownsStore: true}, nil
}

// OpenPostgresLedger opens the ledger in a PostgreSQL database, for jobs on many
// machines. If its tables are not on the search path it makes them; their names
// start with "sursa_". A ledger from an earlier release is upgraded. It holds a
// connection only for the length of a statement, and leaves nothing set on one.
func OpenPostgresLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	if db == nil {
		return nil, errors.New("sursasync: OpenPostgresLedger needs a database")
	}
	s, err := store.OpenPostgres(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("sursasync: cannot use the PostgreSQL ledger: %w", err)
	}
	return &Ledger{store: s, ownsStore: true}, nil
}

// Account returns the ledger of another organisation, in the same store. Two
// accounts never see each other's keys. The ledger that was opened is the account "".
func (l *Ledger) Account(name string) *Ledger {
	return &Ledger{store: l.store, account: store.Bounded(name)}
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
	return inner.Of(client).Account(l.store.ID+l.account, once.StoreOf(l))
}

// IsEmpty reports whether the account has nothing in it. If a job that has run
// before finds it so, its ledger has been lost.
func (l *Ledger) IsEmpty(ctx context.Context) (bool, error) { return l.store.IsEmpty(ctx, l.account) }

// An Entry is a write that was sent and has no verdict.
type Entry struct {
	Key string
	// Operation is a name such as "cards.create_text".
	Operation      string
	FirstAttemptAt time.Time
}

// Unknown yields the writes whose outcome is unknown, in the order of their keys.
// Those that a running job has in flight are among them. Making the same call
// again settles one while its key is young. After that, look in Sursa and call
// [Ledger.MarkDone] or [Ledger.MarkNotDone], which the loop's body may do.
func (l *Ledger) Unknown(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for open, err := range l.store.OpenKeys(ctx, l.account) {
			if !yield(Entry(open), err) {
				return
			}
		}
	}
}

// MarkDone records that a person found the write under key in Sursa, with this id.
func (l *Ledger) MarkDone(ctx context.Context, key, id string) error {
	if id == "" {
		return errors.New("sursasync: MarkDone needs the id that Sursa has for it")
	}
	return l.mark(ctx, key, id, func(e *sursa.LedgerEntry) {
		if e.State == sursa.LedgerTaken { // so it was not this request that made it
			e.Request = ""
		}
		e.State, e.ID, e.Credential, e.Host = sursa.LedgerDone, id, "", ""
	})
}

// MarkNotDone records that a person found no trace in Sursa of the write under
// key, so the next call sends it. Do not mark a write that a job has in flight.
func (l *Ledger) MarkNotDone(ctx context.Context, key string) error {
	return l.mark(ctx, key, "", func(e *sursa.LedgerEntry) {
		if e.State == sursa.LedgerTaken { // so what Sursa holds under the key made nothing
			e.Rejected, e.Request = true, ""
		}
		e.State = sursa.LedgerNotDone
	})
}

func (l *Ledger) mark(ctx context.Context, key, id string, change func(*sursa.LedgerEntry)) error {
	for {
		entry, err := l.Load(ctx, key)
		switch {
		case err != nil:
			return err
		case entry.Version == 0 || keys.Check(key) != nil:
			return fmt.Errorf("sursasync: the ledger has no key %q in this account; Unknown lists those that need marking", key)
		case entry.State == sursa.LedgerDone && (id == "" || (id != entry.ID && entry.Host != "")):
			return fmt.Errorf("sursasync: the ledger already has the key %q as done, with the id %q", key, entry.ID)
		}
		old := entry.Version
		entry.Version = once.NewVersion()
		change(&entry)
		if stored, err := l.Swap(ctx, key, old, entry); stored || err != nil {
			return err
		}
	}
}

// Prune forgets the keys that are done or not done and were first sent before a
// time, and the versions of records that mirrors removed before it. It returns how
// many. A call with a forgotten key writes again, so prune only what no job will send
// again. Unknown writes, mirrors' records and the webhooks of Ensure are kept.
func (l *Ledger) Prune(ctx context.Context, before time.Time) (int, error) {
	prunedKeys, err := l.store.PruneKeys(ctx, l.account, before)
	if err != nil {
		return prunedKeys, err
	}
	prunedRecords, err := l.store.PruneRecords(ctx, l.account, before)
	return prunedKeys + prunedRecords, err
}
