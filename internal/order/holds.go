package order

import (
	"maps"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

// holds remembers the writes that may still arrive, under each name of what they are to.
type holds struct {
	mu      sync.Mutex
	byName  map[name]hold
	sweepAt int
	links   links
	// quietAt is when no write can arrive any more.
	quietAt time.Time

	// The late writes to cards whose other name we lack: those by id, and how long any upsert may take.
	unlinkedIDs          map[string]hold
	unlinkedUpsertsUntil time.Time
}

type hold struct {
	write write
	until time.Time
}

// and joins h to an earlier hold on the same name.
func (h hold) and(earlier hold) hold {
	if !earlier.until.After(time.Now()) {
		return h
	}
	if h.write != earlier.write {
		h.write = severalWrites
	}
	h.until = call.Latest(h.until, earlier.until)
	return h
}

// An obstacle keeps a write back until a time. If there is a card to read, its
// external id will show whether it really does.
type obstacle struct {
	until      time.Time
	cardToRead string
}

func (h *holds) inTheWayOf(r *call.Request) obstacle {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if !now.Before(h.quietAt) {
		return obstacle{}
	}
	own, other, linked := h.namesOf(r)
	var until time.Time
	for _, n := range []name{own, other} {
		if earlier, held := h.byName[n]; held && earlier.write != writeOf(r) {
			until = call.Latest(until, earlier.until)
		}
	}
	switch {
	case until.After(now):
		return obstacle{until: until}
	case r.Naming == call.CardByID && !linked:
		return obstacle{until: h.unlinkedUpsertsUntil, cardToRead: r.ID}
	case r.Naming == call.CardByExternalID:
		for id, earlier := range h.unlinkedIDs { // in random order, so upserts at once share the reads
			if earlier.until.After(now) {
				return obstacle{until: earlier.until, cardToRead: id}
			}
			delete(h.unlinkedIDs, id)
		}
	}
	return obstacle{}
}

// namesOf returns r's own name and, for a card by id, its other one if that is linked to it.
func (h *holds) namesOf(r *call.Request) (own, other name, linked bool) {
	own = nameOf(r)
	if r.Naming == call.CardByID {
		other, linked = h.links.find(own)
	}
	return own, other, linked
}

// noteNames learns from an answer which names belong together.
func (h *holds) noteNames(res *call.Result) {
	switch r, card := res.Request, res.Resource(); {
	case card.ID == "":
	case r.Naming == call.CardByExternalID:
		h.link(card.ID, r.ID)
	case card.ExternalID != "", r.Makes == call.MakesCard:
		h.link(card.ID, card.ExternalID)
	}
}

// link notes a card's external id, or that it has none.
func (h *holds) link(id, externalID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	other := cardByExternalID(externalID)
	h.links.add(cardByID(id), other)
	if late, held := h.unlinkedIDs[id]; held {
		delete(h.unlinkedIDs, id)
		h.add(other, late)
	}
}

// noteWrite learns from a write that has ended.
func (h *holds) noteWrite(res *call.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !res.LateUntil.IsZero():
		h.quietAt = call.Latest(h.quietAt, res.LateUntil)
		h.hold(res)
	case isSettledUnderItsKey(res) && res.Request.Claim == nil && time.Now().Before(h.quietAt):
		h.lift(res.Request)
	}
}

func (h *holds) hold(res *call.Result) {
	r, late := res.Request, hold{writeOf(res.Request), res.LateUntil}
	own, other, linked := h.namesOf(r)
	h.add(own, late)
	switch id := res.Resource().ID; {
	case isGoneForGood(res):
	case r.Naming == call.CardByID && linked:
		h.add(other, late)
	case r.Naming == call.CardByID:
		h.unlinkedIDs[r.ID] = late.and(h.unlinkedIDs[r.ID])
	case r.Naming == call.CardByExternalID && id != "":
		h.add(cardByID(id), late)
	case r.Naming == call.CardByExternalID:
		h.unlinkedUpsertsUntil = call.Latest(h.unlinkedUpsertsUntil, late.until)
	}
}

// lift drops the holds of an unknown PATCH, once its repeat has settled it.
func (h *holds) lift(r *call.Request) {
	settled := writeOf(r)
	own, other, _ := h.namesOf(r)
	for _, n := range []name{own, other} {
		if h.byName[n].write == settled {
			delete(h.byName, n)
		}
	}
	if h.unlinkedIDs[r.ID].write == settled {
		delete(h.unlinkedIDs, r.ID)
	}
}

func (h *holds) add(n name, late hold) {
	if n == noName {
		return
	}
	if h.byName == nil {
		h.byName, h.unlinkedIDs = map[name]hold{}, map[string]hold{}
	}
	if len(h.byName) >= h.sweepAt {
		now := time.Now()
		maps.DeleteFunc(h.byName, func(_ name, old hold) bool { return old.until.Before(now) })
		maps.DeleteFunc(h.unlinkedIDs, func(_ string, old hold) bool { return old.until.Before(now) })
		h.sweepAt = 2*len(h.byName) + 64
	}
	h.byName[n] = late.and(h.byName[n])
}
