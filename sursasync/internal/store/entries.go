package store

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/internal/ensure"
	"github.com/sursa-go/sursa/internal/once"
)

// A client keeps three things as a ledger's entries, and each has a table here:
// its callers' keys, the members of its account, and the webhooks of Ensure.

// Load is sursa.Ledger's, for an account.
func (s *Store) Load(ctx context.Context, account, name string) (once.Entry, error) {
	if name == once.MembersName {
		return s.loadMembers(ctx, account)
	}
	if webhook, ok := strings.CutPrefix(name, ensure.NamePrefix); ok {
		found, err := s.webhooks.load(ctx, webhookRow{account: account, key: webhook})
		if err != nil {
			return once.Entry{}, err
		}
		return ensure.EntryOf(found.Row)
	}
	found, err := s.keys.load(ctx, keyRow{account: account, key: name})
	return found.Entry, err
}

// Swap is sursa.Ledger's, for an account.
func (s *Store) Swap(ctx context.Context, account, name string, old int64, entry once.Entry) (bool, error) {
	if name == once.MembersName {
		return s.addMember(ctx, account, old, entry)
	}
	if webhook, ok := strings.CutPrefix(name, ensure.NamePrefix); ok {
		row, err := ensure.RowOf(entry)
		if err != nil {
			return false, err
		}
		return s.webhooks.swap(ctx, old, webhookRow{account, webhook, row})
	}
	return s.keys.swap(ctx, old, keyRow{account, name, entry})
}

type keyRow struct {
	account, key string
	once.Entry
}

func (r *keyRow) row() row {
	return row{
		table: "sursa_keys",
		key:   []column{{"account", (*text)(&r.account)}, {"key", (*text)(&r.key)}},
		stamp: column{"version", (*number)(&r.Version)},
		rest: []column{
			{"state", (*text)(&r.State)},
			{"operation", (*text)(&r.Operation)},
			{"request", (*text)(&r.Request)},
			{"generation", (*count)(&r.Generation)},
			{"rejected", (*flag)(&r.Rejected)},
			{"first_attempt_at", (*moment)(&r.FirstAttemptAt)},
			{"credential", (*text)(&r.Credential)},
			{"host", (*text)(&r.Host)},
			{"id", (*text)(&r.ID)},
		},
	}
}

// An OpenKey is a write with no verdict.
type OpenKey struct {
	Key            string
	Operation      string
	FirstAttemptAt time.Time
}

// OpenKeys yields an account's keys that are sent or taken.
func (s *Store) OpenKeys(ctx context.Context, account string) iter.Seq2[OpenKey, error] {
	open := ofAccount("sursa_keys", account, "state IN ('sent', 'taken')")
	return scan(ctx, s, open, func(k *OpenKey) []column {
		return []column{{"key", (*text)(&k.Key)}, {"operation", (*text)(&k.Operation)}, {"first_attempt_at", (*moment)(&k.FirstAttemptAt)}}
	})
}

// KeysThatStart yields those of an account that do, and are longer. start is ASCII.
func (s *Store) KeysThatStart(ctx context.Context, account, start string) iter.Seq2[string, error] {
	const afterPrintable = "\x7f"
	sel := selection{table: "sursa_keys", scope: "account = ? AND key < ?", filter: "TRUE", args: []any{text(account).stored(), start + afterPrintable}, after: start}
	return scan(ctx, s, sel, func(key *string) []column { return []column{{"key", (*text)(key)}} })
}

// PruneKeys deletes the keys with a verdict that were first sent before a time, but for those that Ensure created under.
func (s *Store) PruneKeys(ctx context.Context, account string, before time.Time) (int, error) {
	const settled = "state IN ('done', 'not_done') AND first_attempt_at < ? AND key NOT LIKE 'sursa-go:webhook:%'"
	return s.deleteAll(ctx, ofAccount("sursa_keys", account, settled, micros(before)))
}

// Members are only added, so their number serves as the version of the list, and
// of two who join at once, only one can take the next position.
type memberRow struct {
	account  string
	position int64
	stamp    int64
	once.Member
}

func (r *memberRow) row() row {
	return row{
		table: "sursa_members",
		key:   []column{{"account", (*text)(&r.account)}, {"position", (*number)(&r.position)}},
		stamp: column{"stamp", (*number)(&r.stamp)},
		rest:  []column{{"credential", (*text)(&r.Credential)}, {"host", (*text)(&r.Host)}},
	}
}

// memberRowsOf gives each member that an entry lists a row with a new stamp.
func memberRowsOf(account string, entry once.Entry) (rows []memberRow) {
	for position, member := range once.MembersIn(entry) {
		rows = append(rows, memberRow{account, int64(position), once.NewStamp(), member})
	}
	return rows
}

func (s *Store) loadMembers(ctx context.Context, account string) (once.Entry, error) {
	columnsOf := func(m *once.Member) []column {
		return []column{{"credential", (*text)(&m.Credential)}, {"host", (*text)(&m.Host)}}
	}
	members, err := fetch(ctx, s, columnsOf, "SELECT credential, host FROM sursa_members WHERE account = ? ORDER BY position", text(account).stored())
	if len(members) == 0 || err != nil {
		return once.Entry{}, err
	}
	return once.MembersEntry(int64(len(members)), members), nil
}

// addMember stores the members that entry lists after the first so many.
func (s *Store) addMember(ctx context.Context, account string, after int64, entry once.Entry) (bool, error) {
	for _, member := range memberRowsOf(account, entry) {
		if member.position < after {
			continue
		}
		if stored, err := s.members.swap(ctx, 0, member); !stored {
			return false, err
		}
	}
	return true, nil
}

type webhookRow struct {
	account, key string
	claim.Row
}

func (r *webhookRow) row() row {
	return row{
		table: "sursa_webhooks",
		key:   []column{{"account", (*text)(&r.account)}, {"key", (*text)(&r.key)}},
		stamp: column{"stamp", (*number)(&r.Stamp)},
		rest:  append(claimColumns(&r.Row), column{"generation", (*count)(&r.Generation)}, column{"had_events", (*flag)(&r.HadEvents)}),
	}
}
