package sursa

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

var ensureWebhook = endpoint{name: "webhooks.ensure", safety: replaces}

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
	if err = errors.Join(err, encodeErr); err == nil && c.memory == nil {
		err = errNoLedger
	}
	if err != nil {
		return nil, ensureWebhook.refuse(err)
	}
	e := &ensuring{service: s, name: name, entryName: " " + key, params: params, hash: hashRequest("", "", "", body)}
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
	if err := c.JoinLedger(ctx, c.memory.ledger); err != nil {
		return nil, false, e.failure(ctx, err)
	}
	entry, err := c.memory.ledger.Load(ctx, e.entryName)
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

func (e *ensuring) create(ctx context.Context, entry LedgerEntry) (hook *Webhook, again bool, err error) {
	hook, err = e.service.Create(ctx, e.params, WithDerivedKey("sursa-go", "webhook", e.name, strconv.Itoa(entry.Generation)))
	if failed, ok := errors.AsType[*Error](err); ok && failed.RecordedID != "" {
		// An earlier deploy made it with other params, and died before it could note that.
		entry.ID, entry.State, entry.Request = failed.RecordedID, LedgerDone, ""
		return e.noteAndGoOn(ctx, entry)
	} else if err == nil {
		entry.ID, entry.State, entry.Request = hook.ID, LedgerDone, e.hash
		_, _ = swap(ctx, e.service.client.memory.ledger, e.entryName, &entry) // the next call can recall it from Create's entry
	}
	return hook, false, err
}

func (e *ensuring) update(ctx context.Context, entry LedgerEntry) (hook *Webhook, again bool, err error) {
	c := e.service.client
	change := WebhookUpdateParams{URL: &e.params.URL, Events: e.params.Events, Extra: e.params.Extra}
	eventsMark := ""
	if change.Events != nil || strings.HasSuffix(entry.Request, withEvents) {
		change.Events, eventsMark = append([]string{}, change.Events...), withEvents
	}
	// Another deploy's update may still be on its way, and land after this one.
	policy, pending := c.RetryPolicy(), strings.TrimSuffix(e.hash, withEvents)+eventsMark
	contested := entry.State == LedgerSent && entry.Request != pending && time.Since(entry.FirstAttemptAt)-policy.AttemptTimeout < policy.MaxElapsed
	if entry.State, entry.FirstAttemptAt, entry.Request = LedgerSent, time.Now().UTC(), pending; contested {
		entry.Request = eventsMark // which equals no hash
	}
	if stored, err := swap(ctx, c.memory.ledger, e.entryName, &entry); err != nil {
		return nil, false, e.failure(ctx, err)
	} else if !stored {
		return nil, true, nil
	}

	hook, err = e.service.Update(ctx, entry.ID, change)
	switch {
	case errors.Is(err, ErrNotFound):
		return e.noteAndGoOn(ctx, LedgerEntry{Version: entry.Version, State: LedgerSent, Generation: entry.Generation + 1})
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
func (e *ensuring) noteUpdate(ctx context.Context, entry LedgerEntry, sent string, mayHaveRun bool) {
	ctx, release := withGrace(ctx, ledgerGrace)
	defer release()
	for ledger := e.service.client.memory.ledger; ; {
		if stored, err := swap(ctx, ledger, e.entryName, &entry); stored || err != nil || !mayHaveRun {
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

func (e *ensuring) noteAndGoOn(ctx context.Context, entry LedgerEntry) (hook *Webhook, again bool, err error) {
	if _, err := swap(ctx, e.service.client.memory.ledger, e.entryName, &entry); err != nil {
		return nil, false, e.failure(ctx, err)
	}
	return nil, true, nil
}

func (e *ensuring) failure(ctx context.Context, err error) error {
	return newError(new(ledgerFailure(ctx, &request{endpoint: ensureWebhook, url: &e.service.client.baseURL}, err)))
}
