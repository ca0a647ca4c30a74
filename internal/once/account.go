package once

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/keys"
)

// ErrNotAdopted is an API key or host that is not known to belong to the ledger's organisation.
var ErrNotAdopted = fmt.Errorf("the ledger refuses this API key or host: %w", keys.ErrCredentialChanged)

// A Member is an API key, at a host, that belongs to an account.
type Member struct{ Credential, Host string }

// An Account is a ledger as one client uses it. It describes one organisation.
type Account struct {
	store   Store
	ring    *keys.Ring
	host    string
	members atomic.Pointer[[]Member] // as last seen; the list only grows
}

// NewAccount returns store as it is used with ring's API keys at host.
func NewAccount(store Store, ring *keys.Ring, host string) *Account {
	a := &Account{store: store, ring: ring, host: host}
	a.members.Store(new([]Member))
	return a
}

// Store returns the ledger.
func (a *Account) Store() Store { return a.store }

// Check returns [ErrNotAdopted] if the account belongs to others than this client.
func (a *Account) Check(ctx context.Context) error {
	key, err := a.ring.Current(ctx)
	if err != nil {
		return err
	}
	return a.admit(ctx, key)
}

func (a *Account) admit(ctx context.Context, key *keys.APIKey) error {
	if a.has(key.Credential) {
		return nil
	}
	members, _, err := a.loadMembers(ctx)
	if err == nil && !a.isOurs(members) {
		return ErrNotAdopted
	}
	return err
}

// Join records the API keys that Sursa has accepted from this client, unless the account belongs to others.
func (a *Account) Join(ctx context.Context) error {
	for _, credential := range a.ring.Accepted() {
		if err := a.add(ctx, credential, a.isOurs); err != nil {
			return err
		}
	}
	return nil
}

// Adopt records the client's API key, whoever else the account has.
func (a *Account) Adopt(ctx context.Context) error {
	key, err := a.ring.Current(ctx)
	if err != nil {
		return err
	}
	return a.add(ctx, key.Credential, func([]Member) bool { return true })
}

func (a *Account) add(ctx context.Context, credential string, allowed func([]Member) bool) error {
	for !a.has(credential) {
		members, entry, err := a.loadMembers(ctx)
		if err != nil || a.has(credential) {
			return err
		}
		if !allowed(members) {
			return ErrNotAdopted
		}
		entry.State = Sent // the state that survives a power cut
		entry.ID += credential + "@" + a.host + " "
		if stored, err := Swap(ctx, a.store, membersName, &entry); stored || err != nil {
			return err
		}
	}
	return nil
}

func (a *Account) has(credential string) bool {
	return slices.Contains(*a.members.Load(), Member{credential, a.host})
}

// isOurs reports an account that has no member yet, or has an API key that this client has used.
func (a *Account) isOurs(members []Member) bool {
	return len(members) == 0 || slices.ContainsFunc(members, a.isThisClient)
}

func (a *Account) isThisClient(m Member) bool {
	return m.Host == a.host && slices.Contains(a.ring.Used(), m.Credential)
}

// covers reports whether a write by this sender went to the account's organisation.
// Two first runs at once can both write before either has joined.
func (a *Account) covers(ctx context.Context, sender Member) (bool, error) {
	if slices.Contains(*a.members.Load(), sender) || a.isThisClient(sender) {
		return true, nil
	}
	members, _, err := a.loadMembers(ctx)
	return slices.Contains(members, sender), err
}

// The entry under membersName lists them in its ID, each as "credential@host " (a stored format).
const membersName = " account"

func (a *Account) loadMembers(ctx context.Context) ([]Member, Entry, error) {
	entry, err := a.store.Load(ctx, membersName)
	if err != nil {
		return nil, entry, err
	}
	var members []Member
	for member := range strings.FieldsSeq(entry.ID) {
		credential, host, _ := strings.Cut(member, "@")
		members = append(members, Member{credential, host})
	}
	a.members.Store(&members)
	return members, entry, nil
}
