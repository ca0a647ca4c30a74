package sursasync

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/sursa-go/sursa"
)

// A census is what a run keeps in memory: a few hashes for each record, and none
// of its text. It lets an unchanged record pass without a visit to the ledger.
type census struct {
	records map[[2]uint64]counted
	seeds   [2]maphash.Seed
	// Of the records that the ledger had: how many, how many of those the source has
	// not shown yet, and how many of those an earlier run had begun to delete.
	total, missing, leaving int
	sourceIsEmpty           bool
}

type counted struct {
	content  uint64 // what Sursa holds for certain, if anything; once seen, what the source has
	sighting sighting
}

type sighting uint8

const (
	neverSeen sighting = iota
	seenBefore
	leaving // an earlier run began to delete it
	seenInThisRun
)

func rowsOf(ctx context.Context, l *Ledger, mirror string) iter.Seq2[row[mirrored], error] {
	return l.records.scan(ctx, "", "mirror = ? AND state <> ?", text(mirror), string(gone))
}

func takeCensus(ctx context.Context, l *Ledger, mirror string) (census, error) {
	c := census{records: map[[2]uint64]counted{}, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, sourceIsEmpty: true}
	for row, err := range rowsOf(ctx, l, mirror) {
		if err != nil {
			return c, err
		}
		entry := counted{sighting: seenBefore}
		if row.value.content == noContent || row.value.content == placeholderContent {
			entry.sighting = leaving
			c.leaving++
		} else if row.value.state == matching {
			entry.content = maphash.String(c.seeds[0], row.value.content)
		}
		c.records[c.key(row.key)] = entry
	}
	c.total, c.missing = len(c.records), len(c.records)
	return c, nil
}

func (c *census) key(id string) [2]uint64 {
	return [2]uint64{maphash.String(c.seeds[0], id), maphash.String(c.seeds[1], id)}
}

// see notes a record of the source. same compares it with the card, or with the
// first record of this run that had its id.
func (c *census) see(id, content string) (before sighting, same bool) {
	key, hash := c.key(id), maphash.String(c.seeds[0], content)
	entry := c.records[key]
	if c.sourceIsEmpty = false; entry.sighting != seenInThisRun {
		c.records[key] = counted{hash, seenInThisRun}
	}
	if entry.sighting == seenBefore || entry.sighting == leaving {
		c.missing--
	}
	if entry.sighting == leaving {
		c.leaving--
	}
	return entry.sighting, entry.content == hash
}

func (c *census) saw(id string) bool { return c.records[c.key(id)].sighting == seenInThisRun }

// checkDeletes refuses a number of deletes that suggests a source cut short.
// Those that an earlier run began were allowed then.
func (c *census) checkDeletes(maxDeletes int) error {
	deletes, limit := c.missing-c.leaving, maxDeletes
	if limit == 0 {
		limit = max(10, c.total/10)
	}
	switch {
	case c.sourceIsEmpty && deletes > 0 && maxDeletes != c.missing:
		return fmt.Errorf("%w: the source is empty; to delete every card, set MaxDeletes to exactly %d", ErrTooManyDeletes, c.missing)
	case deletes > limit:
		return fmt.Errorf("%w: %d of %d are missing and the limit is %d; if the source is whole, set MaxDeletes to %d", ErrTooManyDeletes, c.missing, c.total, limit, c.missing)
	}
	return nil
}

// A hasher makes the hash of a record's content, which is a stored format.
type hasher struct{ buffer []byte }

// extraFormat sees the Extra of a card that is nested in another's, which encoding/json would skip.
var extraFormat = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, p sursa.TextCardParams) error {
	return json.MarshalEncode(enc, []any{p.Title, p.BodyMarkdown, p.Extra})
})))

func (h *hasher) hash(params sursa.TextCardParams) (string, error) {
	var extra []byte
	if len(params.Extra) > 0 {
		var err error
		if extra, err = json.Marshal(params.Extra, extraFormat); err != nil {
			return "", fmt.Errorf("sursasync: encoding Extra: %w", err)
		}
	}
	h.buffer = h.buffer[:0]
	for _, field := range []string{params.Title, params.BodyMarkdown, string(extra)} {
		h.buffer = append(binary.BigEndian.AppendUint64(h.buffer, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(h.buffer)
	return hex.EncodeToString(sum[:16]), nil
}
