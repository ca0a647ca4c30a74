package once

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sursa-go/sursa/internal/call"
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
	// turn lets one call at a time join, so that the others can use what it has found.
	turn call.Turns
}

// NewAccount returns store as it is used with ring's API keys at host.
func NewAccount(store Store, ring *keys.Ring, host string) *Account {
	a := &Account{store: store, ring: ring, host: host, turn: call.NewTurns(1)}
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
	if a.has(credential) {
		return nil
	}
	if err := a.turn.Take(ctx); err != nil {
		return err
	}
	defer a.turn.End()
	for !a.has(credential) {
		members, entry, err := a.loadMembers(ctx)
		if err != nil || a.has(credential) {
			return err
		}
		if !allowed(members) {
			return ErrNotAdopted
		}
		entry = MembersEntry(entry.Version, append(members[:len(members):len(members)], Member{credential, a.host}))
		if stored, err := Swap(ctx, a.store, MembersName, &entry); err != nil {
			return err
		} else if stored {
			a.members.Store(new(MembersIn(entry)))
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
	return slices.Contains(members, sender) && a.isOurs(members), err
}

// MembersName is the entry that lists an account's members, since entries are all that a sursa.Ledger can store.
const MembersName = " account"

// MembersEntry writes each member as "credential@host " in the ID, which is a stored format.
func MembersEntry(version int64, members []Member) Entry {
	entry := Entry{Version: version, State: Sent} // the state that survives a power cut
	for _, m := range members {
		entry.ID += m.Credential + "@" + m.Host + " "
	}
	return entry
}

// MembersIn undoes [MembersEntry].
func MembersIn(entry Entry) (members []Member) {
	for member := range strings.FieldsSeq(entry.ID) {
		credential, host, _ := strings.Cut(member, "@")
		members = append(members, Member{credential, host})
	}
	return members
}

func (a *Account) loadMembers(ctx context.Context) ([]Member, Entry, error) {
	entry, err := a.store.Load(ctx, MembersName)
	if err != nil {
		return nil, entry, err
	}
	members := MembersIn(entry)
	a.members.Store(&members)
	return members, entry, nil
}
