// Package ensure owns how the row of a webhook is kept in a ledger's entry, which
// is all that a sursa.Ledger can store.
package ensure

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/internal/once"
)

// NamePrefix starts the name of each such entry.
const NamePrefix = " sursa-go:webhook:"

// A Place is a [claim.Place] in a ledger.
type Place struct {
	Store once.Store
	Name  string
}

// Load implements [claim.Place].
func (p Place) Load(ctx context.Context) (claim.Row, error) {
	entry, err := p.Store.Load(ctx, p.Name)
	if err != nil {
		return claim.Row{}, err
	}
	return RowOf(entry)
}

// Swap implements [claim.Place].
func (p Place) Swap(ctx context.Context, old int64, row claim.Row) (bool, error) {
	entry, err := EntryOf(row)
	if err != nil {
		return false, err
	}
	return p.Store.Swap(ctx, p.Name, old, entry)
}

// EntryOf puts the row in an entry's Request, as JSON.
func EntryOf(row claim.Row) (once.Entry, error) {
	if row.Stamp == 0 {
		return once.Entry{}, nil
	}
	text, err := json.Marshal(row)
	// The state is the one that must survive a power cut.
	return once.Entry{Version: row.Stamp, State: once.Sent, Request: string(text), ID: row.ID}, err
}

// RowOf reads what [EntryOf] has written, or an entry of format 2.
func RowOf(entry once.Entry) (claim.Row, error) {
	if !strings.HasPrefix(entry.Request, "{") {
		return fromFormat2(entry), nil
	}
	row := claim.Row{Stamp: entry.Version}
	if err := json.Unmarshal([]byte(entry.Request), &row); err != nil {
		return row, fmt.Errorf("a webhook's entry is damaged: %w", err)
	}
	return row, nil
}

// LongestInFormat2 is how long a write that format 2 had in flight is taken to be
// on its way. It is the length of a claim under the default policy.
const LongestInFormat2 = 3 * time.Minute

// longestCallInFormat2 is five minutes of retries and a last attempt. An entry was dated only at their start.
const longestCallInFormat2 = 6 * time.Minute

// In format 2, Request is the hash of the params, if they are known, and then
// "+events" if there were any. The state is sent while an update may be on its way.
func fromFormat2(entry once.Entry) claim.Row {
	row := claim.Row{Stamp: entry.Version, ChangedAt: entry.FirstAttemptAt, ID: entry.ID, Exists: entry.ID != "", Generation: entry.Generation}
	if !row.Exists {
		return row
	}
	hash, hadEvents := strings.CutSuffix(entry.Request, "+events")
	row.HadEvents = hadEvents
	row.Claimed = claim.Write{Kind: claim.Mixed}
	if hash != "" {
		row.Wanted = claim.Write{Kind: claim.Content, Hash: hash}
		row.Claimed, row.Written = row.Wanted, entry.State == once.Done
	}
	if entry.State == once.Sent {
		row.LateUntil = entry.FirstAttemptAt.Add(longestCallInFormat2)
	}
	return row
}
