package check

import (
	"context"
	"fmt"
	"strings"

	"github.com/sursa-go/sursa/internal/wire"
)

// plainUpsert returns the answer to the run's first upsert, which may be a rejection.
func (s *session) plainUpsert(ctx context.Context) (*answer, error) {
	if s.first == nil {
		return nil, errNoCard
	}
	if s.upserted == nil {
		a, err := s.send(ctx, s.upsert(s.tag+"plain", "an upsert"))
		if err != nil {
			return nil, err
		}
		s.upserted = a
	}
	return s.upserted, nil
}

func (s *session) tryUpsertBody(ctx context.Context) (string, error) {
	const what = "an upsert with title and body_markdown"
	upserted, err := s.plainUpsert(ctx)
	switch {
	case err != nil:
		return "", err
	case upserted.rejectsContent():
		return "", differs(what + " got " + s.describe(upserted))
	case !upserted.isSuccess():
		return "", notChecked(what + " got " + s.describe(upserted))
	}
	card, err := s.cardAfter(ctx, upserted)
	if err != nil {
		return "", err
	}
	if wrong := fieldsUnlike(card, upserted.request); wrong != "" {
		return "", differs(what + " made a card that lacked or had changed: " + wrong)
	}
	return what + " made a card with both", nil
}

// cardAfter returns the card as an upsert left it, and reads it if the answer does not show it.
func (s *session) cardAfter(ctx context.Context, upserted *answer) (*wire.Resource, error) {
	switch {
	case fieldsUnlike(s.first.Resource, s.first.request) != "":
		return nil, notChecked("it needs cards to show their id, title and body_markdown")
	case upserted.ownID == "":
		return nil, errNoID
	case upserted.Resource.BodyMarkdown != "":
		return upserted.Resource, nil
	}
	read, err := s.prepare(ctx, cards.get(upserted.ownID))
	if err != nil {
		return nil, err
	}
	return read.Resource, nil
}

func (s *session) tryUpsert(ctx context.Context) (string, error) {
	upserted, err := s.plainUpsert(ctx)
	if err != nil {
		return "", err
	}
	if !upserted.isSuccess() && !upserted.rejectsContent() {
		return "", differs("an upsert got " + s.describe(upserted))
	}
	// That row must see the card before it is replaced here.
	if err := s.require(ctx, "upsert-body"); err != nil {
		return "", err
	}
	if err := s.mustReplace(ctx, "the same upsert again", upserted.request); err != nil {
		return "", err
	}
	if err := s.mustReplace(ctx, "an upsert with new text", upserted.request.withText(secondText)); err != nil {
		return "", err
	}
	return "an upsert made a card, its repeat kept the id and content, and one with new text replaced the content", nil
}

func (s *session) mustReplace(ctx context.Context, what string, r request) error {
	a, err := s.mustSucceed(ctx, what, r)
	if err != nil {
		return err
	}
	card, err := s.cardAfter(ctx, a)
	switch {
	case err != nil:
		return err
	case a.ownID != s.upserted.ownID:
		return differs(what + " made a card with another id")
	case fieldsUnlike(card, r) != "":
		return differs(what + " left the card with other content than was sent")
	}
	return nil
}

func (s *session) tryReadExternalID(ctx context.Context) (string, error) {
	upserted, err := s.plainUpsert(ctx)
	switch {
	case err != nil:
		return "", err
	case upserted.ownID == "":
		return "", notChecked("it needs the id of an upserted card")
	}
	read, err := s.prepare(ctx, cards.get(upserted.ownID))
	if err != nil {
		return "", err
	}
	if read.Resource.ExternalID != upserted.request.id {
		return "", differs("the GET of an upserted card did not show its external_id")
	}
	return "the GET of an upserted card showed its external_id", nil
}

// awkwardIDs would run together on a server that cuts an id at a slash or a dot,
// unescapes it twice, or drops what is not ASCII. Each TAG becomes the run's tag,
// so that whichever piece such a server keeps, it names no card of anyone else's.
var awkwardIDs = []string{"TAG/TAG", "TAG/TAG.TAG", "TAG%2FTAG", "TAG TAG", "TAG文書TAG", "TAGдокументTAG"}

func (s *session) tryExternalIDs(ctx context.Context) (string, error) {
	if err := s.require(ctx, "D14"); err != nil {
		return "", err
	}
	patternOf := map[string]string{} // by card id
	for i, pattern := range awkwardIDs {
		externalID := strings.ReplaceAll(pattern, "TAG", s.tag)
		what := fmt.Sprintf("an upsert under an id like %q", pattern)
		a, err := s.mustSucceed(ctx, what, s.upsert(externalID, fmt.Sprint("external id ", i+1)))
		if err != nil {
			return "", err
		}
		shown := a.Resource.ExternalID
		switch {
		case a.ownID == "":
			return "", errNoID
		case patternOf[a.ownID] != "":
			return "", differs(fmt.Sprintf("%s replaced the card of %q", what, patternOf[a.ownID]))
		case shown != "" && shown != externalID:
			return "", differs(what + ` was stored as "` + s.quote(strings.ReplaceAll(shown, s.tag, "TAG")) + `"`)
		}
		patternOf[a.ownID] = pattern
	}
	return fmt.Sprintf("%d such ids made as many cards", len(awkwardIDs)), nil
}
