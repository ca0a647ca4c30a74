// Package inner owns the door through which package sursasync reaches the parts
// of a sursa.Client, without their becoming part of its API.
package inner

import (
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
)

// Parts is what a mirror needs of its client.
type Parts struct {
	Ring   *keys.Ring
	Host   string
	Policy call.Policy
}

// Account returns a ledger as the client uses it.
func (p *Parts) Account(store once.Store) *once.Account {
	return once.NewAccount(store, p.Ring, p.Host)
}

// A Door is embedded in sursa.Client. It has nothing exported.
type Door struct{ parts *Parts }

// DoorTo returns the door to parts.
func DoorTo(parts *Parts) Door { return Door{parts} }

func (d Door) open() *Parts { return d.parts }

// Of returns the parts of a sursa.Client.
func Of(client interface{ open() *Parts }) *Parts { return client.open() }
