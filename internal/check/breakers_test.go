package check

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/wire"
	"github.com/sursa-go/sursa/sursatest"
)

// A breaker is a proxy that breaks one rule.
type breaker struct {
	row, name string
	proxy     proxy
	// also are the rows that cannot hold once this one is broken in this way.
	also []string
	// leaves is set if it keeps the check from cleaning up.
	leaves bool
}

func TestEachTriedRowHasABreaker(t *testing.T) {
	for _, r := range rules {
		broken := slices.ContainsFunc(breakers(), func(b breaker) bool { return b.row == r.id })
		if r.try != nil && !broken {
			t.Errorf("no breaker shows that %s can differ", r.id)
		}
	}
}

func TestABrokenRuleDiffers(t *testing.T) {
	for _, b := range breakers() {
		t.Run(b.row+" "+b.name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, sim *sursatest.Server) {
				report := mustRun(t, clientThrough(t, sim, b.proxy))
				t.Log(rowOf(report, b.row).Saw)
				wantDifferences(t, report, append(b.also, b.row)...)
				if b.leaves {
					wantAllListed(t, sim, report)
				} else {
					wantNothingLeft(t, sim, report)
				}
			})
		})
	}
}

func breakers() []breaker {
	return slices.Concat(keyBreakers(), errorBreakers(), cardBreakers(), upsertBreakers(), webhookBreakers())
}

func keyBreakers() []breaker {
	return []breaker{
		{row: "D2", name: "goes by the body", proxy: goesByBody()},
		{row: "D3", name: "takes any length", proxy: takesKeys(func(key string) bool { return len(key) > 255 })},
		{row: "D3", name: "takes any script", proxy: takesKeys(func(key string) bool { return strings.Contains(key, "é") })},
		{row: "D3", name: "has a lower limit", proxy: changingRequests("POST", createPath, func(r message) message {
			if len(r.key()) > 128 {
				return r.with(keyHeader, "é")
			}
			return r
		})},
		{row: "D4", name: "does not mark a replay", proxy: changingCardReplays(func(a message) message { return a.without(replayHeader) })},
		{row: "D4", name: "replays another body", proxy: changingCardReplays(func(a message) message { return a.replacing(`"revision":1`, `"revision":2`) })},
		{row: "D5", name: "repeats the request id", proxy: changingReplies(200, func(a message) message { return a.with("X-Request-Id", "same") })},
		{row: "D5", name: "has no request id", proxy: changingCardReplays(func(a message) message { return a.without("X-Request-Id") })},
		{row: "D6", name: "runs every copy", proxy: runsInPlaceOf(wire.CodeInProgress)},
		{row: "D6", name: "asks for no wait", proxy: changingReplies(409, func(a message) message { return a.without("Retry-After") })},
		{row: "D6", name: "has another code", proxy: changingReplies(409, func(a message) message { return a.replacing(wire.CodeInProgress, "api.busy") })},
		{row: "D7", name: "runs another request", proxy: runsInPlaceOf(wire.CodeMismatch), also: []string{"D11"}},
		{row: "D7", name: "overlooks Content-Type", proxy: changingRequests("POST", createPath, func(r message) message { return r.with("Content-Type", jsonType) })},
		{row: "D7", name: "overlooks the path", proxy: changingRequests("PATCH", "/", func(r message) message { return r.with(keyHeader, r.key()+r.path) })},
		{row: "D11", name: "stores no rejections", proxy: changingRequests("POST", createPath, func(r message) message {
			if r.field("body_markdown") == "" {
				return r.withNewKey()
			}
			return r
		})},
		{row: "other-writes", name: "runs each PATCH", proxy: changingRequests("PATCH", cards.pathByID, message.withNewKey)},
		{row: "exact-bytes", name: "compares JSON", proxy: changingRequests("POST", createPath, func(r message) message { return r.replacing("{ ", "{") })},
	}
}

