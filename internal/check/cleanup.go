package check

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sursa-go/sursa/internal/call"
)

const (
	cleanUpTimeout = 30 * time.Second
	cleanUpRounds  = 3
)

// cleanUp deletes what the run made, and returns what is left. Unlike a rule, it
// has nothing to show, so it tries again after a failure.
func (s *session) cleanUp(ctx context.Context) []Leftover {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	for round := range cleanUpRounds {
		call.Sleep(ctx, time.Duration(round)*time.Second)
		// Known items go first, so that a request that hangs cannot use up their time.
		deleted := s.deleteItems(ctx)
		hadUnanswered := len(s.unanswered) > 0
		s.unanswered = slices.DeleteFunc(s.unanswered, func(lost *answer) bool { return s.settle(ctx, lost) })
		if deleted && !hadUnanswered {
			return s.leftovers()
		}
	}
	s.deleteItems(ctx)
	return s.leftovers()
}

// settle repeats a request to learn the id of what it made. It returns false if asking later may tell more.
func (s *session) settle(ctx context.Context, lost *answer) bool {
	if !s.repeatCanFind(lost) {
		s.addNameless(lost.request.kind, lost.request.title)
		return true
	}
	again := s.server.ask(ctx, lost.request)
	switch {
	case again.isInconclusive(), again.isInProgress():
		return false
	case again.Status()/100 == 4: // the lost one was rejected too
		return true
	case again.isSuccess():
		s.recordMade(ctx, again)
	}
	if !s.accountsFor(again, lost) {
		s.addNameless(lost.request.kind, lost.request.title)
	}
	return true
}

// repeatCanFind is false if a repeat could only make another.
func (s *session) repeatCanFind(lost *answer) bool {
	if lost.request.method == http.MethodPut {
		return s.rows["D14"].Result != Differs
	}
	// Sursa's own 5xx releases the key, whatever work it has kept.
	keyWasReleased := lost.FromSursa() || lost.Status() == http.StatusInternalServerError
	return s.rows["D4"].Result != Differs && !keyWasReleased
}

// accountsFor reports that a lost request has made nothing but what its repeat shows.
func (s *session) accountsFor(again, lost *answer) bool {
	switch {
	case !again.isSuccess():
		return false
	case lost.request.method == http.MethodPut:
		// No key stops an upsert that is still on its way from making the card again.
		return !errors.Is(lost.Err, call.ErrTimeout)
	case again.Replayed():
		return true
	case lost.Status()/100 == 2: // it ran, though its answer was cut
		return false
	}
	// The repeat ran. Where keys are known to work, the lost one then did not.
	return lost.request.kind == cards && s.rows["D4"].Result == Holds
}

// deleteItems returns false if trying later may delete more.
func (s *session) deleteItems(ctx context.Context) bool {
	finished := true
	for _, it := range s.items {
		if !it.gone && s.confirmOurs(ctx, it) && !s.deleteItem(ctx, it) {
			finished = false
		}
	}
	return finished
}

func (s *session) deleteItem(ctx context.Context, it *item) (finished bool) {
	a := s.server.ask(ctx, it.kind.delete(it.id))
	it.noteDelete(a)
	switch {
	case a.isSuccess() && s.deletesAreProven(it.kind):
		it.gone = true
	case a.isSuccess():
		it.gone = !s.server.ask(ctx, it.kind.get(it.id)).isSuccess()
	case a.isGone():
		// A server with no such call answers 404 too, so that alone shows nothing.
		it.gone = it.deleteAccepted || (it.deleteLost && s.anyDeleteAccepted(it.kind))
		return it.gone || !it.deleteLost
	}
	return !a.isOutage() && !a.isRateLimit()
}

func (s *session) deletesAreProven(k kind) bool {
	return k == cards && s.rows["card-by-id"].Result == Holds
}

func (s *session) anyDeleteAccepted(k kind) bool {
	return slices.ContainsFunc(s.items, func(it *item) bool { return it.kind == k && it.deleteAccepted })
}

func (s *session) leftovers() []Leftover {
	left := []Leftover{}
	for _, it := range s.items {
		switch {
		case it.gone:
		case it.ours:
			left = append(left, Leftover{Kind: it.kind.name, ID: s.quote(it.id), Title: it.title})
		default: // its id may be of something that must not be deleted
			s.addNameless(it.kind, it.title)
		}
	}
	for _, lost := range s.unanswered {
		s.addNameless(lost.request.kind, lost.request.title)
	}
	return append(left, s.nameless...)
}
