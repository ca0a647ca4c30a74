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
		if card := res.resource(); card.ExternalID != "" {
			c.fence.link(card.ID, nameOf(upsertCard.path+card.ExternalID))
		} else if r.path == createText.path {
			c.fence.link(card.ID, unnamed)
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

// A fence remembers which writes may still arrive, by the name of their card or webhook.
type fence struct {
	mu      sync.Mutex
	holds   map[name]hold
	sweepAt int
	// Until these times an upsert, or a write by id, may arrive at a card whose other name we lack.
	strayUpsert, strayByID time.Time
	// links is a ring of the cards seen lately. It is searched only while some write may arrive late.
	links    []link
	nextLink int
	quietAt  time.Time // when none can
}

// A name is a hash of a path. A card has one by its id, and may have one by its external id.
type name uint64

const unnamed name = 0

type link struct{ byID, byExternalID name }

const linksKept = 4096

type hold struct {
	write uint64 // which need not wait for itself
	until time.Time
}

var fenceSeed = maphash.MakeSeed()

func nameOf(path string) name { return name(maphash.String(fenceSeed, path)) }

func fingerprintWrite(r *request) uint64 {
	identity := [3]string{r.method, r.target.Query}
	if r.keyed() {
		identity[2] = r.key.Key
	}
	return maphash.Comparable(fenceSeed, identity) ^ maphash.Bytes(fenceSeed, r.body)
}

func isUpsert(r *request) bool { return strings.HasPrefix(r.target.Path, upsertCard.path) }

func (f *fence) link(id string, byExternalID name) (byID name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	byID = nameOf(getCard.path + id)
	if len(f.links) < linksKept {
		f.links = append(f.links, link{})
	}
	f.links[f.nextLink], f.nextLink = link{byID, byExternalID}, (f.nextLink+1)%linksKept
	return byID
}

// namesOf returns r's own name and, for a card by id, its other one. complete is
// false if the card may have an external id that we have not seen.
func (f *fence) namesOf(r *request) (names [2]name, complete bool) {
	names[0] = nameOf(r.target.Path)
	if !strings.HasPrefix(r.target.Path, getCard.path) {
		return names, true
	}
	for _, l := range f.links {
		if l.byID == names[0] && names[1] == unnamed {
			names[1], complete = l.byExternalID, true
		}
	}
	return names, complete
}

// wait returns how long r must stay back.
func (f *fence) wait(r *request) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !time.Now().Before(f.quietAt) {
		return 0
	}
	var until time.Time
	names, complete := f.namesOf(r)
	if isUpsert(r) {
		until = f.strayByID
	} else if !complete {
		until = f.strayUpsert
	}
	for _, n := range names {
		if h, held := f.holds[n]; held && h.write != fingerprintWrite(r) {
			until = latest(until, h.until)
		}
	}
	return time.Until(until)
}

// note learns from a write that has ended.
func (f *fence) note(res *result) {
	r, upserted := res.request, unnamed
	if id := res.resource().ID; id != "" && isUpsert(r) {
		upserted = f.link(id, nameOf(r.target.Path))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.quietAt = latest(f.quietAt, res.lateUntil); !time.Now().Before(f.quietAt) {
		return
	}
	names, complete := f.namesOf(r)
	for _, n := range []name{names[0], names[1], upserted} {
		if n != unnamed && !res.lateUntil.IsZero() {
			f.add(n, hold{fingerprintWrite(r), res.lateUntil})
		} else if h, held := f.holds[n]; held && r.keyed() && !res.known.unknown() && h.write == fingerprintWrite(r) {
			delete(f.holds, n) // the repeat of an unknown PATCH has settled it
		}
	}
	if isUpsert(r) && upserted == unnamed {
		f.strayUpsert = latest(f.strayUpsert, res.lateUntil)
	} else if !complete && res.known != done { // a card that is gone cannot be deleted again
		f.strayByID = latest(f.strayByID, res.lateUntil)
	}
}

func (f *fence) add(n name, h hold) {
	now := time.Now()
	if f.holds == nil {
		f.holds = map[name]hold{}
	}
	if len(f.holds) >= f.sweepAt {
		maps.DeleteFunc(f.holds, func(_ name, h hold) bool { return h.until.Before(now) })
		f.sweepAt = 2*len(f.holds) + 64
	}
	if earlier := f.holds[n]; earlier.until.After(now) {
		if h.until = latest(h.until, earlier.until); h.write != earlier.write {
			h.write = 0 // two calls at once: every write must wait
		}
	}
	f.holds[n] = h
}
