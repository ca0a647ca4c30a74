package check

import (
	"context"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

func (s *session) tryCreate(ctx context.Context) (string, error) {
	a, err := s.createPlainCard(ctx)
	if err != nil {
		return "", err
	}
	return "a create got " + s.describe(a), nil
}

// createPlainCard makes the call that the guide gives in full. The first to work is kept for other rules.
func (s *session) createPlainCard(ctx context.Context) (*answer, error) {
	a, err := s.mustSucceed(ctx, "a create", s.create("a plain card"))
	if err != nil {
		return a, err
	}
	if _, err := wire.DecodeResource(a.Body); err != nil {
		return a, differs("a create got " + s.describe(a) + ", but " + err.Error())
	}
	if s.first == nil {
		s.first = a
	}
	return a, nil
}

func (s *session) tryCardShape(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	if wrong := fieldsUnlike(s.first.Resource, s.first.request); wrong != "" {
		return "", differs("the answer to a create lacked or had changed: " + wrong)
	}
	upserted, err := s.plainUpsert(ctx)
	switch {
	case err != nil:
		return "", err
	case !upserted.isSuccess():
		return "", notChecked("a new card had id, title and body_markdown, but external_id needs an upsert to work")
	case upserted.Resource.ExternalID != upserted.request.id:
		return "", differs("the answer to an upsert lacked or had changed: external_id")
	}
	return "a new card had id, title and body_markdown, and an upserted one had external_id", nil
}

// fieldsUnlike names the fields of a card that are not what r asked for.
func fieldsUnlike(card *wire.Resource, r request) string {
	var wrong []string
	if card.ID == "" {
		wrong = append(wrong, "id")
	}
	if card.Title != r.title {
		wrong = append(wrong, "title")
	}
	if strings.TrimSpace(card.BodyMarkdown) != r.text {
		wrong = append(wrong, "body_markdown")
	}
	return strings.Join(wrong, ", ")
}

// makeOwn sends a create or an upsert for a rule that will go on by id.
func (s *session) makeOwn(ctx context.Context, r request) (id string, err error) {
	if s.first == nil {
		return "", errNoCard
	}
	if s.first.ownID == "" { // another card could not be deleted either
		return "", errNoID
	}
	made, err := s.prepare(ctx, r)
	if err != nil {
		return "", err
	}
	if made.ownID == "" {
		return "", errNoID
	}
	return made.ownID, nil
}

func (s *session) tryCardByID(ctx context.Context) (string, error) {
	r := s.create("calls by id")
	id, err := s.makeOwn(ctx, r)
	if err != nil {
		return "", err
	}
	const mark = "edited-by-id"
	if err := s.tryCallsByID(ctx, cards, id, map[string]any{"title": r.title + ", " + mark}, mark); err != nil {
		return "", err
	}
	return "a card was read, changed and deleted by id, and was then not found", nil
}

// tryCallsByID reads, changes and deletes a card or webhook. mark is a part of change that a read must show.
func (s *session) tryCallsByID(ctx context.Context, k kind, id string, change map[string]any, mark string) error {
	read, err := s.mustSucceed(ctx, "the GET of a new "+k.name, k.get(id))
	if err != nil {
		return err
	}
	if read.Resource.ID != id {
		return differs("the GET of a new " + k.name + " did not show its id")
	}

	if _, err := s.mustSucceed(ctx, "the PATCH of a "+k.name, k.patch(id, change)); err != nil {
		return err
	}
	changed, err := s.mustSucceed(ctx, "the GET of a changed "+k.name, k.get(id))
	switch {
	case err != nil:
		return err
	case !changed.mentions(mark):
		return differs("a GET after a PATCH did not show the change")
	case changed.Resource.BodyMarkdown != read.Resource.BodyMarkdown:
		return differs("a PATCH changed a field that it did not name")
	}

	if _, err := s.mustSucceed(ctx, "the DELETE of a "+k.name, k.delete(id)); err != nil {
		return err
	}
	missing, err := s.send(ctx, k.get(id))
	if err != nil {
		return err
	}
	if missing.Status() != http.StatusNotFound {
		return differs("a GET after a DELETE got " + s.describe(missing) + ", not 404")
	}
	s.ownErrors = append(s.ownErrors, missing)
	return nil
}

// tryRepeats puts all its requests under one key, which a server that heeded it would refuse or replay.
func (s *session) tryRepeats(ctx context.Context) (string, error) {
	if err := s.require(ctx, "card-by-id", "D14"); err != nil {
		return "", err
	}
	key := keys.New()
	put := s.upsert(s.tag+"repeats", "repeats")
	id, err := s.makeOwn(ctx, put)
	if err != nil {
		return "", err
	}
	for _, r := range []request{put, cards.get(id), cards.delete(id)} {
		if err := s.mustIgnoreKey(ctx, r.withKey(key)); err != nil {
			return "", err
		}
	}
	return "PUT, GET and DELETE were each sent twice under one key, and none was refused or replayed", nil
}

func (s *session) mustIgnoreKey(ctx context.Context, r request) error {
	what := r.method + " with a key"
	first, err := s.mustSucceed(ctx, "a "+what, r)
	if err != nil {
		return err
	}
	again, err := s.send(ctx, r)
	if err != nil {
		return err
	}
	alreadyDeleted := r.method == http.MethodDelete && again.isGone()
	switch {
	case first.Replayed(), again.Replayed():
		return differs("a " + what + " got a replay")
	case !again.isSuccess() && !alreadyDeleted:
		return differs("the repeat of a " + what + " got " + s.describe(again))
	}
	return nil
}

// tryIDReuse makes reuse as likely as it can be: the deleted card is the newest, and its external id comes back.
func (s *session) tryIDReuse(ctx context.Context) (string, error) {
	if err := s.require(ctx, "card-by-id", "D14"); err != nil {
		return "", err
	}
	put := s.upsert(s.tag+"again", "deleted and made again")
	deletedID, err := s.makeOwn(ctx, put)
	if err != nil {
		return "", err
	}
	if _, err := s.prepare(ctx, cards.delete(deletedID)); err != nil {
		return "", err
	}
	newID, err := s.makeOwn(ctx, put)
	if err != nil {
		return "", err
	}
	if newID == deletedID {
		return "", differs("a card that was deleted and upserted again got its old id")
	}
	return "a card that was deleted and upserted again got a new id", nil
}
