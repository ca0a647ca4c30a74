package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// accountTables are those through which all of an account's rows are found. A record has a mirror.
var accountTables = []string{"sursa_members", "sursa_keys", "sursa_webhooks", "sursa_mirrors"}

// Accounts returns the names of those that have any row, in order.
func (s *Store) Accounts(ctx context.Context) ([]string, error) {
	// Each walk jumps along an index from one account to the next, and so does not read their rows.
	const walk = `%[1]s_walk (account) AS (SELECT min(account) FROM %[1]s UNION ALL
		SELECT (SELECT min(account) FROM %[1]s WHERE account > %[1]s_walk.account) FROM %[1]s_walk WHERE account IS NOT NULL)`
	var walks, found []string
	for _, table := range accountTables {
		walks = append(walks, fmt.Sprintf(walk, table))
		found = append(found, "SELECT account FROM "+table+"_walk WHERE account IS NOT NULL")
	}
	accounts, err := fetch(ctx, s, oneText, "WITH RECURSIVE "+strings.Join(walks, ", ")+" "+strings.Join(found, " UNION "))
	slices.Sort(accounts)
	return accounts, err
}

// IsEmpty reports whether an account has no key, member, webhook or record.
func (s *Store) IsEmpty(ctx context.Context, account string) (bool, error) {
	for _, table := range []string{"sursa_members", "sursa_keys", "sursa_webhooks", "sursa_records"} {
		found, err := fetch(ctx, s, oneNumber, "SELECT 1 FROM "+table+" WHERE account = ? LIMIT 1", text(account).stored())
		if len(found) > 0 || err != nil {
			return false, err
		}
	}
	return true, nil
}

// DropAccount deletes all of an account's rows. Its members go last, so that what a drop
// that is cut short leaves behind still refuses other API keys.
func (s *Store) DropAccount(ctx context.Context, account string) error {
	defer s.newEpoch()
	mirrors, err := s.Mirrors(ctx, account)
	if err != nil {
		return err
	}
	large := []selection{ofAccount("sursa_keys", account, "TRUE")}
	for _, m := range mirrors {
		large = append(large, ofMirror(m.ID, "TRUE"))
	}
	for _, rows := range large {
		if _, err := s.deleteAll(ctx, rows); err != nil {
			return err
		}
	}
	// This also takes the rows that were skipped above, because a writer had them.
	for _, table := range []string{"sursa_keys", "sursa_records", "sursa_webhooks", "sursa_mirrors", "sursa_members"} {
		if _, err := fetch(ctx, s, oneNumber, "DELETE FROM "+table+" WHERE account = ?", text(account).stored()); err != nil {
			return err
		}
	}
	return nil
}
