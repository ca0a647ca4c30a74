package sursatest

import (
	"maps"
	"net/http"
	"slices"
	"time"
)

// A Request is one request that reached the simulator.
type Request struct {
	Time          time.Time
	Proto, Method string
	// Path and Query are as they were sent, escapes included.
	Path, Query    string
	Header         http.Header
	Body           []byte
	APIKey         string
	IdempotencyKey string
	RequestID      string
	// Status is what Sursa answered, whether or not that arrived. It is 0 for a
	// request that was dropped first or is still running.
	Status   int
	Replayed bool
}

// Stats counts what a simulator has seen and what it holds.
type Stats struct {
	Requests    int `json:"requests"`
	Faults      int `json:"faults"`
	Replays     int `json:"replays"`
	Connections int `json:"connections"` // accepted so far
	Cards       int `json:"cards"`
	Webhooks    int `json:"webhooks"`
	Chats       int `json:"chats"` // distinct request ids
}

// Cards returns the cards that exist, oldest first.
func (s *Server) Cards() []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cards.list()
}

// Webhooks returns the webhooks that exist, oldest first.
func (s *Server) Webhooks() []Webhook {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.webhooks.list()
}

// Documents returns the bodies sent to [StandInDocumentsPath], by external_id.
func (s *Server) Documents() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.documents)
}

// Requests returns every request so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Executions returns how often an operation has run for requests with this
// Idempotency-Key, under any API key. Replays do not count.
func (s *Server) Executions(key string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.executions[key]
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Connections = int(s.listener.accepted.Load())
	stats.Cards, stats.Webhooks, stats.Chats = len(s.cards.rows), len(s.webhooks.rows), len(s.chats)
	return stats
}

const controlPrefix = "/_sim/"

// control serves the above to tests in other processes, free of faults.
func (s *Server) control(r *http.Request) reply {
	switch r.Method + " " + r.URL.Path[len(controlPrefix):] {
	case "GET stats":
		return jsonReply(http.StatusOK, s.Stats())
	case "GET cards":
		return jsonReply(http.StatusOK, s.Cards())
	case "GET webhooks":
		return jsonReply(http.StatusOK, s.Webhooks())
	case "POST advance":
		by, err := time.ParseDuration(r.URL.Query().Get("by"))
		if err != nil {
			return invalid("by must be a duration, as in ?by=25h")
		}
		s.Advance(by)
		return jsonReply(http.StatusOK, struct{}{})
	}
	return problem(http.StatusNotFound, "no_route", "try GET /_sim/stats, /_sim/cards or /_sim/webhooks, or POST /_sim/advance?by=25h")
}
