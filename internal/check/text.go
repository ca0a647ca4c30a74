package check

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/sursa-go/sursa/internal/wire"
)

// describe says what an answer was, in words that follow "got".
func (s *session) describe(a *answer) string {
	// A webhook's answers may hold its URL or secret in any spelling, so none is quoted.
	mayQuote := a.request.kind != webhooks
	if a.Err != nil && mayQuote {
		return "no usable answer (" + s.quote(a.Err.Error()) + ")"
	}
	if a.Err != nil {
		return "no usable answer"
	}
	text := fmt.Sprint(a.Status())
	if a.Replayed() {
		text = "a replayed " + text
	}
	if said := strings.TrimSpace(a.Problem.Code + " " + a.Problem.Message); said != "" && mayQuote {
		text += " (" + s.quote(said) + ")"
	}
	return text
}

// quote makes the server's text fit for a report. Secrets go first, since a cut could leave half of one.
func (s *session) quote(text string) string {
	const mostRunes = 120
	apiKey := strings.TrimPrefix(s.server.apiKey.Authorization(), "Bearer ")
	text = strings.ReplaceAll(text, apiKey, "[redacted]") // Redact would spare a short one
	text = wire.Redact(text, "", append([]string{url.QueryEscape(apiKey), s.options.WebhookURL}, s.webhookSecrets...))
	if runes := []rune(text); len(runes) > mostRunes {
		text = string(runes[:mostRunes]) + "…"
	}
	return wire.Printable(text)
}
