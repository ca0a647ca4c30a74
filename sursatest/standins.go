package sursatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// Stand-in paths. Sursa's guide says how these kinds of call are safe to repeat
// but gives neither their paths nor their bodies, so these are made up.
const (
	// StandInSearchPath is a read-only POST. It takes {"query"} and answers
	// {"card_ids"}, the cards whose titles hold the query.
	StandInSearchPath = "/stand-in/search"
	// StandInReportPath is a read-only POST. It takes any object and answers
	// {"cards"}, a count.
	StandInReportPath = "/stand-in/financial-reports"
	// StandInDocumentsPath is a POST that takes an object with an "external_id",
	// and answers {"status"}: "created", "updated" or "unchanged".
	StandInDocumentsPath = "/stand-in/custom-source/documents"
)

// A ChatEvent is one server-sent event of a chat's answer.
type ChatEvent struct {
	Type, Data string
}

// WithChat sets the events that answer a chat. answer is called once for each
// request_id, with the request's body; a repeat gets the same events.
func WithChat(answer func(body []byte) []ChatEvent) Option {
	return func(c *config) { c.chat = answer }
}

func defaultChat([]byte) []ChatEvent {
	return []ChatEvent{{"delta", "This "}, {"delta", "is "}, {"delta", "a "}, {"delta", "simulated "}, {"delta", "answer."}}
}

func (s *Server) mountStandIns() {
	s.mountRerun("POST "+StandInSearchPath, withJSON(s.search))
	s.mountRerun("POST "+StandInReportPath, withJSON(s.report))
	s.mountRerun("POST "+StandInDocumentsPath, withJSON(s.putDocument))
	// These two paths are documented; what they answer is a stand-in.
	s.mountRerun("POST /v1/catalog/resolve", withJSON(resolve))
	s.mountRerun("POST /v1/chat", withJSON(s.chat))
}

func (s *Server) search(_ *http.Request, x *exchange, body struct{ Query string }) reply {
	ids := []string{}
	for _, card := range s.CardsOf(x.APIKey) {
		if strings.Contains(card.Title, body.Query) {
			ids = append(ids, card.ID)
		}
	}
	return jsonReply(http.StatusOK, map[string][]string{"card_ids": ids})
}

func (s *Server) report(_ *http.Request, x *exchange, _ struct{}) reply {
	return jsonReply(http.StatusOK, map[string]int{"cards": len(s.CardsOf(x.APIKey))})
}

func resolve(_ *http.Request, x *exchange, _ struct{}) reply {
	return jsonReply(http.StatusOK, map[string]json.RawMessage{"resolved": x.Body})
}

func (s *Server) putDocument(_ *http.Request, x *exchange, body struct {
	ExternalID string `json:"external_id"`
},
) reply {
	if body.ExternalID == "" {
		return invalid("external_id is required")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status := "updated"
	switch earlier, ok := s.documents[owned{x.owner, body.ExternalID}]; {
	case !ok:
		status = "created"
	case earlier == string(x.Body):
		status = "unchanged"
	}
	s.documents[owned{x.owner, body.ExternalID}] = string(x.Body)
	return jsonReply(http.StatusOK, map[string]string{"status": status})
}

func (s *Server) chat(_ *http.Request, x *exchange, body struct {
	RequestID string `json:"request_id"`
},
) reply {
	if body.RequestID == "" {
		return invalid("request_id is required")
	}
	s.mu.Lock()
	id := scopedKey{x.APIKey, body.RequestID}
	if s.chats[id] == nil {
		s.chats[id] = sync.OnceValue(func() []byte { return encodeEvents(s.config.chat(x.Body)) })
	}
	stream := s.chats[id]
	s.mu.Unlock()
	return reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/event-stream"}}, body: stream()}
}

func encodeEvents(events []ChatEvent) []byte {
	var stream bytes.Buffer
	for _, event := range events {
		if event.Type != "" {
			fmt.Fprintf(&stream, "event: %s\n", event.Type)
		}
		for line := range strings.SplitSeq(event.Data, "\n") {
			fmt.Fprintf(&stream, "data: %s\n", line)
		}
		stream.WriteByte('\n')
	}
	return stream.Bytes()
}