func goesByBody() proxy {
	var requests memory
	return func(r message, next func(message) message) message {
		if !r.is("POST", createPath) || !strings.Contains(r.body, "a plain card") {
			return next(r)
		}
		return next(r.with(keyHeader, requests.first("plain", r).key()))
	}
}

func takesKeys(takes func(key string) bool) proxy {
	return changingRequests("POST", createPath, func(r message) message {
		if takes(r.key()) {
			return r.withNewKey()
		}
		return r
	})
}

func changingCardReplays(change func(message) message) proxy {
	return func(r message, next func(message) message) message {
		a := next(r)
		if r.is("POST", createPath) && a.status == http.StatusOK && a.replayed() {
			return change(a)
		}
		return a
	}
}

func runsInPlaceOf(code string) proxy {
	return func(r message, next func(message) message) message {
		a := next(r)
		if strings.Contains(a.body, code) {
			return next(r.withNewKey())
		}
		return a
	}
}

func errorBreakers() []breaker {
	return []breaker{
		{row: "error-shape", name: "has a list of errors", proxy: listsErrors, also: []string{"own-errors"}},
		{row: "own-errors", name: "has a 404 with no request id", proxy: changingReplies(404, func(a message) message { return a.without("X-Request-Id") })},
		{row: "bare-409", name: "asks a mismatch to wait", also: []string{"D7"}, proxy: changingReplies(409, func(a message) message {
			if strings.Contains(a.body, wire.CodeMismatch) {
				return reply(409, "{}").with("Retry-After", "1")
			}
			return a
		})},
	}
}

func listsErrors(r message, next func(message) message) message {
	a := next(r)
	if a.status/100 == 4 {
		a.body = `{"errors":[` + a.body + `]}`
	}
	return a
}

func cardBreakers() []breaker {
	return []breaker{
		{row: "create", name: "is elsewhere", proxy: answering("POST", createPath, errorReply(404))},
		{row: "create", name: "redirects", proxy: answering("POST", createPath, reply(307, "").with("Location", "/elsewhere"))},
		{row: "create", name: "is a sign-in page", proxy: answering("POST", createPath, reply(200, "<html></html>")), leaves: true},
		{row: "card-shape", name: "has no body_markdown", proxy: changingReplies(200, func(a message) message { return a.replacing(`"body_markdown"`, `"text"`) })},
		{row: "card-shape", name: "has no title", proxy: changingReplies(200, func(a message) message { return a.replacing(`"title"`, `"name"`) })},
		{row: "card-shape", name: "has no id", proxy: changingReplies(200, func(a message) message { return a.replacing(`"id":"card`, `"uuid":"card`) }), leaves: true},
		{row: "card-shape", name: "has no external_id", proxy: hidesExternalID("PUT")},
		{row: "read-external-id", name: "hides it", proxy: hidesExternalID("GET")},
		{row: "card-by-id", name: "has no GET", proxy: answering("GET", cards.pathByID, errorReply(405))},
		{row: "card-by-id", name: "has no PATCH", proxy: answering("PATCH", cards.pathByID, errorReply(405))},
		{row: "card-by-id", name: "drops a change", proxy: changingRequests("PATCH", cards.pathByID, func(r message) message { return r.replacing(`"title"`, `"other"`) })},
		{row: "card-by-id", name: "clears what a PATCH leaves out", proxy: changingRequests("PATCH", cards.pathByID, func(r message) message {
			return r.replacing(`{"title"`, `{"body_markdown":"","title"`)
		})},
		{row: "card-by-id", name: "only says that it deletes", proxy: answering("DELETE", cards.pathByID, reply(204, "")), leaves: true},
		{row: "D12", name: "heeds the key of a PUT", proxy: heedsKeyOf("PUT")},
		{row: "D12", name: "heeds the key of a GET", proxy: heedsKeyOf("GET")},
		{row: "D12", name: "heeds the key of a DELETE", proxy: heedsKeyOf("DELETE")},
		{row: "id-not-reused", name: "brings a card back", proxy: reusesIDs()},
	}
}

