package check

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa/internal/keys"
)

const webhookTagName = "sursa_check"

func (s *session) tryWebhooks(ctx context.Context) (string, error) {
	if s.options.WebhookURL == "" {
		return "", notChecked("it needs a webhook URL (--webhook-url)")
	}
	target, err := url.Parse(s.options.WebhookURL)
	if err != nil || target.Host == "" || !utf8.ValidString(s.options.WebhookURL) {
		return "", notChecked("the webhook URL is not a valid absolute URL")
	}
	if s.first == nil {
		return "", errNoCard
	}

	made, err := s.registerWebhook(ctx, *target)
	if err != nil {
		return "", err
	}
	if _, err := s.mustReplay(ctx, "a registration", made); err != nil {
		return "", err
	}
	if made.ownID == "" {
		return "", errNoID
	}
	mark := s.tag + "-edited"
	if err := s.tryCallsByID(ctx, webhooks, made.ownID, map[string]any{"url": tagged(*target, mark)}, mark); err != nil {
		return "", err
	}
	return "a webhook was registered with an empty list of events, replayed with its secret, read, changed and deleted", nil
}

// registerWebhook names no events, since the guide gives none.
func (s *session) registerWebhook(ctx context.Context, target url.URL) (*answer, error) {
	r := request{
		kind: webhooks, method: http.MethodPost, path: "/v1/webhooks", key: keys.New(),
		title: "its URL has " + webhookTagName + "=" + s.tag,
	}
	made, err := s.send(ctx, r.withBody(map[string]any{"url": tagged(target, s.tag), "events": []string{}}))
	switch {
	case err != nil:
		return nil, err
	case made.rejectsContent():
		return nil, notChecked("a registration got " + s.describe(made) + "; the server may dislike the URL, or want names of events")
	case !made.isSuccess():
		return nil, differs("a registration got " + s.describe(made))
	case made.Resource.ID == "":
		return nil, differs("the answer to a registration had no id")
	case made.Resource.Secret == "":
		return nil, differs("the answer to a registration had no secret")
	case made.Resource.URL == "":
		return nil, differs("the answer to a registration had no url")
	}
	return made, nil
}

// tagged makes the URL this run's own. A server that keeps one webhook for each
// URL would otherwise hand over the caller's real one, to be changed and deleted.
func tagged(target url.URL, tag string) string {
	target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+webhookTagName+"="+tag, "&")
	return target.String()
}
