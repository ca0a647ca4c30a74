package call

import (
	"errors"
	"net/http"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/wire"
)

func fromGateway(status int) *Answer { return &Answer{Response: &http.Response{StatusCode: status}} }

func fromSursa(status int, code string) *Answer {
	return &Answer{Response: &http.Response{StatusCode: status, Header: http.Header{"X-Request-Id": {"r"}}}, Problem: wire.Problem{Code: code}}
}

func replayed(a *Answer) *Answer {
	a.Response.Header.Set("Idempotency-Replayed", "true")
	return a
}

func TestDecide(t *testing.T) {
	var (
		post     = &Request{Endpoint: Endpoint{Safety: StoresAnswer}}
		inLedger = &Request{Endpoint: post.Endpoint, Key: Key{LedgerName: "k"}}
		remove   = &Request{Endpoint: Endpoint{Safety: Replaces, Gives: Removal}}
		read     = &Request{Endpoint: Endpoint{Safety: OnlyReads}}

		fresh, sent = Situation{}, Situation{Known: PerhapsByThisCall}
		lost        = &Answer{Err: errors.New("broken"), Unanswered: true}
	)
	for name, c := range map[string]struct {
		request   *Request
		situation Situation
		answer    *Answer
		want      Verdict
	}{
		"a success":                  {post, sent, fromGateway(200), Verdict{OK, Done, Stop}},
		"a lost answer":              {post, fresh, lost, Verdict{ConnectionLost, PerhapsByThisCall, RetryAtOnce}},
		"a read's lost answer":       {read, fresh, lost, Verdict{ConnectionLost, NeverRan, RetryAtOnce}},
		"no connection":              {post, fresh, &Answer{Err: lost.Err}, Verdict{NoConnection, NeverRan, RetryLater}},
		"a 503":                      {post, fresh, fromGateway(503), Verdict{ServerError, PerhapsByThisCall, RetryLater}},
		"a 503 after a success":      {post, Situation{HasWorked: true}, fromGateway(503), Verdict{ServerError, PerhapsByThisCall, WaitOut}},
		"a 429":                      {post, fresh, fromGateway(429), Verdict{RateLimited, NeverRan, WaitOut}},
		"a first rejection":          {post, fresh, fromSursa(422, "no"), Verdict{Rejected, TurnedDown, Stop}},
		"a gateway's rejection":      {post, fresh, fromGateway(413), Verdict{Rejected, NeverRan, Stop}},
		"a rejection after a send":   {post, sent, fromSursa(422, "no"), Verdict{Rejected, PerhapsByThisCall, AskOnceMore}},
		"its replay":                 {post, sent, replayed(fromSursa(422, "no")), Verdict{ReplayedRejection, TurnedDown, Stop}},
		"a mismatch":                 {post, sent, fromSursa(409, wire.CodeMismatch), Verdict{Mismatch, TurnedDown, Stop}},
		"a 403":                      {post, fresh, fromSursa(403, "no"), Verdict{Unauthorized, NeverRan, Stop}},
		"a 403 with a ledger":        {inLedger, fresh, fromSursa(403, "no"), Verdict{Unauthorized, NeverRan, AskOnceMore}},
		"the same 403 again":         {inLedger, Situation{AskedOnceMore: true}, fromSursa(403, "no"), Verdict{Unauthorized, NeverRan, Stop}},
		"a gateway's 403":            {inLedger, fresh, fromGateway(403), Verdict{Unauthorized, NeverRan, Stop}},
		"a 404 after a lost delete":  {remove, sent, fromSursa(404, "no"), Verdict{AlreadyGone, Done, Stop}},
		"a gateway's 404 after that": {remove, sent, fromGateway(404), Verdict{Rejected, PerhapsByThisCall, Stop}},
	} {
		expect.Equal(t, name, Decide(c.request, c.situation, c.answer), c.want)
	}
}
