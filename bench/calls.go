package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/tmaxmax/go-sse"

	"github.com/sursa-go/sursa"
)

var lastID atomic.Int64

func newID() string { return strconv.FormatInt(lastID.Add(1), 10) }

// compare returns the processor time of each call as a share of the last one's. The
// calls take turns, round after round, so that a busy moment falls on all of them.
func compare(callers int, calls ...func()) (shares []string) {
	const rounds, roundTime = 21, 80 * time.Millisecond
	cost := func(call func(), n int) float64 {
		before := processorTime()
		pool(callers, n, func(int) { call() })
		after := processorTime()
		return float64(after - before)
	}
	n := 4
	for timed(func() { cost(calls[0], n) }) < roundTime*2/3 {
		n *= 2
	}
	ratios := make([][]float64, len(calls)-1)
	for round := range rounds {
		costs := make([]float64, len(calls))
		for turn := range calls {
			i := (turn + round) % len(calls)
			costs[i] = cost(calls[i], n)
		}
		for i := range ratios {
			ratios[i] = append(ratios[i], costs[i]/costs[len(calls)-1])
		}
	}
	for _, r := range ratios {
		shares = append(shares, fmt.Sprintf("%.2f", median(r)))
	}
	return shares
}

func sized(text string, size int) content {
	return content{"Refund policy", cut(text, size-len(`{"title":"Refund policy","body_markdown":""}`))}
}

func printCalls(ctx context.Context) {
	english, cjk := englishMarkdown(), cjkText()
	printHead(namesOf("CreateText", contenders[:len(contenders)-1])...)
	for _, c := range []struct {
		name    string
		callers int
		content content
	}{
		{"100 B", 1, sized(english, 100)}, {"100 B, 32 callers", 32, sized(english, 100)}, {"64 KB", 1, sized(english, 64<<10)},
		{"1 MB", 1, sized(english, large)}, {"64 KB of Chinese and Japanese", 1, sized(cjk, 64<<10)}, {"1 MB of the same", 1, sized(cjk, large)},
	} {
		if skips("CreateText, " + c.name) {
			continue
		}
		url, stop := startServer(ctx, "quick")
		var calls []func()
		for _, client := range contenders {
			create := client.make(url)
			calls = append(calls, func() { must(create(ctx, newID(), c.content)) })
		}
		printRow(append([]string{c.name}, compare(c.callers, calls...)...)...)
		stop()
	}

	printHead("Call", "100 B", "64 KB", "64 KB of Chinese and Japanese")
	rows := make([][]string, 12)
	for _, c := range []content{sized(english, 100), sized(english, 64<<10), sized(cjk, 64<<10)} {
		url, stop := startServer(ctx, "quick")
		for i, p := range pairs(ctx, url, c) {
			if rows[i] == nil {
				rows[i] = []string{p.name}
			}
			if !skips(p.name) {
				rows[i] = append(rows[i], compare(1, p.ours, p.byHand)...)
			}
		}
		stop()
	}
	for _, row := range slices.DeleteFunc(rows, func(row []string) bool { return len(row) < 2 }) {
		printRow(row...)
	}
}

// A pair is one call through the client and by hand. Both make a random key where one is needed.
type pair struct {
	name         string
	ours, byHand func()
}

type webhook struct {
	ID     string   `json:"id,omitempty"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
}

type chatRequest struct {
	Message   string `json:"message"`
	Events    int    `json:"events"`
	RequestID string `json:"request_id,omitempty"`
}

func pairs(ctx context.Context, url string, c content) []pair {
	client, hand, key := newClient(url), newByHand(url), uuid.NewString
	hook := webhook{URL: "https://example.com/hook", Events: slices.Repeat([]string{cut(c.BodyMarkdown, 18)}, len(c.BodyMarkdown)/21)}
	hookParams := sursa.WebhookParams{URL: hook.URL, Events: hook.Events}
	cardID, hookID := must(client.Cards.CreateText(ctx, c.params())).ID, must(client.Webhooks.Create(ctx, hookParams)).ID
	transport := byHand{url, &http.Client{Transport: &sursa.Transport{}}}
	chat := func(events int) pair {
		return pair{fmt.Sprintf("Chat.Stream of %d events", events), func() {
			for _, err := range client.Chat.Stream(ctx, chatRequest{Message: c.BodyMarkdown, Events: events}) {
				check(err)
			}
		}, func() {
			resp := must(hand.send(ctx, "POST", "/v1/chat", "key", must(json.Marshal(chatRequest{c.BodyMarkdown, events, key()})))) //nolint:bodyclose // just below
			defer resp.Body.Close()
			for _, err := range sse.Read(resp.Body, nil) {
				check(err)
			}
		}}
	}
	return []pair{
		{"Cards.Upsert", func() { must(client.Cards.Upsert(ctx, "a", c.params())) },
			func() { check(hand.do(ctx, "PUT", "/v1/cards-by-external-id/a", "", c, &card{})) }},
		{"Cards.Get", func() { must(client.Cards.Get(ctx, cardID)) },
			func() { check(hand.do(ctx, "GET", "/v1/cards/"+cardID, "", nil, &card{})) }},
		{"Cards.Update", func() {
			must(client.Cards.Update(ctx, cardID, sursa.CardUpdateParams{Title: &c.Title, BodyMarkdown: &c.BodyMarkdown}))
		},
			func() { check(hand.do(ctx, "PATCH", "/v1/cards/"+cardID, key(), c, &card{})) }},
		{"Cards.CreateText and Delete", func() { check(client.Cards.Delete(ctx, must(client.Cards.CreateText(ctx, c.params())).ID)) },
			func() { check(hand.do(ctx, "DELETE", "/v1/cards/"+must(hand.create(ctx, key(), c)).ID, "", nil, nil)) }},
		{"Webhooks.Create and Delete", func() { check(client.Webhooks.Delete(ctx, must(client.Webhooks.Create(ctx, hookParams)).ID)) }, func() {
			var made webhook
			check(hand.do(ctx, "POST", "/v1/webhooks", key(), hook, &made))
			check(hand.do(ctx, "DELETE", "/v1/webhooks/"+made.ID, "", nil, nil))
		}},
		{"Webhooks.Get", func() { must(client.Webhooks.Get(ctx, hookID)) },
			func() { check(hand.do(ctx, "GET", "/v1/webhooks/"+hookID, "", nil, &webhook{})) }},
		{"Webhooks.Update", func() {
			must(client.Webhooks.Update(ctx, hookID, sursa.WebhookUpdateParams{URL: &hook.URL, Events: hook.Events}))
		},
			func() { check(hand.do(ctx, "PATCH", "/v1/webhooks/"+hookID, key(), hook, &webhook{})) }},
		{"Catalog.Resolve", func() { must(client.Catalog.Resolve(ctx, c, &struct{ Resolved content }{})) },
			func() { check(hand.do(ctx, "POST", "/v1/catalog/resolve", key(), c, &struct{ Resolved content }{})) }},
		{"Do", func() { must(client.Do(ctx, "POST", cardsPath, c, &card{})) }, func() { must(hand.create(ctx, key(), c)) }},
		{"Transport", func() { must(transport.create(ctx, key(), c)) }, func() { must(hand.create(ctx, key(), c)) }},
		chat(20), chat(10_000),
	}
}
