package check

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
)

// A session is one run. Only one goroutine uses it.
type session struct {
	server  *server
	options Options
	// tag is in every title and external id, so that they can only be this run's.
	tag string
	// rules is the package's list, which its own functions cannot name without an initialisation cycle.
	rules []rule
	rows  map[string]Row

	// troubled says that the present rule met a failure that may affect all requests.
	troubled bool
	stopped  *stopError

	// Answers that several rules use, so that a run makes few cards. Each is nil until it has come.
	first    *answer // to a plain create
	twin     *answer // to the same body under another key
	replay   *answer // to a repeat of first
	patched  *answer // to a PATCH of first
	upserted *answer // to a plain upsert

	ownErrors      []*answer // error answers that are surely not a gateway's
	raceAnswers    []*answer
	mismatchAnswer *answer

	inventory
	webhookSecrets []string
}

func newSession(server *server, o Options) *session {
	// Lower case and digits come through any folding of an id.
	tag := strings.ToLower(rand.Text()[:12])
	return &session{server: server, options: o, tag: tag, rules: rules, rows: map[string]Row{}}
}

// row tries a rule, unless that has been done.
func (s *session) row(ctx context.Context, id string) Row {
	if row, done := s.rows[id]; done {
		return row
	}
	r := s.rules[slices.IndexFunc(s.rules, func(r rule) bool { return r.id == id })]
	if r.try == nil {
		return r.rowOf("", notChecked(r.whyNot))
	}
	s.rows[id] = r.rowOf(r.try(s, ctx))
	if s.stopped == nil {
		s.stopped = s.reasonToStop(ctx)
	}
	return s.rows[id]
}

// require tries other rules first, and returns an error unless they hold.
func (s *session) require(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		if s.row(ctx, id).Result != Holds {
			return notChecked("it needs the row " + id + " to hold")
		}
	}
	return nil
}

// send makes one request. Its error says that the answer can tell nothing about any rule.
func (s *session) send(ctx context.Context, r request) (*answer, error) {
	if s.stopped != nil {
		return nil, s.stopped
	}
	a := s.server.ask(ctx, r)
	return a, s.receive(ctx, a)
}

// receive notes what a request may have made, and returns the error of [session.send].
func (s *session) receive(ctx context.Context, a *answer) error {
	s.record(ctx, a)
	if !a.isInconclusive() && !a.isInProgress() {
		return nil
	}
	if a.isOutage() || a.Status() == http.StatusUnauthorized || s.first == nil {
		s.troubled = true
	}
	return notChecked(a.request.String() + " got " + s.describe(a))
}

// mustSucceed is send for a request whose failure breaks the present rule.
func (s *session) mustSucceed(ctx context.Context, what string, r request) (*answer, error) {
	a, err := s.send(ctx, r)
	if err == nil && !a.isSuccess() {
		err = differs(what + " got " + s.describe(a))
	}
	return a, err
}

// prepare is send for a request that only sets the scene for the present rule.
func (s *session) prepare(ctx context.Context, r request) (*answer, error) {
	a, err := s.send(ctx, r)
	if err == nil && !a.isSuccess() {
		err = notChecked("it needs " + r.String() + ", which got " + s.describe(a))
	}
	return a, err
}

var (
	errNoCard = notChecked("no card could be created")
	errNoID   = notChecked("no answer gave an id that is surely of this run's making")
)
