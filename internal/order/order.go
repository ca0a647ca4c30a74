// Package order owns keeping a write behind an earlier one to the same card,
// webhook or document, while that one may still arrive.
package order

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

var errEarlierWrite = errors.New("an earlier write to the same card or webhook may still arrive, and this call has too little time to wait for it")

// Keep is the step that holds a write back while a different one may still land on top of it.
func Keep(onWait func(context.Context, string, time.Duration), next call.Step) call.Step {
	f := &fence{}
	return func(ctx context.Context, r *call.Request) call.Result {
		if r.Safety != call.Replaces && r.Method != http.MethodPatch {
			res := next(ctx, r)
			res.LateUntil = time.Time{} // a late copy of these changes nothing
			if card := res.Resource(); card.ExternalID != "" {
				f.link(card.ID, nameOf(call.CardByExternalID, card.ExternalID))
			} else if r.Makes == call.MakesCard {
				f.link(card.ID, unnamed)
			}
			return res
		}
		for wait := f.wait(r); wait > 0 && ctx.Err() == nil; wait = f.wait(r) {
			if wait >= call.WithinDeadline(ctx, r.TimeLeft()) {
				res := call.Unsent(r, call.EarlierWrite, errEarlierWrite)
				res.RetryAfter = wait
				return res
			}
			onWait(ctx, r.Name, wait)
			call.Sleep(ctx, wait)
		}
		res := next(ctx, r)
		if r.Safety != call.Replaces && !res.Known.Unknown() {
			res.LateUntil = time.Time{} // a late copy would get the stored answer
		}
		f.note(&res)
		return res
	}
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

func nameOf(naming call.Naming, id string) name {
	return name(maphash.String(fenceSeed, id) + uint64(naming))
}

func ownName(r *call.Request) name {
	if r.Naming == call.ByPath {
		return nameOf(call.ByPath, r.Target.Path)
	}
	return nameOf(r.Naming, r.ID)
}

func fingerprintWrite(r *call.Request) uint64 {
	identity := [3]string{r.Method, r.Target.Query}
	if r.Keyed() {
		identity[2] = r.Key.Key
	}
	return maphash.Comparable(fenceSeed, identity) ^ maphash.Bytes(fenceSeed, r.Body)
}

func isUpsert(r *call.Request) bool { return r.Naming == call.CardByExternalID }

func (f *fence) link(id string, byExternalID name) (byID name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	byID = nameOf(call.CardByID, id)
	if len(f.links) < linksKept {
		f.links = append(f.links, link{})
	}
	f.links[f.nextLink], f.nextLink = link{byID, byExternalID}, (f.nextLink+1)%linksKept
	return byID
}

// namesOf returns r's own name and, for a card by id, its other one. complete is
// false if the card may have an external id that we have not seen.
func (f *fence) namesOf(r *call.Request) (names [2]name, complete bool) {
	names[0] = ownName(r)
	if r.Naming != call.CardByID {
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
func (f *fence) wait(r *call.Request) time.Duration {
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
			until = call.Latest(until, h.until)
		}
	}
	return time.Until(until)
}

// note learns from a write that has ended.
func (f *fence) note(res *call.Result) {
	r, upserted := res.Request, unnamed
	if id := res.Resource().ID; id != "" && isUpsert(r) {
		upserted = f.link(id, ownName(r))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.quietAt = call.Latest(f.quietAt, res.LateUntil); !time.Now().Before(f.quietAt) {
		return
	}
	names, complete := f.namesOf(r)
	for _, n := range []name{names[0], names[1], upserted} {
		if n != unnamed && !res.LateUntil.IsZero() {
			f.add(n, hold{fingerprintWrite(r), res.LateUntil})
		} else if h, held := f.holds[n]; held && r.Keyed() && !res.Known.Unknown() && h.write == fingerprintWrite(r) {
			delete(f.holds, n) // the repeat of an unknown PATCH has settled it
		}
	}
	if isUpsert(r) && upserted == unnamed {
		f.strayUpsert = call.Latest(f.strayUpsert, res.LateUntil)
	} else if !complete && res.Known != call.Done { // a card that is gone cannot be deleted again
		f.strayByID = call.Latest(f.strayByID, res.LateUntil)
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
		if h.until = call.Latest(h.until, earlier.until); h.write != earlier.write {
			h.write = 0 // two calls at once: every write must wait
		}
	}
	f.holds[n] = h
}
