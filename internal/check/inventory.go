package check

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

// An inventory is all that a run has made or may have made.
type inventory struct {
	items []*item
	// unanswered are the requests that may have made something, and have not said what.
	unanswered []*answer
	// nameless are the things that may exist, and whose ids cannot be found out.
	nameless []Leftover
}

// An item is a card or webhook whose id an answer has given.
type item struct {
	kind      kind
	id, title string
	// ours says that the run's tag has been seen on it.
	ours bool
	// deleteAccepted and deleteLost say how DELETEs of it have ended.
	deleteAccepted, deleteLost bool
	gone                       bool
}

// record keeps the inventory up to date. Every answer to a rule passes through it.
func (s *session) record(ctx context.Context, a *answer) {
	r := a.request
	switch {
	case r.method == http.MethodDelete:
		s.find(r.kind, r.id).noteDelete(a)
	case r.method == http.MethodGet && a.isGone():
		it := s.find(r.kind, r.id)
		it.gone = it.deleteAccepted
	case !r.makes():
	case a.isSuccess():
		s.recordMade(ctx, a)
	case a.Unanswered, a.Err == nil && a.isOutage(), a.Status() == http.StatusSeeOther:
		s.unanswered = append(s.unanswered, a)
	}
}

func (s *session) recordMade(ctx context.Context, a *answer) {
	r, made := a.request, a.Resource
	if made.Secret != "" {
		s.webhookSecrets = append(s.webhookSecrets, made.Secret)
	}
	if made.ID == "" {
		s.addNameless(r.kind, r.title)
		return
	}
	it := s.find(r.kind, made.ID)
	if it == nil {
		it = &item{kind: r.kind, id: made.ID, title: r.title}
		s.items = append(s.items, it)
	}
	if (it.deleteAccepted || it.gone) && !a.Replayed() { // the server has used the id again
		*it = item{kind: r.kind, id: made.ID, title: r.title}
	}
	if strings.Contains(made.Title, s.tag) || strings.Contains(made.URL, s.tag) {
		it.ours = true
	}
	if s.confirmOurs(ctx, it) {
		a.ownID = it.id
	} else if it.title != r.title { // one id for two things is not the id of either
		s.addNameless(r.kind, r.title)
	}
}

// confirmOurs reads an item whose answer did not show the tag. The shape of an
// answer is only inferred, so what we took for its id may name something else.
func (s *session) confirmOurs(ctx context.Context, it *item) bool {
	if !it.ours {
		read := s.server.ask(ctx, it.kind.get(it.id))
		it.ours = read.isSuccess() && read.mentions(s.tag)
	}
	return it.ours
}

func (it *item) noteDelete(a *answer) {
	if a.isSuccess() {
		it.deleteAccepted = true
	}
	if a.isOutage() {
		it.deleteLost = true
	}
}

func (v *inventory) find(k kind, id string) *item {
	for _, it := range v.items {
		if it.kind == k && it.id == id {
			return it
		}
	}
	return nil
}

// addNameless lists a title once, since a repeat may or may not have made another.
func (v *inventory) addNameless(k kind, title string) {
	leftover := Leftover{Kind: k.name, Title: title}
	if !slices.Contains(v.nameless, leftover) {
		v.nameless = append(v.nameless, leftover)
	}
}
