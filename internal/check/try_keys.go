package check

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

func (s *session) tryTwoKeys(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	const what = "the same body under a new key"
	twin, err := s.mustSucceed(ctx, what, s.first.request.withKey(keys.New()))
	switch {
	case err != nil:
		return "", err
	case twin.Replayed():
		return "", differs(what + " got a replay")
	case twin.Resource.ID == "":
		return "", errNoID
	case twin.Resource.ID == s.first.Resource.ID:
		return "", differs(what + " got the first card again")
	}
	s.twin = twin
	return what + " made a second card", nil
}

func (s *session) tryKeyLimits(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	for _, bad := range []struct{ what, key string }{
		{"a key of 256 characters", "k" + s.longestKey()},
		{"a key outside ASCII", keys.New() + "é"},
	} {
		a, err := s.send(ctx, s.create(bad.what).withKey(bad.key))
		switch {
		case err != nil:
			return "", err
		case a.mayBeGateways():
			return "", notChecked(bad.what + " got " + s.describe(a) + ", perhaps from a gateway")
		case a.Status() != http.StatusBadRequest || !a.mentions(wire.CodeInvalidKey):
			return "", differs(bad.what + " got " + s.describe(a) + ", not 400 " + wire.CodeInvalidKey)
		}
		s.ownErrors = append(s.ownErrors, a)
	}
	if _, err := s.mustSucceed(ctx, "a key of 255 printable characters", s.create("the longest key").withKey(s.longestKey())); err != nil {
		return "", err
	}
	return "a key of 255 printable characters was taken; one of 256 and one outside ASCII got 400 " + wire.CodeInvalidKey, nil
}

// longestKey has every printable character.
func (s *session) longestKey() string {
	key := []byte(s.tag)
	for c := byte(' '); c <= '~'; c++ {
		key = append(key, c)
	}
	return string(key) + strings.Repeat("k", 255-len(key))
}

func (s *session) tryReplay(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	if s.first.Replayed() {
		return "", differs("the first answer under a new key was marked as a replay")
	}
	var err error
	s.replay, err = s.mustReplay(ctx, "a create", s.first)
	if err != nil {
		return "", err
	}
	return "a repeated create got the first status and body, marked as a replay", nil
}

// mustReplay repeats the request of first, and expects its stored answer.
func (s *session) mustReplay(ctx context.Context, what string, first *answer) (*answer, error) {
	again, err := s.send(ctx, first.request)
	if err != nil {
		return nil, err
	}
	got := "the repeat of " + what + " got " + s.describe(again)
	switch {
	case !again.Replayed() && again.Resource.ID != "" && again.Resource.ID != first.Resource.ID:
		return again, differs(got + " and made a second " + first.request.kind.name)
	case !again.Replayed():
		return again, differs(got + " without Idempotency-Replayed: true")
	case !again.repeats(first):
		return again, differs(got + ", but not the first status and body")
	}
	return again, nil
}

func (s *session) tryReplayRequestID(ctx context.Context) (string, error) {
	s.row(ctx, "D4")
	switch {
	case s.replay == nil || !s.replay.Replayed():
		return "", notChecked("no replay came")
	case s.replay.RequestID() == "":
		return "", differs("a replay had no X-Request-Id")
	case s.replay.RequestID() == s.first.RequestID():
		return "", differs("a replay had the X-Request-Id of the first answer")
	}
	return "a replay and the first answer had different request ids", nil
}

const racingCopies = 4

func (s *session) tryRace(ctx context.Context) (string, error) {
	if s.first == nil || s.stopped != nil {
		return "", errNoCard
	}
	s.raceAnswers = s.race(ctx, s.create("copies that race"))

	var disturbed error
	var busy, refused *answer
	cardIDs := map[string]bool{}
	for _, a := range s.raceAnswers {
		err := s.receive(ctx, a)
		switch {
		case a.isInProgress():
			busy = a
		case err != nil:
			disturbed = err
		case a.isSuccess():
			cardIDs[a.Resource.ID] = true
		default:
			refused = a
		}
	}
	switch {
	case len(cardIDs) > 1:
		return "", differs(fmt.Sprintf("%d copies sent at once under one key made %d cards", racingCopies, len(cardIDs)))
	case disturbed != nil:
		return "", disturbed
	case len(cardIDs) == 0:
		return "", notChecked("none of the copies made a card")
	case refused != nil:
		return "", differs("a copy that raced got " + s.describe(refused) + ", not 409 " + wire.CodeInProgress)
	case busy == nil:
		return "", notChecked(fmt.Sprintf("none of %d copies sent at once was told that another was running", racingCopies))
	case busy.RetryAfter == 0:
		return "", differs("409 " + wire.CodeInProgress + " had no Retry-After that asks for a wait")
	}
	s.ownErrors = append(s.ownErrors, busy)
	return fmt.Sprintf("a copy that raced got 409 %s, and was asked to wait %v", wire.CodeInProgress, busy.RetryAfter), nil
}

func (s *session) race(ctx context.Context, r request) []*answer {
	answers := make([]*answer, racingCopies)
	var copies sync.WaitGroup
	for i := range answers {
		copies.Go(func() { answers[i] = s.server.askWhile(ctx, r, (*answer).isRateLimit) })
	}
	copies.Wait()
	return answers
}

func (s *session) tryStoredRejection(ctx context.Context) (string, error) {
	if s.first == nil {
		return "", errNoCard
	}
	// The title is good, so that a server that takes this makes a card that can be found.
	good := s.create("a bad request")
	bad := good.withBody(map[string]any{"title": good.title, "body_markdown": map[string]any{"is": "not text"}})
	rejection, err := s.send(ctx, bad)
	switch {
	case err != nil:
		return "", err
	case rejection.Status()/100 != 4:
		return "", notChecked("a card whose body_markdown is an object was not rejected: it got " + s.describe(rejection))
	case rejection.mayBeGateways():
		return "", notChecked("a bad request got " + s.describe(rejection) + ", perhaps from a gateway")
	}
	s.ownErrors = append(s.ownErrors, rejection)
	if _, err := s.mustReplay(ctx, "a rejected create", rejection); err != nil {
		return "", err
	}
	corrected, err := s.send(ctx, good)
	if err != nil {
		return "", err
	}
	if corrected.isSuccess() {
		return "", differs("a corrected request ran under the key of the rejected one")
	}
	return fmt.Sprintf("a %d was replayed, and a corrected request did not run under its key", rejection.Status()), nil
}

func (s *session) tryPatchReplay(ctx context.Context) (string, error) {
	switch {
	case s.first == nil:
		return "", errNoCard
	case s.first.ownID == "":
		return "", errNoID
	}
	patched, err := s.prepare(ctx, cards.patch(s.first.ownID, map[string]any{"body_markdown": secondText}))
	if err != nil {
		return "", err
	}
	if _, err := s.mustReplay(ctx, "a card's PATCH", patched); err != nil {
		return "", err
	}
	s.patched = patched
	return "the repeat of a card's PATCH got a replay; no other endpoint was tried", nil
}
