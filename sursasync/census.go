package sursasync

import (
	"hash/maphash"
	"iter"

	"github.com/sursa-go/sursa/sursasync/internal/store"
)

// A census is what a run keeps in memory: a few hashes for each record, and none
// of its text. It lets an unchanged record pass without a visit to the ledger.
type census struct {
	records map[[2]uint64]tally
	seeds   [2]maphash.Seed
	// unseen counts the ledger's records that the source has not shown yet.
	unseen        int
	sourceIsEmpty bool
}

type tally struct {
	content uint64 // what the ledger wants; once seen, what the source has
	// version is a short hash. Two that collide only leave the higher one unrecorded.
	version              uint32
	known, settled, seen bool
}

func takeCensus(listing iter.Seq2[store.Listed, error]) (*census, error) {
	c := &census{records: map[[2]uint64]tally{}, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, sourceIsEmpty: true}
	for l, err := range listing {
		if err != nil {
			return nil, err
		}
		c.records[c.hashKey(l.Key)] = tally{content: c.hashContent(l.Hash), version: c.hashVersion(l.Version), known: true, settled: !l.Pending}
	}
	c.unseen = len(c.records)
	return c, nil
}

func (c *census) hashKey(key string) [2]uint64 {
	return [2]uint64{maphash.String(c.seeds[0], key), maphash.String(c.seeds[1], key)}
}

func (c *census) hashContent(hash string) uint64 { return maphash.String(c.seeds[0], hash) }

func (c *census) hashVersion(version int64) uint32 {
	return uint32(maphash.Comparable(c.seeds[0], version))
}

// A sighting compares a record of the source with the ledger's, or with the first of this run that had its id.
type sighting struct {
	known, settled, again    bool
	sameContent, sameVersion bool
}

func (c *census) see(key, hash string, version int64) sighting {
	c.sourceIsEmpty = false
	at, content := c.hashKey(key), c.hashContent(hash)
	before := c.records[at]
	if !before.seen {
		c.records[at] = tally{content: content, version: c.hashVersion(version), known: before.known, seen: true}
		if before.known {
			c.unseen--
		}
	}
	return sighting{
		known: before.known, settled: before.settled, again: before.seen,
		sameContent: before.content == content, sameVersion: version == 0 || before.version == c.hashVersion(version),
	}
}

// find reports whether the ledger had a record when the run began, and whether the source has shown it.
func (c *census) find(key string) (known, seen bool) {
	t := c.records[c.hashKey(key)]
	return t.known, t.seen
}
