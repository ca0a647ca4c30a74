package sursa

import (
	"context"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// CardsService is the calls on knowledge cards.
type CardsService struct{ client *Client }

var (
	createText = call.Endpoint{
		Name: "cards.create_text", Method: http.MethodPost, Path: "/v1/cards/text",
		Safety: call.StoresAnswer, Gives: call.NewResource, Probed: true, Makes: call.MakesCard,
	}
	upsertCard = call.Endpoint{
		Name: "cards.upsert", Method: http.MethodPut, Path: "/v1/cards-by-external-id/",
		Safety: call.Replaces, Gives: call.Resource, Naming: call.CardByExternalID,
	}
	getCard = call.Endpoint{
		Name: "cards.get", Method: http.MethodGet, Path: "/v1/cards/",
		Safety: call.OnlyReads, Gives: call.Resource, Naming: call.CardByID,
	}
	updateCard = call.Endpoint{
		Name: "cards.update", Method: http.MethodPatch, Path: "/v1/cards/",
		Safety: call.StoresAnswer, Gives: call.Resource, Naming: call.CardByID,
	}
	deleteCard = call.Endpoint{
		Name: "cards.delete", Method: http.MethodDelete, Path: "/v1/cards/",
		Safety: call.Replaces, Gives: call.Removal, Naming: call.CardByID,
	}
)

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
	// Extra is further fields to send. It cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

// CardUpdateParams is a change to a card. A nil field is not sent; new("")
// sets one to empty.
type CardUpdateParams struct {
	Title        *string `json:"title,omitzero"`
	BodyMarkdown *string `json:"body_markdown,omitzero"`
	// Extra is further fields to send. It cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

var cardFields = []string{"title", "body_markdown"}

func (p TextCardParams) extraFields() (map[string]any, []string)   { return p.Extra, cardFields }
func (p CardUpdateParams) extraFields() (map[string]any, []string) { return p.Extra, cardFields }

// CreateText makes a card, once, with POST /v1/cards/text.
//
// With [WithDerivedKey] that also holds when the call is made again: for good if
// the client has a ledger, and otherwise for 24 hours under one API key. For
// records that change, use [CardsService.Upsert] from the start.
func (s *CardsService) CreateText(ctx context.Context, params TextCardParams, opts ...CallOption) (*Card, error) {
	card, err := cardFrom(s.client.invoke(ctx, createText, input{body: params, opts: opts}))
	if err == nil && card.Response.Recalled {
		card.Title, card.BodyMarkdown = params.Title, params.BodyMarkdown
	}
	return card, err
}

// Upsert sets the content of the card known by externalID, new or not, with PUT
// /v1/cards-by-external-id/{external_id}. It needs no key, and is safe to repeat
// on any day under any API key. Its body is inferred to be a text card's.
func (s *CardsService) Upsert(ctx context.Context, externalID string, params TextCardParams, opts ...CallOption) (*Card, error) {
	return cardFrom(s.client.invoke(ctx, upsertCard, input{id: externalID, body: params, opts: opts}))
}

// Get reads a card with GET /v1/cards/{id}, which is inferred.
func (s *CardsService) Get(ctx context.Context, id string, opts ...CallOption) (*Card, error) {
	return cardFrom(s.client.invoke(ctx, getCard, input{id: id, opts: opts}))
}

// Update changes a card, once, with PATCH /v1/cards/{id}, which is inferred.
func (s *CardsService) Update(ctx context.Context, id string, params CardUpdateParams, opts ...CallOption) (*Card, error) {
	return cardFrom(s.client.invoke(ctx, updateCard, input{id: id, body: params, opts: opts}))
}

// Delete removes a card with DELETE /v1/cards/{id}, which is inferred. Sursa's
// 404 is [ErrNotFound], unless an attempt whose answer was lost may have caused it.
func (s *CardsService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	_, err := s.client.invoke(ctx, deleteCard, input{id: id, opts: opts})
	return err
}

func cardFrom(res call.Result, err error) (*Card, error) {
	if err != nil {
		return nil, err
	}
	r := res.Resource()
	return &Card{ID: r.ID, ExternalID: r.ExternalID, Title: r.Title, BodyMarkdown: r.BodyMarkdown, Response: responseOf(&res)}, nil
}

// cardNamedBy recognises a card in a path that was given to Do, so that its writes stay in order with the others.
func cardNamedBy(target wire.Target) (naming call.Naming, id string) {
	for _, e := range []call.Endpoint{getCard, upsertCard} {
		segment, ok := strings.CutPrefix(target.EscapedPath, e.Path)
		if ok && segment != "" && !strings.Contains(segment, "/") {
			return e.Naming, strings.TrimPrefix(target.Path, e.Path)
		}
	}
	return call.ByPath, ""
}
