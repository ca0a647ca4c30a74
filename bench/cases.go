package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

// A healthyCall is one call to a server without faults. id is new each time.
type healthyCall func(ctx context.Context, id string) error

// A callCase is one row: our call, the same by hand, and any peers, in that order.
type callCase struct {
	name    string
	http2   bool
	callers int
	limit   float64 // on our processor time, as a share of the floor's
	calls   func(context.Context, *server) ([]healthyCall, error)
}

const nearFloor = 1.15

var peers = append(stockPeers[:len(stockPeers):len(stockPeers)], tuned)

func creating(c content, clients ...contender) func(context.Context, *server) ([]healthyCall, error) {
	return func(_ context.Context, s *server) (calls []healthyCall, _ error) {
		for _, client := range clients {
			create := client.make(s)
			calls = append(calls, func(ctx context.Context, id string) error {
				made, err := create(ctx, id, c)
				if err == nil && len(made.BodyMarkdown) != len(c.BodyMarkdown) {
					err = fmt.Errorf("%s read back %d bytes of %d", client.name, len(made.BodyMarkdown), len(c.BodyMarkdown))
				}
				return err
			})
		}
		return calls, nil
	}
}

func sized(text string, size int) content {
	const around = len(`{"title":"Refund policy","body_markdown":""}`)
	return content{"Refund policy", cut(text, size-around)}
}

func createCases(c config) []callCase {
	everyone, cjk := append([]contender{ours, floor}, peers...), cjkText(c.seed)
	return []callCase{
		{name: "CreateText, 100 B", limit: nearFloor, calls: creating(sized(c.english, small), everyone...)},
		{name: "CreateText, 100 B, 32 callers", callers: 32, limit: nearFloor, calls: creating(sized(c.english, small), everyone...)},
		{name: "CreateText, 64 KB", limit: 0.7, calls: creating(sized(c.english, medium), everyone...)},
		{name: "CreateText, 1 MB", limit: 0.6, calls: creating(sized(c.english, large), everyone...)},
		{name: "CreateText, 64 KB CJK", limit: nearFloor, calls: creating(sized(cjk, medium), everyone...)},
		{name: "CreateText, 1 MB CJK", limit: nearFloor, calls: creating(sized(cjk, large), everyone...)},
	}
}

func otherCases(c config) (cases []callCase) {
	sizes := []struct {
		name  string
		bytes int
	}{{"100 B", small}, {"64 KB", medium}, {"1 MB", large}}
	add := func(name string, http2 bool, calls func(content) func(context.Context, *server) ([]healthyCall, error)) {
		for _, size := range sizes {
			cases = append(cases, callCase{name: name + ", " + size.name, http2: http2, limit: nearFloor, calls: calls(sized(c.english, size.bytes))})
		}
	}
	add("CreateText on HTTP/2 and TLS", true, func(c content) func(context.Context, *server) ([]healthyCall, error) { return creating(c, ours, floor) })
	add("Bare Transport", false, func(c content) func(context.Context, *server) ([]healthyCall, error) {
		return creating(c, contender{"Transport", func(s *server) creator {
			return byHand{s.url, &http.Client{Transport: &sursa.Transport{}}}.create
		}}, floor)
	})
	for _, p := range pairs {
		add(p.name, false, p.on)
	}
	return append(cases, callCase{name: "Chat.Stream, 100,000 events", limit: nearFloor, calls: chatting(100_000).on(sized(c.english, small))})
}

// A fixture is what a pair of calls works on.
type fixture struct {
	client         *sursa.Client
	hand           byHand
	content        content
	events         []string // about as many bytes as content
	cardID, hookID string
}

// A pair is one call through the client and by hand. Both make a random key where one is needed.
type pair struct {
	name        string
	ours, floor func(ctx context.Context, f *fixture) error
}

const hookURL = "https://example.com/hook"

func (p pair) on(c content) func(context.Context, *server) ([]healthyCall, error) {
	return func(ctx context.Context, s *server) ([]healthyCall, error) {
		f := &fixture{client: newClient(s), hand: newByHand(s), content: c}
		for i := range len(c.BodyMarkdown) / len(`"card.event_12345",`) {
			f.events = append(f.events, "card.event_"+strconv.Itoa(i))
		}
		made, cardErr := f.client.Cards.CreateText(ctx, c.params())
		hook, hookErr := f.client.Webhooks.Create(ctx, sursa.WebhookParams{URL: hookURL, Events: f.events})
		if err := errors.Join(cardErr, hookErr); err != nil {
			return nil, err
		}
		f.cardID, f.hookID = made.ID, hook.ID
		return []healthyCall{
			func(ctx context.Context, _ string) error { return p.ours(ctx, f) },
			func(ctx context.Context, _ string) error { return p.floor(ctx, f) },
		}, nil
	}
}

