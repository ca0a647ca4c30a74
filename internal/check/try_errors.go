package check

import (
	"context"
	"fmt"
	"net/http"
)

// provokedErrors returns the error answers of the rules that provoke them.
func (s *session) provokedErrors(ctx context.Context) []*answer {
	for _, id := range []string{"D3", "D6", "D7", "D11", "card-by-id"} {
		s.row(ctx, id)
	}
	return s.ownErrors
}

var errNoErrors = notChecked("no error answer came that is surely Sursa's own")

func (s *session) tryErrorShape(ctx context.Context) (string, error) {
	read := 0
	for _, a := range s.provokedErrors(ctx) {
		if a.Status() == http.StatusConflict {
			continue // the client finds the code of a 409 in any shape
		}
		if a.Problem.Code == "" {
			return "", differs(fmt.Sprintf("the %d to %s had no code in any of these shapes", a.Status(), a.request))
		}
		read++
	}
	if read == 0 {
		return "", errNoErrors
	}
	return fmt.Sprintf("a code could be read from each of %d error answers", read), nil
}

func (s *session) tryOwnErrors(ctx context.Context) (string, error) {
	answers := s.provokedErrors(ctx)
	if len(answers) == 0 {
		return "", errNoErrors
	}
	for _, a := range answers {
		if a.FromSursa() {
			continue
		}
		lacking := "code that the client can read"
		if a.RequestID() == "" {
			lacking = "X-Request-Id"
		}
		return "", differs(fmt.Sprintf("the %d to %s had no %s", a.Status(), a.request, lacking))
	}
	return fmt.Sprintf("each of %d error answers had both", len(answers)), nil
}

// tryBareConflict can judge only a server whose 409s lack the documented codes.
func (s *session) tryBareConflict(ctx context.Context) (string, error) {
	s.row(ctx, "D6")
	s.row(ctx, "D7")
	if a := s.mismatchAnswer; a != nil && a.isConflict("") && a.Problem.InProgress {
		return "", differs("another body under a used key got a 409 with no code and with Retry-After, which the client would wait on")
	}
	for _, a := range s.raceAnswers {
		if a.isConflict("") && a.Problem.InProgress {
			return "a copy that raced got a 409 with no code and with Retry-After", nil
		}
	}
	return "", notChecked("no 409 came with Retry-After and without a code")
}
