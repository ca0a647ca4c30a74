package sursa

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// A Ledger is a client's durable memory of keys, with which a key means once for
// good. Package sursasync has one on SQLite and PostgreSQL.
//
// A ledger only stores; the client has the rules. Keys are printable ASCII. Those
// that start with a space are the client's own records, and must never be pruned.
type Ledger interface {
	// Load returns the entry under key, or the zero entry.
	Load(ctx context.Context, key string) (LedgerEntry, error)
	// Swap stores entry unless there is one under key whose Version is not old,
	// and reports whether it did. What it stored must survive a kill, and a power
	// cut too if its State is [LedgerSent].
	Swap(ctx context.Context, key string, old int64, entry LedgerEntry) (bool, error)
}

// A LedgerEntry is what is known of one key. It holds no content or secret.
type LedgerEntry struct {
	// Version is never 0, and differs after each change.
	Version   int64
	State     LedgerState
	Operation string
	// Request is a hash of the request.
	Request string
	// Generation counts how often a derived key has moved on after a rejection.
	Generation int
	// Rejected says that Sursa holds a rejection under this generation's key.
	Rejected bool
	// FirstAttemptAt, Credential and Host say when the key was first sent, under
	// which API key (as in a [Ticket]) and where to. The last two are empty if a
	// person has marked the entry as done.
	FirstAttemptAt   time.Time
	Credential, Host string
	// ID is that of the card or webhook, once it is done.
	ID string
}

// A LedgerState is how far the write under a key has got.
type LedgerState string

// The states of a [LedgerEntry].
const (
	LedgerSent    LedgerState = "sent" // with no verdict yet
	LedgerDone    LedgerState = "done"
	LedgerNotDone LedgerState = "not_done"
	LedgerTaken   LedgerState = "taken" // Sursa holds a request under the key that this ledger never saw
)

// ledgerGrace is how long a write to the ledger may go on after its call's context has ended.
const ledgerGrace = 5 * time.Second

// onceForGood sends r unless the ledger knows how it ended, and records how it ends.
func (c *Client) onceForGood(ctx context.Context, r *request) result {
	if c.memory == nil || !r.keyed() || r.key.known == neverRan {
		return c.inOrder(ctx, r)
	}
	return c.consultLedger(ctx, r)
}

func (c *Client) consultLedger(ctx context.Context, r *request) result {
	hash := hashRequest(r.method, r.target.EscapedPath, r.target.Query, r.body)
	for {
		name, entry, vouched, err := c.memory.lookUp(ctx, r)
		same := entry.Request == hash
		switch {
		case err != nil:
			return ledgerFailure(ctx, r, err)
		case !vouched:
			return unsent(r.inLedger(name, entry, perhapsByEarlierCall), reasonKeyUnsafe, ErrCredentialChanged)
		case entry.State == LedgerDone && same:
			return c.recall(ctx, r.inLedger(name, entry, perhapsByEarlierCall), entry)
		case entry.State == LedgerDone, entry.State == LedgerSent && !same, entry.State == LedgerTaken && same:
			return usedForAnother(r.inLedger(name, entry, neverRan), entry)
		}

		next, known := c.memory.sending(r, entry, hash)
		sent := r.inLedger(name, next, known)
		if err := sent.checkKey(); err != nil && entry.Version != 0 {
			return unsent(sent, reasonKeyUnsafe, err)
		}
		if recorded, err := swap(ctx, c.memory.ledger, name, &next); err != nil {
			return ledgerFailure(ctx, sent, err)
		} else if recorded {
			return c.memory.record(ctx, c.inOrder(ctx, sent), name, next)
		}
	}
}

