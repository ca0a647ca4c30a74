package sursa

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

var errEarlierWrite = errors.New("an earlier write to the same card or webhook may still arrive, and this call has too little time to wait for it")

// inOrder keeps a write behind a different one that may still land on top of it.
func (c *Client) inOrder(ctx context.Context, r *request) result {
	if r.safety != replaces && r.method != http.MethodPatch {
		res := c.loop.run(ctx, r)
		res.lateUntil = time.Time{} // a late copy of these changes nothing
		if r.path == createText.path && res.known == done {
			c.fence.note(&res)
		}
		return res
	}
	for wait := c.fence.wait(r); wait > 0 && ctx.Err() == nil; wait = c.fence.wait(r) {
		if wait >= withinDeadline(ctx, r.timeLeft()) {
			res := unsent(r, reasonEarlierWrite, errEarlierWrite)
			res.retryAfter = wait
			return res
		}
		c.loop.observers.waiting(ctx, r, wait)
		sleep(ctx, wait)
	}
	res := c.loop.run(ctx, r)
	if r.safety != replaces && !res.known.unknown() {
		res.lateUntil = time.Time{} // a late copy would get the stored answer
	}
	c.fence.note(&res)
	return res
}

// A fence remembers which writes may still arrive, by the paths that name their
// card or webhook. A card has two: one with its id and one with its external id.
type fence struct {
	mu      sync.Mutex
	holds   map[string]hold
	sweepAt int
	// externalIDs has the cards seen lately, by id, with "" for those that have
	// none. When it is full it becomes olderExternalIDs.
	externalIDs, olderExternalIDs map[string]string
	// Until these times, an upsert, or a write by id, may arrive at a card whose other name we lack.
	strayUpsert, strayByID time.Time
}

type hold struct {
	write uint64 // which need not wait for itself
	until time.Time
}

const cardsRemembered = 8192

var writeSeed = maphash.MakeSeed()

func fingerprintWrite(r *request) uint64 {
	identity := [4]string{r.method, r.target.Path, r.target.Query}
	if r.keyed() {
		identity[3] = r.key.Key
	}
	return maphash.Comparable(writeSeed, identity) ^ maphash.Bytes(writeSeed, r.body)
}

// wait returns how long r must stay back.
func (f *fence) wait(r *request) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.holds) == 0 {
		return 0
	}
	var until time.Time
	other, known := f.otherName(r.target.Path)
	if strings.HasPrefix(r.target.Path, upsertCard.path) {
		until = f.strayByID
	} else if !known {
		until = f.strayUpsert
	}
	for _, name := range []string{r.target.Path, other} {
		if h, held := f.holds[name]; held && h.write != fingerprintWrite(r) {
			until = latest(until, h.until)
		}
	}
	return time.Until(until)
}

// otherName returns the path by external id of a card that path names by id. known
// is false if the card may have one that we have not seen.
func (f *fence) otherName(path string) (name string, known bool) {
	id, byID := strings.CutPrefix(path, getCard.path)
	externalID, known := f.externalIDs[id]
	if !known {
		externalID, known = f.olderExternalIDs[id]
	}
	if externalID != "" {
		return upsertCard.path + externalID, true
	}
	return "", known || !byID
}

// note learns from a write that has ended.
func (f *fence) note(res *result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r, id := res.request, res.resource().ID
	externalID, isUpsert := strings.CutPrefix(r.target.Path, upsertCard.path)
	if id != "" && isUpsert {
		f.link(id, externalID)
	} else if id != "" && r.path == createText.path {
		f.link(id, res.resource().ExternalID)
	}
	other, known := f.otherName(r.target.Path)
	if isUpsert && id != "" {
		other = getCard.path + id
	}

	switch {
	case r.method == http.MethodPatch && res.known >= turnedDown && len(f.holds) > 0:
		for _, name := range []string{r.target.Path, other} {
			if f.holds[name].write == fingerprintWrite(r) {
				delete(f.holds, name) // the repeat of an unknown PATCH has settled it
			}
		}
		return
	case res.lateUntil.IsZero():
		return
	case isUpsert && id == "":
		f.strayUpsert = latest(f.strayUpsert, res.lateUntil)
	case !known && res.known != done: // a card that is gone cannot be deleted again
		f.strayByID = latest(f.strayByID, res.lateUntil)
	}
	h := hold{fingerprintWrite(r), res.lateUntil}
	if f.add(r.target.Path, h); other != "" {
		f.add(other, h)
	}
}

func (f *fence) link(id, externalID string) {
	if f.externalIDs == nil || len(f.externalIDs) == cardsRemembered {
		f.externalIDs, f.olderExternalIDs = map[string]string{}, f.externalIDs
	}
	f.externalIDs[id] = externalID
}

func (f *fence) add(name string, h hold) {
	now := time.Now()
	if f.holds == nil {
		f.holds = map[string]hold{}
	}
	if len(f.holds) >= f.sweepAt {
		maps.DeleteFunc(f.holds, func(_ string, h hold) bool { return h.until.Before(now) })
		f.sweepAt = 2*len(f.holds) + 64
	}
	if earlier := f.holds[name]; earlier.until.After(now) {
		if h.until = latest(h.until, earlier.until); h.write != earlier.write {
			h.write = 0 // two calls at once: every write must wait
		}
	}
	f.holds[name] = h
}
