// Package check is the engine of `sursa check`. It tries the rows of
// docs/api-coverage.md against a server, and deletes what it made.
//
// rules.go lists the rows, and the try_ files hold what is sent for each.
package check

import (
	"context"
	"errors"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/keys"
)

// Options says what to try beyond cards.
type Options struct {
	// WebhookURL is where a trial webhook points. Without it, none is registered.
	WebhookURL string
}

// A Report holds no API key, webhook secret or webhook URL.
type Report struct {
	Rows []Row      `json:"rows"`
	Left []Leftover `json:"left"`
}

// A Row is the result for one row of docs/api-coverage.md.
type Row struct {
	ID     string `json:"id"`
	Rule   string `json:"rule"`
	Result Result `json:"result"`
	// Saw is what the server did, or why the rule was not checked.
	Saw string `json:"saw"`
	// RestsOnIt names the features at stake. It is set only for a difference.
	RestsOnIt string `json:"rests_on_it"`
}

// A Result says how a server compares with a rule.
type Result string

// The results.
const (
	Holds      Result = "holds"
	Differs    Result = "differs"
	NotChecked Result = "not checked"
)

// A Leftover is something that a run made, or may have made, and could not delete.
type Leftover struct {
	// Kind is "card" or "webhook".
	Kind string `json:"kind"`
	// ID is empty if it is not known. There may then be none with this title, or several.
	ID string `json:"id"`
	// Title is a card's title, or says how to recognise a webhook.
	Title string `json:"title"`
}

// usualCards is how many cards a run makes on a server that keeps every rule.
const usualCards = 15

// Plan says what [Run] will write and delete.
func Plan(o Options) string {
	webhooks := "It registers no webhook."
	if o.WebhookURL != "" {
		webhooks = fmt.Sprintf("It registers one webhook at the URL that you gave, with %s and the tag added to its query.", webhookTagName)
	}
	return fmt.Sprintf("The check creates about %d short cards, whose titles start with %q and a random tag, and edits some of them.\n", usualCards, titlePrefix) +
		"It also sends a few requests that the server should refuse.\n" +
		webhooks + "\n" +
		"It then deletes all that it made, and lists what it could not. It touches nothing else."
}

// Run tries each rule against the client's server, and cleans up even if ctx has ended.
//
// It returns an error only if the server is down, the API key is refused or
// cannot be read, or ctx has ended. Every row is then [NotChecked], and Left is
// still filled. The error is [sursa.Retryable] if trying later may help.
func Run(ctx context.Context, client *sursa.Client, o Options) (Report, error) {
	parts := inner.Of(client)
	apiKey, err := parts.Ring.Current(ctx)
	if err != nil {
		stopped := &stopError{why: "the API key could not be read", cause: err, retryable: !errors.Is(err, keys.ErrBadAPIKey)}
		return stoppedReport(stopped, []Leftover{}), stopped
	}

	s := newSession(&server{parts: parts, apiKey: apiKey}, o)
	var rows []Row
	for _, r := range s.rules {
		rows = append(rows, s.row(ctx, r.id))
	}
	left := s.cleanUp(ctx)
	if s.stopped != nil {
		return stoppedReport(s.stopped, left), s.stopped
	}
	return Report{Rows: rows, Left: left}, nil
}

// stoppedReport keeps no earlier result, so that half a run cannot pass for a whole one.
func stoppedReport(stopped *stopError, left []Leftover) Report {
	report := Report{Left: left}
	for _, r := range rules {
		report.Rows = append(report.Rows, r.rowOf("", notChecked(stopped.why)))
	}
	return report
}
