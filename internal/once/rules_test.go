package once

import (
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/keys"
)

func requestWith(safety call.Safety) *call.Request {
	return &call.Request{
		Endpoint: call.Endpoint{Safety: safety},
		APIKey:   &keys.APIKey{Credential: "ours"},
		Key:      call.Key{Known: call.PerhapsByEarlierRun, Derived: true},
	}
}

func TestRulings(t *testing.T) {
	post, chat := requestWith(call.StoresAnswer), requestWith(call.ByRequestID)
	old := time.Now().Add(-keys.Lifetime)
	for name, c := range map[string]struct {
		entry   Entry
		request *call.Request
		want    ruling
	}{
		"nothing":                      {Entry{}, post, send},
		"done":                         {Entry{State: Done, Request: "this"}, post, recall},
		"another is done":              {Entry{State: Done, Request: "other"}, post, refuse},
		"another is not done":          {Entry{State: NotDone, Request: "other"}, post, send},
		"taken":                        {Entry{State: Taken, Request: "this"}, post, refuse},
		"sent":                         {Entry{State: Sent, Request: "this"}, chat, send},
		"another is sent":              {Entry{State: Sent, Request: "other"}, post, send},
		"another chat is sent":         {Entry{State: Sent, Request: "other"}, chat, refuse},
		"another was sent long ago":    {Entry{State: Sent, Request: "other", FirstAttemptAt: old}, post, refuse},
		"another, under their API key": {Entry{State: Sent, Request: "other", Credential: "theirs"}, post, refuse},
	} {
		expect.Equal(t, name, c.entry.rulingOn(c.request, "this"), c.want)
	}
}

func TestSending(t *testing.T) {
	type sent struct {
		request    string
		generation int
		known      call.Knowledge
	}
	for name, c := range map[string]struct {
		entry Entry
		want  sent
	}{
		"a new key":          {Entry{}, sent{"this", 0, call.NeverRan}},
		"a repeat":           {Entry{Version: 1, State: Sent, Request: "this"}, sent{"this", 0, call.PerhapsByEarlierCall}},
		"an edit while open": {Entry{Version: 1, State: Sent, Request: "other"}, sent{noOneRequest, 0, call.PerhapsByEarlierCall}},
		"an edit after 429":  {Entry{Version: 1, State: NotDone, Request: "other"}, sent{"this", 0, call.NeverRan}},
		"a correction":       {Entry{Version: 1, State: NotDone, Request: "other", Rejected: true}, sent{"this", 1, call.NeverRan}},
		"no correction":      {Entry{Version: 1, State: NotDone, Request: "this", Rejected: true}, sent{"this", 0, call.NeverRan}},
	} {
		entry, known := c.entry.sending(requestWith(call.StoresAnswer), "this", "host")
		expect.Equal(t, name, sent{entry.Request, entry.Generation, known}, c.want)
		expect.Equal(t, name+": state", entry.State, Sent)
	}
}
