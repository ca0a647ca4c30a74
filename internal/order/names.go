package order

import (
	"hash/maphash"

	"github.com/sursa-go/sursa/internal/call"
)

// A name is a hash of what a write is to. A card has one by its id, and may have
// one by its external id. Hashes keep what we remember free of pointers.
type name uint64

const noName name = 0

var seed = maphash.MakeSeed()

func hashName(naming call.Naming, path, id string) name {
	return name(maphash.Comparable(seed, struct {
		naming   call.Naming
		path, id string
	}{naming, path, id}))
}

func cardByID(id string) name { return hashName(call.CardByID, "", id) }

func cardByExternalID(externalID string) name {
	if externalID == "" {
		return noName
	}
	return hashName(call.CardByExternalID, "", externalID)
}

// nameOf is the name by which r goes.
func nameOf(r *call.Request) name {
	switch r.Naming {
	case call.CardByID:
		return cardByID(r.ID)
	case call.CardByExternalID:
		return cardByExternalID(r.ID)
	case call.DocumentAtPath:
		return hashName(r.Naming, r.Target.Path, r.ID)
	}
	return hashName(call.ByPath, r.Target.Path, "")
}

// A write is a hash of what a request does. A write need not wait for itself.
type write uint64

// severalWrites equals no write.
const severalWrites write = 0

func writeOf(r *call.Request) write {
	identity := struct{ method, query, key string }{method: r.Method, query: r.Target.Query}
	if r.Keyed() && r.Claim == nil { // a mirror or Ensure repeats a write under a new key
		identity.key = r.Key.Key
	}
	return write(maphash.Comparable(seed, identity) ^ maphash.Bytes(seed, r.Body))
}

// links is a ring of the names of the cards seen lately. Adding is quick. Finding
// is slow, and is needed only while some write may arrive late.
type links struct {
	ring []link
	next int
}

type link struct{ byID, byExternalID name }

const linksKept = 4096

func (l *links) add(byID, byExternalID name) {
	if len(l.ring) < linksKept {
		l.ring = append(l.ring, link{})
	}
	l.ring[l.next] = link{byID, byExternalID}
	l.next = (l.next + 1) % linksKept
}

// find returns a card's other name, which is noName if it is known to have none.
func (l *links) find(byID name) (byExternalID name, known bool) {
	for _, link := range l.ring {
		if link.byID != byID {
			continue
		}
		if link.byExternalID != noName { // this outweighs an answer that left it out
			return link.byExternalID, true
		}
		known = true
	}
	return noName, known
}