// hashRequest is a stored format.
func hashRequest(method, path, query string, body []byte) string {
	hash := sha256.New()
	hash.Write([]byte(method + " " + path + "?" + query + "\n"))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// lookUp returns r's entry and the name that it is under. vouched is false if
// the entry tells of a write in an organisation that may not be r's.
func (m *memory) lookUp(ctx context.Context, r *request) (name string, entry LedgerEntry, vouched bool, err error) {
	if err := m.admit(ctx, r.apiKey, false); err != nil {
		return "", entry, false, err
	}
	name = r.key.Key
	if first, later := firstGeneration(name); later { // as an error's ticket has it
		if entry, err = m.ledger.Load(ctx, first); err == nil && generationKey(first, entry.Generation) == name {
			name = first
		}
	}
	if err == nil && name == r.key.Key {
		entry, err = m.ledger.Load(ctx, name)
	}
	if err != nil || entry.Host == "" || entry.State == LedgerNotDone {
		return name, entry, true, err
	}
	vouched, err = m.vouchesFor(ctx, entry)
	return name, entry, vouched, err
}

// sending returns the entry to record before r leaves, and what is known of the write until then.
func (m *memory) sending(r *request, entry LedgerEntry, hash string) (LedgerEntry, knowledge) {
	known := perhapsByEarlierCall
	switch {
	case entry.Version == 0:
		entry.FirstAttemptAt, entry.Credential, entry.Host = r.key.FirstAttemptAt, cmp.Or(r.key.Credential, r.apiKey.credential), m.host
		if r.key.known == perhapsByEarlierRun { // the ledger would know of one
			known = neverRan
		}
	case entry.State == LedgerNotDone:
		known, entry.FirstAttemptAt, entry.Credential, entry.Host = neverRan, time.Now().UTC(), r.apiKey.credential, m.host
		if entry.Rejected && entry.Request != hash && r.key.derived {
			entry.Generation, entry.Rejected = entry.Generation+1, false
		}
	}
	entry.State, entry.Operation, entry.Request = LedgerSent, r.name, hash
	return entry, known
}

// inLedger returns r with the key that entry describes.
func (r request) inLedger(name string, entry LedgerEntry, known knowledge) *request {
	r.key = key{Ticket: Ticket{generationKey(name, entry.Generation), entry.FirstAttemptAt, entry.Credential}, known: known, derived: r.key.derived, ledgerName: name}
	return &r
}

// recall answers for a write that is done. The ledger has only its id, so for
// anything but a new card, Sursa's replay is better while there is one.
func (c *Client) recall(ctx context.Context, r *request, entry LedgerEntry) result {
	if r.path != createText.path && entry.Host == c.memory.host && !r.mayStoreNothing() {
		asking := *r
		if r.consume == nil && r.path != createWebhook.path { // the answer has nothing that is worth a long wait
			asking.policy.MaxElapsed = min(r.policy.MaxElapsed, 10*time.Second)
		}
		if res := c.inOrder(ctx, &asking); res.known == done || (r.consume != nil && res.retryable()) {
			return res
		}
	}
	res := result{verdict: recalled(r), request: r, recordedID: entry.ID}
	if res.known != done {
		res.cause = errors.New("the ledger has this call as done, but keeps no answers, and Sursa's could not be had")
	}
	return res
}

func usedForAnother(r *request, entry LedgerEntry) result {
	res := unsent(r, reasonMismatch, fmt.Errorf("%w, which the ledger never saw", ErrIdempotencyMismatch))
	switch entry.State {
	case LedgerSent:
		res.reason, res.cause = reasonStillOpen, fmt.Errorf("%w, whose outcome the ledger does not have", ErrIdempotencyMismatch)
	case LedgerDone:
		res.reason, res.recordedID = reasonAlreadyUsed, entry.ID
		res.cause = fmt.Errorf("%w, which is done and has the id %q", ErrIdempotencyMismatch, entry.ID)
	}
	return res
}

func ledgerFailure(ctx context.Context, r *request, err error) result {
	if errors.Is(err, errNotAdopted) {
		return unsent(r, reasonNotAdopted, err)
	} else if ctx.Err() != nil {
		return unsent(r, reasonCanceled, contextError(ctx))
	}
	return unsent(r, reasonLedgerFailed, fmt.Errorf("nothing was sent, because the ledger failed: %w", err))
}

// record notes the verdict in entry, which is as this call wrote it. If the
// ledger fails, the entry stays as sent, and the result is still the true one.
func (m *memory) record(ctx context.Context, res result, name string, entry LedgerEntry) result {
	ctx, release := withGrace(ctx, ledgerGrace)
	defer release()
	hash := entry.Request
	switch {
	case res.known == done:
		if err := m.admit(ctx, res.request.apiKey, true); !errors.Is(err, errNotAdopted) {
			res.ledgerErr = err
		}
		if entry.State, entry.ID = LedgerDone, res.madeID(); res.replaysAnUnseenRun() {
			entry.FirstAttemptAt = backdate(entry.FirstAttemptAt)
		}
	case errors.Is(res.cause, errAPIKeySwapped):
		entry.Credential = res.request.ticketAfter(res.cause).Credential
	case res.known.unknown():
		return res
	case res.reason == reasonMismatch && entry.Rejected: // with the request that Sursa rejected
		entry.State, entry.Request = LedgerNotDone, ""
	case res.reason == reasonMismatch:
		entry.State, entry.FirstAttemptAt = LedgerTaken, backdate(entry.FirstAttemptAt)
	default:
		entry.State, entry.Rejected = LedgerNotDone, entry.Rejected || res.known == turnedDown
	}
	for {
		stored, err := swap(ctx, m.ledger, name, &entry)
		var now LedgerEntry
		if err == nil && !stored { // another call has used the entry meanwhile
			now, err = m.ledger.Load(ctx, name)
		}
		if res.ledgerErr = cmp.Or(err, res.ledgerErr); err != nil || stored {
			return res
		}
		res.verdict = sharedWithAnotherCall(res.verdict)
		sameWrite := now.State == LedgerSent && now.Request == hash && now.Generation == entry.Generation
		if now.State == LedgerDone || (res.known != done && (!sameWrite || !res.holdsForAllCalls())) {
			return res
		}
		entry.Version = now.Version
	}
}

// swap stores entry under a new version, if nobody has changed it since it had its present one.
func swap(ctx context.Context, l Ledger, name string, entry *LedgerEntry) (bool, error) {
	// A write that was abandoned halfway could leave a key as sent that never was.
	ctx, release := withGrace(ctx, ledgerGrace)
	defer release()
	old := entry.Version
	entry.Version = 1 + rand.Int64N(math.MaxInt64)
	return l.Swap(ctx, name, old, *entry)
}
