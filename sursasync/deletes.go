package sursasync

import (
	"fmt"
	"strings"

	"github.com/sursa-go/sursa/internal/claim"
)

// moves counts, for each content, the cards that a run has created with it and those that it has failed to.
type moves map[string]struct{ created, failed int }

func (m moves) note(t task, change Change) {
	if change.Action != Create || t.write.Hash == "" {
		return
	}
	count := m[t.write.Hash]
	if change.Err == nil {
		count.created++
	} else {
		count.failed++
	}
	m[t.write.Hash] = count
}

// A fate is what is to become of a missing record.
type fate uint8

const (
	counted    fate = iota // to be deleted, within the limit
	moved                  // to be deleted, since its content has a new id
	allowed                // to be deleted, as was decided before this run
	cardless               // there is nothing to delete
	stranded               // it stays, since its content has failed to move
	superseded             // it stays, since a live change has come since the run began
)

// of uses up one move, if the content has any.
func (m moves) of(hash string) fate {
	count, found := m[hash]
	result := counted
	switch {
	case !found:
		return counted
	case count.created > 0:
		count.created--
		result = moved
	case count.failed > 0:
		count.failed--
		result = stranded
	}
	m[hash] = count
	return result
}

type missing struct {
	id, cardID string
	versioned  bool
	fate       fate
}

// findMissing also returns how many cards the mirror had when the run began.
func (r *run) findMissing() (all []missing, cards int, err error) {
	for h, err := range r.store.Holdings(r.ctx, r.id) {
		if err != nil {
			return nil, 0, err
		}
		known, seen := r.census.find(h.Key)
		if known && h.MayExist() {
			cards++
		}
		if !known || seen {
			continue
		}
		m := missing{id: strings.TrimPrefix(h.Key, r.Prefix), cardID: h.ID, versioned: h.Version != 0}
		switch {
		case r.lock != nil && h.TouchedIn >= r.lock.run:
			m.fate = superseded
		case !h.MayExist():
			m.fate = cardless
		case h.Wanted.Kind == claim.Removal:
			m.fate = allowed
		default:
			m.fate = r.moves.of(h.Wanted.Hash)
		}
		all = append(all, m)
	}
	return all, cards, nil
}

func (r *run) removeMissing() {
	all, cards, err := r.findMissing()
	if err != nil {
		r.abort(withAdvice(err))
		return
	}
	deleting := r.Delete && r.canDelete()
	if deleting {
		if err := r.checkDeletes(all, cards); err != nil {
			r.stops = append(r.stops, err)
			r.hopeless = true
			deleting = false
		}
	}

	var removals []missing
	for _, m := range all {
		switch {
		case m.fate == superseded:
			r.report(Change{ExternalID: m.id, Action: Skip, CardID: m.cardID})
		case m.fate == cardless && m.versioned && !deleting:
			// A removal would outrank the repeat of the Put that has failed.
		case m.fate == cardless, deleting && m.fate != stranded:
			removals = append(removals, m)
		default:
			r.report(Change{ExternalID: m.id, Action: Withhold, CardID: m.cardID})
		}
	}
	r.writeAll(func(yield func(task, error) bool) {
		for _, m := range removals {
			t := task{Record: Record{ExternalID: m.id}, write: claim.Write{Kind: claim.Removal}, listed: true, cardless: m.fate == cardless}
			if !yield(t, nil) {
				return
			}
		}
	})

	if len(removals) > 0 && r.lock != nil && r.ctx.Err() == nil {
		if err := r.store.ForgetUnversioned(r.ctx, r.id, r.lock.run); err != nil {
			r.abort(withAdvice(err))
		}
	}
}

// checkDeletes refuses a number of deletes that suggests a source cut short.
func (r *run) checkDeletes(all []missing, cards int) error {
	deletes := 0
	for _, m := range all {
		if m.fate == counted {
			deletes++
		}
	}
	limit := r.MaxDeletes
	if limit == 0 {
		limit = min(max(10, cards/10), max(cards/2, 1))
	}
	switch {
	case r.census.sourceIsEmpty && deletes > 0 && r.MaxDeletes != cards:
		return fmt.Errorf("%w: the source is empty; to delete every card, set MaxDeletes to exactly %d", ErrTooManyDeletes, cards)
	case deletes > limit:
		return fmt.Errorf("%w: %d of %d are missing and the limit is %d; if these are only some of the records, call Apply, and if they are all, set MaxDeletes to %d",
			ErrTooManyDeletes, deletes, cards, limit, deletes)
	}
	return nil
}
