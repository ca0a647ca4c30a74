package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sursa-go/sursa"
)

func TestServesWithFaultsFromFlags(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	output, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		defer stdout.Close()
		ended <- run(ctx, []string{"-addr", "127.0.0.1:0", "-drop-after", "0.4", "-api-keys", "one, two"}, stdout, io.Discard)
	}()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}()
	url, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	client, err := sursa.NewClient(sursa.WithBaseURL(url), sursa.WithAPIKey("two"), sursa.WithRetryPolicy(sursa.RetryPolicy{MaxBackoff: 1}))
	if err != nil {
		t.Fatal(err)
	}
	for range 20 {
		if _, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "t"}); err != nil {
			t.Fatal(err)
		}
	}
	var stats struct{ Cards, Replays int }
	if _, err := client.Do(ctx, http.MethodGet, "/_sim/stats", nil, &stats); err != nil || stats.Cards != 20 || stats.Replays == 0 {
		t.Errorf("stats are %+v, %v", stats, err)
	}

	for range 2 {
		if _, err := client.Cards.CreateText(ctx, sursa.TextCardParams{Title: "t"}, sursa.WithIdempotencyKey("k")); err != nil {
			t.Fatal(err)
		}
		if _, err := client.Do(ctx, http.MethodPost, "/_sim/advance?by=25h", nil, nil); err != nil {
			t.Fatal(err)
		}
	}
	var cards []sursa.Card
	if _, err := client.Do(ctx, http.MethodGet, "/_sim/cards", nil, &cards); err != nil || len(cards) != 22 {
		t.Errorf("after the key expired there are %d cards, %v", len(cards), err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, named := range map[string]string{
		"-cut 10":                "-cut",
		"-cut -0.1":              "-cut",
		"-cut 0.6 -status 0.6":   "add up",
		"-status 0.1 -code 42":   "-code",
		"-latency -1s":           "-latency",
		"extra":                  "extra",
		"-addr 127.0.0.1:999999": "999999",
	} {
		err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
