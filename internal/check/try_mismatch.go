package check

import (
	"context"
	"net/http"
	"strings"

	"github.com/sursa-go/sursa/internal/wire"
)

// tryMismatch leaves out the method: no known path takes both POST and PATCH.
func (s *session) tryMismatch(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	a, err := s.send(ctx, s.first.request.withText(secondText))
	if err != nil {
		return "", err
	}
	s.mismatchAnswer = a
	if err := s.mustBeMismatch("another body", a); err != nil {
		return "", err
	}
	if err := s.tryAnotherContentType(ctx); err != nil {
		return "", err
	}
	if err := s.tryAnotherPath(ctx); err != nil {
		return "", err
	}
	return "another body, Content-Type or path under a used key got 409 " + wire.CodeMismatch, nil
}

func (s *session) tryAnotherContentType(ctx context.Context) error {
	r := s.first.request
	r.contentType = jsonType + "; charset=utf-8"
	a, err := s.send(ctx, r)
	if err == nil && a.Replayed() {
		// The server may fairly take that for the same type.
		r.contentType = "text/plain"
		a, err = s.send(ctx, r)
	}
	if err != nil {
		return err
	}
	if !a.isSuccess() && a.Status() != http.StatusConflict {
		return notChecked("another body got a mismatch, but another Content-Type was refused for itself with " + s.describe(a))
	}
	return s.mustBeMismatch("another Content-Type", a)
}

// tryAnotherPath sends one PATCH to two cards, so that nothing but the path changes.
func (s *session) tryAnotherPath(ctx context.Context) error {
	if s.require(ctx, "D2", "other-writes") != nil || s.twin.ownID == "" {
		return notChecked("another body or Content-Type got a mismatch, but another path needs the rows D2 and other-writes to hold")
	}
	r := s.patched.request
	r.id = s.twin.ownID
	a, err := s.send(ctx, r)
	if err != nil {
		return err
	}
	return s.mustBeMismatch("another path", a)
}

func (s *session) mustBeMismatch(change string, a *answer) error {
	if !a.isMismatch() {
		return differs(change + " under a used key got " + s.describe(a) + ", not 409 " + wire.CodeMismatch)
	}
	s.ownErrors = append(s.ownErrors, a)
	return nil
}

func (s *session) tryExactBytes(ctx context.Context) (string, error) {
	if err := s.require(ctx, "D4"); err != nil {
		return "", err
	}
	const what = "the same JSON with one more space"
	r := s.first.request
	r.body = strings.Replace(r.body, "{", "{ ", 1)
	a, err := s.send(ctx, r)
	switch {
	case err != nil:
		return "", err
	case a.Replayed():
		return "", differs(what + " got a replay")
	case !a.isMismatch():
		return "", notChecked(what + " got " + s.describe(a) + ", which is neither a replay nor a mismatch")
	}
	return what + " got a mismatch", nil
}
