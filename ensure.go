package sursa

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/once"
)

var ensureWebhook = call.Endpoint{Name: "webhooks.ensure", Safety: call.Replaces}

// Ensure keeps one webhook under name, so it can be called at every deploy. It
// needs a ledger. It creates the webhook once, updates it when params change,
// and otherwise sends nothing. It creates another only if Sursa itself answers
// an update with 404.
//
// Secret is set only when the webhook is created, so store it then.
func (s *WebhooksService) Ensure(ctx context.Context, name string, params WebhookParams) (*Webhook, error) {
	c := s.client
	key, err := DeriveKey("sursa-go", "webhook", name)
	body, encodeErr := bodyEncoder.Encode(params, true)
	if err = errors.Join(err, encodeErr); err == nil && c.account == nil {
		err = errors.New("it needs a ledger; give the client one with WithLedger")
	}
	if err != nil {
		return nil, ensureWebhook.Refuse(err)
	}
	e := &ensuring{service: s, name: name, entryName: " " + key, params: params, hash: once.HashRequest("", "", "", body)}
	if params.Events != nil {
		e.hash += withEvents
	}
	for {
		if hook, again, err := e.step(ctx); !again {
			return hook, err
		}
	}
}

// withEvents ends the hash of params that have Events, which a later update must clear if it has none.
const withEvents = "+events"

// An ensuring is one call of Ensure. Its ledger entry has the webhook's ID, the
// hash of its params, and how often it has been replaced as the Generation. Its
// state is sent while the webhook may differ from those params.
type ensuring struct {
	service               *WebhooksService
	name, entryName, hash string
	params                WebhookParams
}

func (e *ensuring) step(ctx context.Context) (hook *Webhook, again bool, err error) {
	c := e.service.client
	if err := c.account.Check(ctx); err != nil {
		return nil, false, e.failure(ctx, err)
	}
	entry, err := c.account.Store().Load(ctx, e.entryName)
	switch {
	case err != nil:
		return nil, false, e.failure(ctx, err)
	case entry.ID == "":
		return e.create(ctx, entry)
	case entry.State == LedgerDone && entry.Request == e.hash:
		return &Webhook{ID: entry.ID, URL: e.params.URL, Events: e.params.Events, Response: Response{Recalled: true}}, false, nil
	}
	return e.update(ctx, entry)
}

func (e *ensuring) create(ctx context.Context, entry once.Entry) (hook *Webhook, again bool, err error) {
	hook, err = e.service.Create(ctx, e.params, WithDerivedKey("sursa-go", "webhook", e.name, strconv.Itoa(entry.Generation)))
	if failed, ok := errors.AsType[*Error](err); ok && failed.RecordedID != "" {
		// An earlier deploy made it with other params, and died before it could note that.
		entry.ID, entry.State, entry.Request = failed.RecordedID, LedgerDone, ""
		return e.noteAndGoOn(ctx, entry)
	} else if err == nil {
		entry.ID, entry.State, entry.Request = hook.ID, LedgerDone, e.hash
		_, _ = once.Swap(ctx, e.service.client.account.Store(), e.entryName, &entry) // the next call can recall it from Create's entry
	}
	return hook, false, err
}

func (e *ensuring) update(ctx context.Context, entry once.Entry) (hook *Webhook, again bool, err error) {
	c := e.service.client
	change := WebhookUpdateParams{URL: &e.params.URL, Events: e.params.Events, Extra: e.params.Extra}
	eventsMark := ""
	if change.Events != nil || strings.HasSuffix(entry.Request, withEvents) {
		change.Events, eventsMark = append([]string{}, change.Events...), withEvents
	}
	// Another deploy's update may still be on its way, and land after this one.
	policy, pending := c.policy.Over(call.DefaultPolicy), strings.TrimSuffix(e.hash, withEvents)+eventsMark
	contested := entry.State == LedgerSent && entry.Request != pending && time.Since(entry.FirstAttemptAt)-policy.AttemptTimeout < policy.MaxElapsed
	if entry.State, entry.FirstAttemptAt, entry.Request = LedgerSent, time.Now().UTC(), pending; contested {
		entry.Request = eventsMark // which equals no hash
	}
	if stored, err := once.Swap(ctx, c.account.Store(), e.entryName, &entry); err != nil {
		return nil, false, e.failure(ctx, err)
	} else if !stored {
		return nil, true, nil
	}

	hook, err = e.service.Update(ctx, entry.ID, change)
	switch {
	case errors.Is(err, ErrNotFound):
		return e.noteAndGoOn(ctx, once.Entry{Version: entry.Version, State: LedgerSent, Generation: entry.Generation + 1})
	case contested, errors.Is(err, ErrOutcomeUnknown):
	case err != nil:
		entry.State, entry.Request = LedgerDone, eventsMark
	default:
		entry.State, entry.Request = LedgerDone, e.hash
	}
	e.noteUpdate(ctx, entry, pending, err == nil || errors.Is(err, ErrOutcomeUnknown))
	return hook, false, err
}

// noteUpdate stores how an update ended. If the ledger fails, the entry stays as sent.
func (e *ensuring) noteUpdate(ctx context.Context, entry once.Entry, sent string, mayHaveRun bool) {
	ctx, release := call.WithGrace(ctx, once.Grace)
	defer release()
	for ledger := e.service.client.account.Store(); ; {
		if stored, err := once.Swap(ctx, ledger, e.entryName, &entry); stored || err != nil || !mayHaveRun {
			return
		}
		// Another deploy has been here since, and our update may lie on top of its own.
		now, err := ledger.Load(ctx, e.entryName)
		if err != nil || now.ID != entry.ID || now.Request == sent || now.Request == e.hash {
			return
		}
		entry.Version, entry.Request = now.Version, ""
		if strings.HasSuffix(sent, withEvents) || strings.HasSuffix(now.Request, withEvents) {
			entry.Request = withEvents
		}
		if now.State == LedgerSent {
			entry.State = LedgerSent
		}
	}
}

func (e *ensuring) noteAndGoOn(ctx context.Context, entry once.Entry) (hook *Webhook, again bool, err error) {
	if _, err := once.Swap(ctx, e.service.client.account.Store(), e.entryName, &entry); err != nil {
		return nil, false, e.failure(ctx, err)
	}
	return nil, true, nil
}

func (e *ensuring) failure(ctx context.Context, err error) error {
	return newError(new(once.Failure(ctx, &call.Request{Endpoint: ensureWebhook, URL: &e.service.client.baseURL}, err)))
}
