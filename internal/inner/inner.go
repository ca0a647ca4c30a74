// Package inner owns the door through which packages sursasync and check reach the
// parts of a sursa.Client, without their becoming part of its API.
package inner

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/once"
)

// Parts is what a mirror or a check needs of its client.
type Parts struct {
	Ring           *keys.Ring
	Host           string
	AttemptTimeout time.Duration
	// Encode writes a value as a request's body would have it.
	Encode func(value any, flat bool) ([]byte, error)
	OnWait func(ctx context.Context, operation string, wait time.Duration)

	// These let a check send requests that pass through none of the client's steps.
	BaseURL   url.URL
	Base      http.RoundTripper
	UserAgent string

	mu       sync.Mutex
	accounts map[string]*once.Account
}

// Account returns a ledger as the client uses it. It keeps one for each name, so
// that the ledger's members are read once and not for every record.
func (p *Parts) Account(name string, store once.Store) *once.Account {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.accounts == nil || len(p.accounts) > accountsKept {
		p.accounts = map[string]*once.Account{}
	}
	if p.accounts[name] == nil {
		p.accounts[name] = once.NewAccount(store, p.Ring, p.Host)
	}
	return p.accounts[name]
}

// accountsKept bounds what a program leaves behind if it opens its ledger again and again.
const accountsKept = 16

// A Door is embedded in sursa.Client. It has nothing exported.
type Door struct{ parts *Parts }

// DoorTo returns the door to parts.
func DoorTo(parts *Parts) Door { return Door{parts} }

func (d Door) open() *Parts { return d.parts }

// Of returns the parts of a sursa.Client.
func Of(client interface{ open() *Parts }) *Parts { return client.open() }
