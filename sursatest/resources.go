package sursatest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// A Card is a card as the simulator holds it.
type Card struct {
	ID           string `json:"id"`
	ExternalID   string `json:"external_id,omitempty"`
	Title        string `json:"title"`
	BodyMarkdown string `json:"body_markdown"`
	// Revision starts at 1 and counts changes of content.
	Revision int `json:"revision"`
}

// A Webhook is a webhook as the simulator holds it. Only the answer to its
// creation has the secret.
type Webhook struct {
	ID     string   `json:"id"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
	Secret string   `json:"secret,omitempty"`
}

// A table keeps rows in the order in which they were made.
type table[Row Card | Webhook] struct {
	ids  []owned
	rows map[owned]Row
}

func (t *table[Row]) newID(owner organisation, prefix string) string {
	if t.rows == nil {
		t.rows = map[owned]Row{}
	}
	t.ids = append(t.ids, owned{owner, fmt.Sprintf("%s_%d", prefix, len(t.ids)+1)})
	return t.ids[len(t.ids)-1].name
}

func (t *table[Row]) list(owner organisation) []Row {
	rows := make([]Row, 0, len(t.rows))
	for _, id := range t.ids {
		if row, ok := t.rows[id]; ok && (owner == id.owner || owner == everyOrganisation) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (s *Server) mountResources() {
	s.mountStoring("POST /v1/cards/text", withJSON(s.createCard))
	s.mountStoring("PATCH /v1/cards/{id}", withJSON(s.updateCard))
	// Not {id}, which ServeMux does not match to the id "/".
	s.mountRerun("PUT /v1/cards-by-external-id/{id...}", withJSON(s.upsertCard))
	s.mountRerun("GET /v1/cards/{id}", getRow(s, &s.cards, func(c Card) Card { return c }))
	s.mountRerun("DELETE /v1/cards/{id}", deleteRow(s, &s.cards))

	s.mountStoring("POST /v1/webhooks", withJSON(s.createWebhook))
	s.mountStoring("PATCH /v1/webhooks/{id}", withJSON(s.updateWebhook))
	s.mountRerun("GET /v1/webhooks/{id}", getRow(s, &s.webhooks, withoutSecret))
	s.mountRerun("DELETE /v1/webhooks/{id}", deleteRow(s, &s.webhooks))
}

func notFound() reply {
	return problem(http.StatusNotFound, "not_found", "nothing has this id")
}

func getRow[Row Card | Webhook](s *Server, t *table[Row], view func(Row) Row) operation {
	return func(r *http.Request, x *exchange) reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		row, ok := t.rows[owned{x.owner, r.PathValue("id")}]
		if !ok {
			return notFound()
		}
		return jsonReply(http.StatusOK, view(row))
	}
}

func deleteRow[Row Card | Webhook](s *Server, t *table[Row]) operation {
	return func(r *http.Request, x *exchange) reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, ok := t.rows[owned{x.owner, r.PathValue("id")}]; !ok {
			return notFound()
		}
		delete(t.rows, owned{x.owner, r.PathValue("id")})
		return reply{status: http.StatusNoContent, header: http.Header{}}
	}
}

type cardContent struct {
	Title        string `json:"title"`
	BodyMarkdown string `json:"body_markdown"`
}

func (s *Server) createCard(_ *http.Request, x *exchange, content cardContent) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saveCard(x.owner, Card{}, content)
}

func (s *Server) upsertCard(r *http.Request, x *exchange, content cardContent) reply {
	externalID := r.PathValue("id")
	if externalID == "" || strings.Count(x.Path, "/") != strings.Count("/v1/cards-by-external-id/", "/") {
		return notFound()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	card := s.cards.rows[owned{x.owner, s.externalIDs[owned{x.owner, externalID}]}]
	card.ExternalID = externalID
	return s.saveCard(x.owner, card, content)
}

func (s *Server) updateCard(r *http.Request, x *exchange, change struct {
	Title        *string `json:"title"`
	BodyMarkdown *string `json:"body_markdown"`
},
) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	card, ok := s.cards.rows[owned{x.owner, r.PathValue("id")}]
	if !ok {
		return notFound()
	}
	return s.saveCard(x.owner, card, cardContent{valueOr(change.Title, card.Title), valueOr(change.BodyMarkdown, card.BodyMarkdown)})
}

// saveCard gives a new card its id. It must be called with mu held.
func (s *Server) saveCard(owner organisation, card Card, content cardContent) reply {
	if strings.TrimSpace(content.Title) == "" {
		return invalid("title is required")
	}
	if card.ID == "" {
		card.ID = s.cards.newID(owner, "card")
	}
	if card.ExternalID != "" {
		s.externalIDs[owned{owner, card.ExternalID}] = card.ID
	}
	if content != (cardContent{card.Title, card.BodyMarkdown}) {
		card.Title, card.BodyMarkdown = content.Title, content.BodyMarkdown
		card.Revision++
	}
	s.cards.rows[owned{owner, card.ID}] = card
	return jsonReply(http.StatusOK, card)
}

type webhookContent struct {
	URL    *string   `json:"url"`
	Events *[]string `json:"events"`
}

func (s *Server) createWebhook(_ *http.Request, x *exchange, content webhookContent) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saveWebhook(x.owner, Webhook{}, content)
}

func (s *Server) updateWebhook(r *http.Request, x *exchange, change webhookContent) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	hook, ok := s.webhooks.rows[owned{x.owner, r.PathValue("id")}]
	if !ok {
		return notFound()
	}
	return s.saveWebhook(x.owner, hook, change)
}

// saveWebhook gives a new webhook its id and secret. It must be called with mu held.
func (s *Server) saveWebhook(owner organisation, hook Webhook, change webhookContent) reply {
	hook.URL, hook.Events = valueOr(change.URL, hook.URL), valueOr(change.Events, hook.Events)
	if u, err := url.Parse(hook.URL); err != nil || u.Host == "" {
		return invalid("url must be an absolute URL")
	}
	shown := withoutSecret(hook)
	if hook.ID == "" {
		hook.ID, hook.Secret = s.webhooks.newID(owner, "hook"), "whsec_"+rand.Text()
		shown = hook
	}
	s.webhooks.rows[owned{owner, hook.ID}] = hook
	return jsonReply(http.StatusOK, shown)
}

func withoutSecret(hook Webhook) Webhook {
	hook.Secret = ""
	return hook
}

func valueOr[T string | []string](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
