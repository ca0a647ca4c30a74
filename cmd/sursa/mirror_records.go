package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/sursasync"
)

// listedError is the problem of a record that could not be read, once it has been listed with its place.
type listedError struct{ error }

// mirrorRecords yields the source's records, and then one for each card that something unreadable may own.
func (m *mirroring) mirrorRecords(ctx context.Context) iter.Seq2[sursasync.Record, error] {
	return func(yield func(sursasync.Record, error) bool) {
		for r, err := range m.records(ctx) {
			record := sursasync.Record{ExternalID: r.ID, Params: paramsOf(r)}
			if r.Err != nil {
				record, err = m.unreadable(ctx, r)
			}
			m.crossOffImported(record.ExternalID)
			if !yield(record, err) || err != nil {
				return
			}
		}
		m.sourceEnded = true
		if !m.source.HasUnreadable() {
			return
		}
		for stored, err := range m.mirror.Ledger.Records(ctx, m.name) {
			if err == nil && !m.source.MayHide(stored.ExternalID) {
				continue
			}
			kept := sursasync.Record{ExternalID: stored.ExternalID, Err: errors.New("its card is kept, since it may belong to a file that is listed above")}
			if !yield(kept, err) {
				return
			}
		}
	}
}

func (m *mirroring) unreadable(ctx context.Context, r source.Record) (sursasync.Record, error) {
	if r.ID == "" && r.Path != "" { // the file cannot be opened, but if its path has a card, it has no sursa_id
		cardID, err := m.mirror.CardID(ctx, r.Path)
		if err != nil {
			return sursasync.Record{}, err
		}
		if cardID != "" {
			r.ID = r.Path
		}
	}
	problem := r.Err
	if r.ID == "" && m.mirror.Delete {
		problem = fmt.Errorf("%w; any card could be its own, so this run deletes nothing", problem)
	}
	m.out.change(change{Action: "read", ID: r.ID, Place: r.Place, err: problem})
	return sursasync.Record{ExternalID: r.ID, Err: listedError{r.Err}}, nil
}

func (m *mirroring) report(c sursasync.Change) {
	if _, listed := errors.AsType[listedError](c.Err); !listed && c.ExternalID != "" {
		m.out.change(change{Action: string(c.Action), ID: c.ExternalID, CardID: c.CardID, err: c.Err})
	}
}
