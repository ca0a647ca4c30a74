package sursa

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/claim"
	"github.com/sursa-go/sursa/internal/ensure"
	"github.com/sursa-go/sursa/internal/once"
)

var ensureWebhook = call.Endpoint{Name: "webhooks.ensure", Safety: call.Replaces}

// Ensure keeps one webhook under name, so it can be called at every deploy. It
// needs a ledger. It creates the webhook once, updates it when params change,
// and otherwise sends nothing. It creates another only if Sursa itself answers
// an update with 404.
//
// Any number of replicas may call it at once, and the params of the latest call
// win. A call waits while an earlier one's different update may still arrive.
//
// Secret is set only when the webhook is created, so store it then.
func (s *WebhooksService) Ensure(ctx context.Context, name string, params WebhookParams) (*Webhook, error) {
	c := s.client
	key, keyErr := DeriveKey("sursa-go", "webhook", name)
	body, bodyErr := bodyEncoder.Encode(params, true)
	if err := errors.Join(keyErr, bodyErr); err != nil {
		return nil, ensureWebhook.Refuse(err)
	}
	if c.account == nil {
		return nil, ensureWebhook.Refuse(errors.New("it needs a ledger; give the client one with WithLedger"))
	}
	if err := c.account.Check(ctx); err != nil {
		return nil, c.ensureFailure(ctx, err)
	}

	var written *Webhook
	writer := claim.Writer{
		Place:          ensure.Place{Store: c.account.Store(), Name: " " + key},
		Intent:         claim.Intent{Write: claim.Write{Kind: claim.Content, Hash: once.HashRequest("", "", "", body)}, HasEvents: params.Events != nil},
		AttemptTimeout: c.policy.Over(call.DefaultPolicy).AttemptTimeout,
		OnWait:         func(ctx context.Context, wait time.Duration) { c.observers.waiting(ctx, ensureWebhook.Name, wait) },
		Send: func(ctx context.Context, row claim.Row) claim.Outcome {
			hook, outcome := s.createOrUpdate(ctx, name, params, row)
			if hook != nil && (written == nil || written.Secret == "" || written.ID != hook.ID) {
				written = hook
			}
			return outcome
		},
	}
	res, err := writer.Write(ctx, ctx)
	switch {
	case written != nil && written.Secret != "": // which would be lost with an error
		return written, nil
	case err != nil:
		return nil, c.ensureFailure(ctx, err)
	case written != nil:
		return written, nil
	case res.Row.ID == "": // a later call has taken over, and has not made it yet
		return nil, c.ensureFailure(ctx, &claim.WaitError{Wait: time.Second})
	}
	return &Webhook{ID: res.Row.ID, URL: params.URL, Events: params.Events, Response: Response{Recalled: true}}, nil
}

func (s *WebhooksService) createOrUpdate(ctx context.Context, name string, params WebhookParams, row claim.Row) (hook *Webhook, _ claim.Outcome) {
	var err error
	if row.ID == "" {
		hook, err = s.Create(ctx, params, WithDerivedKey("sursa-go", "webhook", name, strconv.Itoa(row.Generation)))
	} else {
		change := WebhookUpdateParams{URL: &params.URL, Events: params.Events, Extra: params.Extra}
		if change.Events == nil && row.HadEvents {
			change.Events = []string{}
		}
		hook, err = s.Update(ctx, row.ID, change)
	}
	failed, _ := errors.AsType[*Error](err)
	switch {
	case err == nil:
		return hook, claim.Outcome{ID: hook.ID}
	case row.ID != "" && errors.Is(err, ErrNotFound):
		return nil, claim.Outcome{Again: true, Gone: true, ID: row.ID}
	case failed != nil && failed.RecordedID != "":
		// An earlier deploy made it with other params, and died before it could note that.
		return nil, claim.Outcome{Again: true, ID: failed.RecordedID}
	}
	return nil, claim.Outcome{Err: err}
}

// ensureFailure makes an [*Error] of whatever kept Ensure from sending.
func (c *Client) ensureFailure(ctx context.Context, err error) error {
	if call.IsOfAnotherCall(err) {
		return err
	}
	r := &call.Request{Endpoint: ensureWebhook, URL: &c.baseURL}
	if waiting, ok := errors.AsType[*claim.WaitError](err); ok {
		res := call.Unsent(r, call.EarlierWrite, claim.ErrNoTime)
		res.RetryAfter = waiting.Wait
		return newError(&res)
	}
	return newError(new(once.Failure(ctx, r, err)))
}
