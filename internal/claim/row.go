// Package claim owns the one rule of order between processes, for a mirror's
// records and for Ensure's webhooks: a writer claims the record in the ledger
// before it sends, and a different write waits until nothing sent under that
// claim can still arrive.
//
// A record is in one of these states, and rule.go has every move between them:
//
//	settled   Sursa holds what is wanted               !Pending()
//	marked    it may not, and nothing is on its way    Pending()
//	claimed   writers are sending Claimed              Writers > 0
//	late      they have ended, but a copy may arrive   LateUntil is ahead
//
//	any       --wanting-->      settled or marked   a newer write is recorded
//	marked    --claimedFor-->   claimed             once nothing different is claimed or late
//	claimed   --claimedFor-->   claimed             the same write joins at once
//	claimed   --renewed-->      claimed             before an attempt that the claim would not cover
//	claimed   --released-->     settled or marked   and late too, if an answer was lost
//	claimed   --at-->           marked              the claim has run out, as after a kill
//	any       --overrun-->      marked              a writer has found its claim taken
package claim

import "time"

// A Kind is what a write does. The words are a stored format.
type Kind string

// The kinds of write.
const (
	Content Kind = "content"
	Removal Kind = "removal"
	// Placeholder learns the id of a card that is about to be deleted, if need be by overwriting it.
	Placeholder Kind = "placeholder"
	// Mixed stands for several different writes, and so equals none.
	Mixed Kind = "mixed"
)

// A Write says what is written. Two equal ones may arrive in any order.
type Write struct {
	Kind Kind
	// Hash is set for [Content].
	Hash string
}

// A Row is what the ledger knows of one record. Its JSON is a stored format.
type Row struct {
	// Stamp differs after each change, and is 0 if there is no row.
	Stamp int64 `json:"-"`
	// ChangedAt is by the clock that the other times are by.
	ChangedAt time.Time
	// Owner is the mirror that the record belongs to.
	Owner int64 `json:",omitzero"`

	// Wanted is the newest write that anyone has asked for, and Version the highest.
	Wanted  Write
	Version int64 `json:",omitzero"`
	// TouchedIn is the latest run during which Put, Remove or Apply asked.
	TouchedIn int64 `json:",omitzero"`
	// RunUnderWay is the number of the mirror's present run, if any. It is read with the row, and not stored.
	RunUnderWay int64 `json:"-"`

	// Claimed is the latest write to be sent, and Written says that Sursa has taken it.
	Claimed Write
	Written bool
	// Writers counts those who send it under ClaimID. What they send may arrive until ClaimedUntil.
	Writers      int
	ClaimID      int64
	ClaimedUntil time.Time `json:",omitzero"`
	// LateUntil is when what was sent by those who have ended can no longer arrive.
	LateUntil time.Time `json:",omitzero"`

	// Exists says that Sursa has had the record, under ID, and that no removal is known since.
	Exists bool
	ID     string
	// Unsure says that a write may have made it anew, under an id that we lack.
	Unsure bool
	// Adopted says that it was made by an import, and so is written by ID.
	Adopted bool `json:",omitzero"`
	// Generation counts how often a webhook was found to be gone, and HadEvents
	// says that it was once given events, which an update with none must clear.
	Generation int
	HadEvents  bool

	// FailureReason and FailureStatus say why its last write failed.
	FailureReason string `json:",omitzero"`
	FailureStatus int    `json:",omitzero"`
}

// Pending reports that Sursa may differ from what is wanted.
func (r Row) Pending() bool { return !r.Written || r.Claimed != r.Wanted }

// MayExist reports that Sursa may hold something that was written for the record.
func (r Row) MayExist() bool { return r.Exists || r.Unsure || r.Writers > 0 }

// An Intent is what one call wants for a record.
type Intent struct {
	Write
	Owner   int64
	Version int64
	// Run is the number of the run whose listing this is from, or 0 for a live change.
	Run int64
	// Refresh writes even what is settled, whatever its version.
	Refresh bool
	// RemovesByID says that a removal needs Sursa's id for the record.
	RemovesByID bool
	HasEvents   bool
}

func (in Intent) isLive() bool { return in.Run == 0 }

// An Outcome is how the sending of a write ended.
type Outcome struct {
	// Err is nil if the write is done, unless Again is set.
	Err error
	// Again says that it was not done, and must be sent in another way now that we know the ID, or that it is Gone.
	Again, Gone bool
	ID          string
	// Unsure says that the answer did not tell the id.
	Unsure    bool
	LateUntil time.Time
}
