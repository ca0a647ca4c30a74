package sursa

import (
	"context"
	"net/http"
)

// CardsService is the calls on knowledge cards.
type CardsService struct{ client *Client }

// A Card is a knowledge card. Its fields are inferred; Response.Body has the
// whole answer.
type Card struct {
	ID           string   `json:"id"`
	ExternalID   string   `json:"external_id,omitempty"`
	Title        string   `json:"title"`
	BodyMarkdown string   `json:"body_markdown"`
	Response     Response `json:"-"`
}

// TextCardParams is the content of a text card.
type TextCardParams struct {
	Title        string `json:"title"`
	BodyMarkdown string `json:"body_markdown"`
	// Extra is further fields, sent when these params are the whole body. It
	// cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

// CardUpdateParams is a change to a card. A nil field is not sent; new("")
// sets one to empty.
type CardUpdateParams struct {
	Title        *string `json:"title,omitzero"`
	BodyMarkdown *string `json:"body_markdown,omitzero"`
	// Extra is further fields, sent when these params are the whole body. It
	// cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

var cardFields = []string{"title", "body_markdown"}

func (p TextCardParams) extraFields() (map[string]any, []string)   { return p.Extra, cardFields }
func (p CardUpdateParams) extraFields() (map[string]any, []string) { return p.Extra, cardFields }

// CreateText makes a card, once, with POST /v1/cards/text.
//
// With [WithDerivedKey] that also holds across the restarts of one run of a
// job, for 24 hours under one API key. For records that are synced again and
// again, use [CardsService.Upsert].
func (s *CardsService) CreateText(ctx context.Context, params TextCardParams, opts ...CallOption) (*Card, error) {
	return s.send(ctx, call{name: "cards.create_text", method: http.MethodPost, target: at("/v1/cards/text"), in: params, storesAnswer: true}, opts)
}

// Upsert sets the content of the card known by externalID, new or not, with PUT
// /v1/cards-by-external-id/{external_id}. It needs no key, and is safe to repeat
// on any day under any API key. Its body is inferred to be a text card's.
func (s *CardsService) Upsert(ctx context.Context, externalID string, params TextCardParams, opts ...CallOption) (*Card, error) {
	return s.send(ctx, call{name: "cards.upsert", method: http.MethodPut, target: atID("/v1/cards-by-external-id/", externalID), in: params}, opts)
}

// Get reads a card with GET /v1/cards/{id}, which is inferred.
func (s *CardsService) Get(ctx context.Context, id string, opts ...CallOption) (*Card, error) {
	return s.send(ctx, call{name: "cards.get", method: http.MethodGet, target: atID("/v1/cards/", id)}, opts)
}

// Update changes a card, once, with PATCH /v1/cards/{id}, which is inferred.
func (s *CardsService) Update(ctx context.Context, id string, params CardUpdateParams, opts ...CallOption) (*Card, error) {
	return s.send(ctx, call{name: "cards.update", method: http.MethodPatch, target: atID("/v1/cards/", id), in: params}, opts)
}

// Delete removes a card with DELETE /v1/cards/{id}, which is inferred. A 404
// is [ErrNotFound], unless an attempt whose answer was lost may have caused it.
func (s *CardsService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	_, err := s.client.send(ctx, call{name: "cards.delete", method: http.MethodDelete, target: atID("/v1/cards/", id), goneIsDone: true}, opts)
	return err
}

func (s *CardsService) send(ctx context.Context, call call, opts []CallOption) (card *Card, err error) {
	card = &Card{}
	call.accept = decodeResource(card)
	if card.Response, err = s.client.send(ctx, call, opts); err != nil {
		return nil, err
	}
	return card, nil
}
