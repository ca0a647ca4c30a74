package sursasync

import (
	"context"
	"errors"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
)

// placeholder is written to a card that is about to be deleted, to learn its id.
var placeholder = sursa.TextCardParams{Title: "Deleted"}

// sendInTurn waits for one of the job's slots. A record holds one only while it has a
// request under way, so a distant ledger does not leave Sursa idle.
func (s *session) sendInTurn(starting, ctx context.Context, t task, row claim.Row) claim.Outcome {
	if s.slots != nil && s.slots.Take(starting) == nil {
		defer s.slots.End()
	}
	switch {
	case starting.Err() != nil:
		return claim.Outcome{Err: call.NotSent(call.ContextError(starting))}
	case s.Target != nil:
		return s.sendToTarget(ctx, t, row)
	}
	return s.sendToCards(ctx, t, row)
}

func (s *session) sendToCards(ctx context.Context, t task, row claim.Row) claim.Outcome {
	cards := s.Client.Cards
	switch {
	case row.Claimed.Kind == claim.Removal:
		return removalOutcome(cards.Delete(ctx, row.ID))
	case row.Claimed.Kind == claim.Placeholder:
		return s.learnID(ctx, t, row.ID)
	case row.Adopted:
		_, err := cards.Update(ctx, row.ID, sursa.CardUpdateParams{Title: &t.Params.Title, BodyMarkdown: &t.Params.BodyMarkdown, Extra: t.Params.Extra})
		if errors.Is(err, sursa.ErrNotFound) {
			return claim.Outcome{Again: true, Gone: true, ID: row.ID}
		}
		return claim.Outcome{Err: err}
	}

	card, err := cards.Upsert(ctx, s.Prefix+t.ExternalID, t.Params)
	if err != nil {
		return claim.Outcome{Err: err}
	}
	return claim.Outcome{ID: card.ID, Unsure: card.ID == ""}
}

// learnID finds the card that a write with no answer may have made.
func (s *session) learnID(ctx context.Context, t task, lastID string) claim.Outcome {
	if lastID != "" { // if that card is still there, the write went to it
		if _, err := s.Client.Cards.Get(ctx, lastID); !errors.Is(err, sursa.ErrNotFound) {
			return claim.Outcome{Err: err}
		}
	}
	card, err := s.Client.Cards.Upsert(ctx, s.Prefix+t.ExternalID, placeholder)
	switch {
	case err != nil:
		return claim.Outcome{Err: err}
	case card.ID == "":
		return claim.Outcome{Err: errors.New("sursasync: Sursa does not say which id the card has, so it is emptied but cannot be deleted")}
	}
	return claim.Outcome{ID: card.ID}
}

func (s *session) sendToTarget(ctx context.Context, t task, row claim.Row) (outcome claim.Outcome) {
	record := t.Record
	record.ExternalID = s.Prefix + t.ExternalID
	var response *sursa.Response
	switch {
	case row.Claimed.Kind != claim.Removal:
		response, outcome.Err = s.Target.Put(ctx, record)
	case s.canDelete():
		response, outcome.Err = s.Target.Delete(ctx, record.ExternalID)
		outcome = removalOutcome(outcome.Err)
	default:
		outcome.Err = errNoDelete
	}
	if failed, ok := errors.AsType[*sursa.Error](outcome.Err); ok {
		response = &failed.Response
	}
	if response != nil { // the claim has heard of this already, unless the Target used another context
		outcome.LateUntil = response.LateUntil
	}
	return outcome
}

func removalOutcome(err error) claim.Outcome {
	if errors.Is(err, sursa.ErrNotFound) {
		return claim.Outcome{}
	}
	return claim.Outcome{Err: err}
}
