package sursa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/wire"
)

// A ledger describes one organisation at one host. The entry under accountName
// lists, in its ID, the callers that are known to belong to it.
const accountName = " account"

var errNotAdopted = fmt.Errorf("the ledger refuses this API key or host: %w", ErrCredentialChanged)

// A memory is a ledger as one client uses it.
type memory struct {
	ledger  Ledger
	host    string
	keyring *keyring
	members atomic.Pointer[members] // as last seen; the list only grows
}

// members is callers, each as "credential@host", with a space after each.
type members string

func (m members) has(credential, host string) bool {
	return strings.Contains(string(m), credential+"@"+host+" ")
}

func (c *Client) memoryOf(l Ledger) *memory {
	m := &memory{ledger: l, host: wire.HostOf(c.baseURL), keyring: c.keyring}
	m.members.Store(new(members))
	return m
}

// JoinLedger returns [ErrCredentialChanged] if l belongs to another API key or
// host. If l belongs to none yet and c has had a success, l becomes c's. A client
// does this by itself for its own ledger; it is for code that keeps further state in one.
func (c *Client) JoinLedger(ctx context.Context, l Ledger) error {
	k, err := c.keyring.read(ctx)
	if err != nil {
		return err
	}
	if proven := c.loop.workedWith.Load(); proven != nil {
		k = proven
	}
	return c.memoryOf(l).admit(ctx, k, c.loop.workedWith.Load() != nil)
}

// AdoptLedger records that c's API key and host belong to the organisation that l
// describes. Users of package sursasync call its Adopt.
func (c *Client) AdoptLedger(ctx context.Context, l Ledger) error {
	k, err := c.keyring.read(ctx)
	if err != nil {
		return err
	}
	return c.memoryOf(l).enrol(ctx, k, func(members) (bool, error) { return true, nil })
}

// admit refuses an API key that does not belong to the ledger. One that Sursa has
// accepted joins it, if the ledger has no caller yet or has an earlier key of this client's.
func (m *memory) admit(ctx context.Context, k *apiKey, accepted bool) error {
	return m.enrol(ctx, k, func(all members) (bool, error) {
		if all != "" && !slices.ContainsFunc(m.keyring.credentials(), func(used string) bool { return all.has(used, m.host) }) {
			return false, errNotAdopted
		}
		return accepted, nil
	})
}

func (m *memory) enrol(ctx context.Context, k *apiKey, mayJoin func(members) (bool, error)) error {
	for !m.members.Load().has(k.credential, m.host) {
		account, err := m.loadAccount(ctx)
		if err != nil || members(account.ID).has(k.credential, m.host) {
			return err
		}
		if join, err := mayJoin(members(account.ID)); !join {
			return err
		}
		account.State, account.ID = LedgerSent, account.ID+k.credential+"@"+m.host+" " // the state that survives a power cut
		if stored, err := swap(ctx, m.ledger, accountName, &account); stored || err != nil {
			return err
		}
	}
	return nil
}

func (m *memory) loadAccount(ctx context.Context) (LedgerEntry, error) {
	account, err := m.ledger.Load(ctx, accountName)
	if err == nil {
		m.members.Store(new(members(account.ID)))
	}
	return account, err
}

// vouchesFor reports whether entry was written for this client's organisation. Two first
// runs at once can both write before either has joined.
func (m *memory) vouchesFor(ctx context.Context, entry LedgerEntry) (bool, error) {
	if m.members.Load().has(entry.Credential, entry.Host) || (entry.Host == m.host && slices.Contains(m.keyring.credentials(), entry.Credential)) {
		return true, nil
	}
	account, err := m.loadAccount(ctx)
	return members(account.ID).has(entry.Credential, entry.Host), err
}

var errNoLedger = errors.New("it needs a ledger; give the client one with WithLedger")