type webhook struct {
	ID     string   `json:"id,omitempty"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
	Secret string   `json:"secret,omitempty"`
}

type resolved struct {
	Resolved content `json:"resolved"`
}

func only[T any](_ T, err error) error { return err }

var pairs = []pair{
	{"Upsert", func(ctx context.Context, f *fixture) error {
		return only(f.client.Cards.Upsert(ctx, "kb-1", f.content.params()))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "PUT", "/v1/cards-by-external-id/kb-1", "", f.content, &card{})
	}},
	{"Do", func(ctx context.Context, f *fixture) error {
		return only(f.client.Do(ctx, "POST", cardsPath, f.content, &card{}))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "POST", cardsPath, uuid.NewString(), f.content, &card{})
	}},
	{"Do, read-only", func(ctx context.Context, f *fixture) error {
		return only(f.client.Do(ctx, "POST", sursatest.StandInReportPath, f.content, &struct{ Cards int }{}, sursa.WithReadOnly()))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "POST", sursatest.StandInReportPath, uuid.NewString(), f.content, &struct{ Cards int }{})
	}},
	{"Cards.Get", func(ctx context.Context, f *fixture) error {
		return only(f.client.Cards.Get(ctx, f.cardID))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "GET", "/v1/cards/"+f.cardID, "", nil, &card{})
	}},
	{"Cards.Update", func(ctx context.Context, f *fixture) error {
		return only(f.client.Cards.Update(ctx, f.cardID, sursa.CardUpdateParams{Title: &f.content.Title, BodyMarkdown: &f.content.BodyMarkdown}))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "PATCH", "/v1/cards/"+f.cardID, uuid.NewString(), f.content, &card{})
	}},
	{"CreateText and Delete", func(ctx context.Context, f *fixture) error {
		made, err := f.client.Cards.CreateText(ctx, f.content.params())
		if err != nil {
			return err
		}
		return f.client.Cards.Delete(ctx, made.ID)
	}, func(ctx context.Context, f *fixture) error {
		made, err := f.hand.create(ctx, uuid.NewString(), f.content)
		return errors.Join(err, f.hand.do(ctx, "DELETE", "/v1/cards/"+made.ID, "", nil, nil))
	}},
	{"Webhooks.Create and Delete", func(ctx context.Context, f *fixture) error {
		hook, err := f.client.Webhooks.Create(ctx, sursa.WebhookParams{URL: hookURL, Events: f.events})
		if err != nil {
			return err
		}
		return f.client.Webhooks.Delete(ctx, hook.ID)
	}, func(ctx context.Context, f *fixture) error {
		var hook webhook
		err := f.hand.do(ctx, "POST", "/v1/webhooks", uuid.NewString(), webhook{URL: hookURL, Events: f.events}, &hook)
		return errors.Join(err, f.hand.do(ctx, "DELETE", "/v1/webhooks/"+hook.ID, "", nil, nil))
	}},
	{"Webhooks.Get", func(ctx context.Context, f *fixture) error {
		return only(f.client.Webhooks.Get(ctx, f.hookID))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "GET", "/v1/webhooks/"+f.hookID, "", nil, &webhook{})
	}},
	{"Webhooks.Update", func(ctx context.Context, f *fixture) error {
		return only(f.client.Webhooks.Update(ctx, f.hookID, sursa.WebhookUpdateParams{URL: new(hookURL), Events: f.events}))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "PATCH", "/v1/webhooks/"+f.hookID, uuid.NewString(), webhook{URL: hookURL, Events: f.events}, &webhook{})
	}},
	{"Catalog.Resolve", func(ctx context.Context, f *fixture) error {
		return only(f.client.Catalog.Resolve(ctx, f.content, &resolved{}))
	}, func(ctx context.Context, f *fixture) error {
		return f.hand.do(ctx, "POST", "/v1/catalog/resolve", uuid.NewString(), f.content, &resolved{})
	}},
	chatting(20),
}

func chatting(events int) pair {
	check := func(got int, err error) error {
		if err == nil && got != events {
			err = fmt.Errorf("%d events of %d", got, events)
		}
		return err
	}
	return pair{fmt.Sprintf("Chat.Stream of %d events", events), func(ctx context.Context, f *fixture) error {
		got := 0
		for _, err := range f.client.Chat.Stream(ctx, chatRequest{Message: f.content.BodyMarkdown, Events: events}) {
			if err != nil {
				return err
			}
			got++
		}
		return check(got, nil)
	}, func(ctx context.Context, f *fixture) error {
		return check(f.hand.chat(ctx, chatRequest{Message: f.content.BodyMarkdown, Events: events, RequestID: uuid.NewString()}))
	}}
}