func hidesExternalID(method string) proxy {
	return func(r message, next func(message) message) message {
		if r.method == method {
			return next(r).replacing(`"external_id"`, `"reference"`)
		}
		return next(r)
	}
}

func heedsKeyOf(method string) proxy {
	var answers memory
	return func(r message, next func(message) message) message {
		a := next(r)
		if r.method != method || r.key() == "" {
			return a
		}
		first := answers.first(r.key(), a)
		if first.header.Get("X-Request-Id") == a.header.Get("X-Request-Id") {
			return a
		}
		return first.with(replayHeader, "true")
	}
}

// reusesIDs shows each external id under the first card id that it had.
func reusesIDs() proxy {
	var firstAnswers memory
	realIDs := map[string]string{}
	return func(r message, next func(message) message) message {
		if r.is("PUT", upsertPath) {
			a := next(r)
			shownID := firstAnswers.first(r.path, a).field("id")
			realIDs[shownID] = a.field("id")
			return a.replacing(a.field("id"), shownID)
		}
		if realID, ok := realIDs[strings.TrimPrefix(r.path, cards.pathByID)]; ok {
			r.path = cards.pathByID + realID
		}
		return next(r)
	}
}

func upsertBreakers() []breaker {
	return []breaker{
		{row: "D14", name: "is elsewhere", proxy: answering("PUT", upsertPath, errorReply(404))},
		{row: "D14", name: "always creates", proxy: alwaysCreates, also: []string{"read-external-id"}},
		{row: "D14", name: "never replaces", proxy: changingRequests("PUT", upsertPath, func(r message) message { return r.replacing(secondText, firstText) })},
		{row: "upsert-body", name: "rejects it", proxy: answering("PUT", upsertPath, errorReply(422))},
		{row: "upsert-body", name: "drops the text", proxy: changingRequests("PUT", upsertPath, func(r message) message { return r.replacing("body_markdown", "other") })},
		{row: "external-ids", name: "unescapes a slash", proxy: changingRequests("PUT", upsertPath, func(r message) message {
			r.path = strings.ReplaceAll(r.path, "%2F", "/")
			return r
		})},
		{row: "external-ids", name: "cuts at a dot", proxy: manglesIDs(func(id string) string { return strings.Split(id, ".")[0] })},
		{row: "external-ids", name: "unescapes twice", proxy: manglesIDs(strings.NewReplacer("%2F", "/").Replace)},
		{row: "external-ids", name: "makes slugs", proxy: manglesIDs(strings.NewReplacer("/", "-", " ", "-").Replace)},
		{row: "external-ids", name: "keeps only ASCII", proxy: manglesIDs(strings.NewReplacer("文書", "", "документ", "").Replace)},
	}
}

func alwaysCreates(r message, next func(message) message) message {
	if !r.is("PUT", upsertPath) {
		return next(r)
	}
	suffix := rand.Text()
	r.path += suffix
	return next(r).replacing(suffix, "")
}

// manglesIDs stores a card under another external id, and hides that in its answer.
func manglesIDs(mangle func(string) string) proxy {
	return func(r message, next func(message) message) message {
		if !r.is("PUT", upsertPath) {
			return next(r)
		}
		id, _ := url.PathUnescape(strings.TrimPrefix(r.path, upsertPath))
		r.path = upsertPath + url.PathEscape(mangle(id))
		return next(r).replacing(mangle(id), id)
	}
}

func webhookBreakers() []breaker {
	return []breaker{
		{row: "webhooks", name: "are elsewhere", proxy: answering("POST", "/v1/webhooks", errorReply(404))},
		{row: "webhooks", name: "have no secret", proxy: changingReplies(200, func(a message) message { return a.replacing(`"secret"`, `"signing_key"`) })},
		{row: "webhooks", name: "ignore keys", proxy: changingRequests("POST", "/v1/webhooks", message.withNewKey)},
		{row: "webhooks", name: "have no DELETE", proxy: answering("DELETE", webhooks.pathByID, errorReply(404)), leaves: true},
	}
}
