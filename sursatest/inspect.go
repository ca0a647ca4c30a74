package sursatest

import (
	"net/http"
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

// Cards returns the cards that exist in all organisations, oldest first.
func (s *Server) Cards() []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cards.list(everyOrganisation)
}

// CardsOf returns the cards that apiKey's organisation has, oldest first.
func (s *Server) CardsOf(apiKey string) []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cards.list(s.config.apiKeys[apiKey])
}

// Webhooks returns the webhooks that exist in all organisations, oldest first.
func (s *Server) Webhooks() []Webhook {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.webhooks.list(everyOrganisation)
}

// Documents returns the bodies sent to [StandInDocumentsPath], by external_id.
func (s *Server) Documents() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	documents := map[string]string{}
	for id, body := range s.documents {
		documents[id.name] = body
	}
	return documents
}

// Requests returns every request so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]Request, len(s.requests))
	for i, r := range s.requests {
		requests[i] = *r
	}
	return requests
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
