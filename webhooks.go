package sursa

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/sursa-go/sursa/internal/call"
)

// WebhooksService is the calls on webhooks. Sursa's guide says that
// registration stores its answer; all paths and fields are inferred.
type WebhooksService struct{ client *Client }

var (
	createWebhook = call.Endpoint{
		Name: "webhooks.create", Method: http.MethodPost, Path: "/v1/webhooks",
		Safety: call.StoresAnswer, Gives: call.NewResource, Probed: true, Makes: call.MakesWebhook,
	}
	getWebhook = call.Endpoint{
		Name: "webhooks.get", Method: http.MethodGet, Path: "/v1/webhooks/",
		Safety: call.OnlyReads, Gives: call.Resource,
	}
	updateWebhook = call.Endpoint{
		Name: "webhooks.update", Method: http.MethodPatch, Path: "/v1/webhooks/",
		Safety: call.StoresAnswer, Gives: call.Resource,
	}
	deleteWebhook = call.Endpoint{
		Name: "webhooks.delete", Method: http.MethodDelete, Path: "/v1/webhooks/",
		Safety: call.Replaces, Gives: call.Removal,
	}
)

// A Webhook is a registered webhook. Its fields are inferred; Response.Body has
// the whole answer.
type Webhook struct {
	ID     string   `json:"id"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
	// Secret may come only when the webhook is created, so store it then.
	Secret   string   `json:"secret,omitempty"`
	Response Response `json:"-"`
}

// String leaves out the secret, and the URL, which may hold one.
func (w Webhook) String() string { return fmt.Sprintf("webhook %q for %q", w.ID, w.Events) }

// GoString is String, so that %#v shows no secret either.
func (w Webhook) GoString() string { return w.String() }

// LogValue is String, so that no slog handler shows the secret.
func (w Webhook) LogValue() slog.Value { return slog.StringValue(w.String()) }

// WebhookParams describes a webhook to register.
type WebhookParams struct {
	URL    string   `json:"url"`
	Events []string `json:"events,omitzero"`
	// Extra is further fields to send. It cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

// WebhookUpdateParams is a change to a webhook. A nil field is not sent;
// []string{} sets Events to empty.
type WebhookUpdateParams struct {
	URL    *string  `json:"url,omitzero"`
	Events []string `json:"events,omitzero"`
	// Extra is further fields to send. It cannot repeat a declared one.
	Extra map[string]any `json:"-"`
}

var webhookFields = []string{"url", "events"}

func (p WebhookParams) extraFields() (map[string]any, []string)       { return p.Extra, webhookFields }
func (p WebhookUpdateParams) extraFields() (map[string]any, []string) { return p.Extra, webhookFields }

// Create registers a webhook, once, with POST /v1/webhooks, which is inferred.
// For a webhook that is set up at every deploy, use [WebhooksService.Ensure].
func (s *WebhooksService) Create(ctx context.Context, params WebhookParams, opts ...CallOption) (*Webhook, error) {
	return webhookFrom(s.client.invoke(ctx, createWebhook, input{body: params, opts: opts}))
}

// Get reads a webhook with GET /v1/webhooks/{id}, which is inferred.
func (s *WebhooksService) Get(ctx context.Context, id string, opts ...CallOption) (*Webhook, error) {
	return webhookFrom(s.client.invoke(ctx, getWebhook, input{id: id, opts: opts}))
}

// Update changes a webhook, once, with PATCH /v1/webhooks/{id}, which is inferred.
func (s *WebhooksService) Update(ctx context.Context, id string, params WebhookUpdateParams, opts ...CallOption) (*Webhook, error) {
	return webhookFrom(s.client.invoke(ctx, updateWebhook, input{id: id, body: params, opts: opts}))
}

// Delete removes a webhook with DELETE /v1/webhooks/{id}, which is inferred.
// Sursa's 404 is [ErrNotFound], unless an attempt whose answer was lost may have caused it.
func (s *WebhooksService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	_, err := s.client.invoke(ctx, deleteWebhook, input{id: id, opts: opts})
	return err
}

func webhookFrom(res call.Result, err error) (*Webhook, error) {
	if err != nil {
		return nil, err
	}
	r := res.Resource()
	return &Webhook{ID: r.ID, URL: r.URL, Events: r.Events, Secret: r.Secret, Response: responseOf(&res)}, nil
}
