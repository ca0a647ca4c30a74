package check

import (
	"context"
	"errors"
)

// A rule is one row of docs/api-coverage.md.
type rule struct {
	id, text string
	inferred bool
	// try says what it saw if the rule holds. Otherwise its error comes from
	// [differs] or [notChecked].
	try       func(*session, context.Context) (saw string, err error)
	restsOnIt string
	// whyNot is set in place of try.
	whyNot string
}

const (
	needsAFailure = "a server cannot be made to fail on request"
	needsAChat    = "the guide does not give the body of a chat"
)

var rules = []rule{
	{
		id: "create", text: "POST /v1/cards/text takes title and body_markdown, with a bearer key",
		try: (*session).tryCreate, restsOnIt: "Cards.CreateText and imports",
	},
	{
		id: "D1", text: "Every POST and PATCH carries Idempotency-Key",
		whyNot: "this is the client's duty, and the guide does not say what a request with no key gets",
	},
	{
		id: "D2", text: "One key for each operation, on all its attempts",
		try: (*session).tryTwoKeys, restsOnIt: "Cards.CreateText and imports, for records with the same content",
	},
	{
		id: "D3", text: "A key is 1 to 255 printable ASCII characters",
		try: (*session).tryKeyLimits, restsOnIt: "ErrInvalidKey, and long keys from DeriveKey or of your own",
	},
	{
		id: "D4", text: "A repeat gets the stored 2xx or 4xx",
		try: (*session).tryReplay, restsOnIt: "every retry of a POST or PATCH, stall probes, tickets, derived keys and imports",
	},
	{
		id: "D5", text: "A replay has its own X-Request-Id",
		try: (*session).tryReplayRequestID, restsOnIt: "Response.RequestID, in logs and errors",
	},
	{
		id: "D6", text: "A key still running gets a 409 with Retry-After",
		try: (*session).tryRace, restsOnIt: "retries after a timeout, stall probes, and workers that share a key",
	},
	{
		id: "D7", text: "Another request under a key gets a 409",
		try: (*session).tryMismatch, restsOnIt: "ErrIdempotencyMismatch, and a ledger's resending of a record that was edited",
	},
	{id: "D8", text: "A 5xx or 429 releases the key", whyNot: needsAFailure},
	{id: "D9", text: "A key lasts 24 hours", whyNot: "it would take 24 hours"},
	{id: "D10", text: "Each caller has its own keys", whyNot: "it needs a second API key"},
	{
		id: "D11", text: "A 4xx other than 429 is stored",
		try: (*session).tryStoredRejection, restsOnIt: "telling a rejected write from an unknown one after a lost answer",
	},
	{
		id: "D12", text: "GET, PUT and DELETE are safe to repeat",
		try: (*session).tryRepeats, restsOnIt: "retries of Get, Upsert and Delete, and mirrors",
	},
	{
		id: "D13", text: "A read-only POST stores nothing and runs again",
		whyNot: "the guide does not give the body of any read-only POST",
	},
	{
		id: "D14", text: "PUT /v1/cards-by-external-id/{external_id} creates or replaces",
		try: (*session).tryUpsert, restsOnIt: "Cards.Upsert and mirrors",
	},
	{
		id: "D15", text: "A custom source's document goes by its external_id",
		whyNot: "the guide does not give the path or body of a document",
	},
	{id: "D16", text: "POST /v1/chat goes by request_id in the body", whyNot: needsAChat},

	{id: "retries", text: "Which failures to retry", inferred: true, whyNot: needsAFailure},
	{
		id: "other-writes", text: "Every other POST or PATCH stores its answer or only reads", inferred: true,
		try: (*session).tryPatchReplay, restsOnIt: "retries of Cards.Update, Webhooks.Update and Do",
	},
	{
		id: "error-shape", inferred: true,
		text: `An error body is {"error":{"code","message"}}, {"code","message", "detail" or "title"} or {"error":"code"}`,
		try:  (*session).tryErrorShape, restsOnIt: "Error.Code, Error.Message and ErrNotFound",
	},
	{
		id: "bare-409", text: "A 409 with no code is in progress if it has Retry-After", inferred: true,
		try: (*session).tryBareConflict, restsOnIt: "waiting for a running request, and giving up on a mismatch",
	},
	{
		id: "own-errors", text: "Each of Sursa's own error answers has an X-Request-Id and a JSON code", inferred: true,
		try: (*session).tryOwnErrors, restsOnIt: "ErrNotFound, a mirror's deletes, and telling Sursa's rejection from a gateway's",
	},
	{
		id: "card-shape", text: "A card has id, title, body_markdown and external_id", inferred: true,
		try: (*session).tryCardShape, restsOnIt: "the fields of Card, and the card ids that ledgers and mirrors keep",
	},
	{
		id: "read-external-id", text: "A read of a card shows its external_id, if it has one", inferred: true,
		try: (*session).tryReadExternalID, restsOnIt: "the order of writes that name one card by id and by external id",
	},
	{
		id: "id-not-reused", text: "A deleted card's id is not used again", inferred: true,
		try: (*session).tryIDReuse, restsOnIt: "keeping a late Delete or Update off a newer card",
	},
	{
		id: "upsert-body", text: "An upsert's body is a text card's", inferred: true,
		try: (*session).tryUpsertBody, restsOnIt: "Cards.Upsert and mirrors",
	},
	{
		id: "external-ids", text: "An external id may hold slashes, dots, spaces and other scripts", inferred: true,
		try: (*session).tryExternalIDs, restsOnIt: "mirrors of folders, prefixes, and Cards.Upsert under such ids",
	},
	{
		id: "card-by-id", text: "GET, PATCH and DELETE /v1/cards/{id}", inferred: true,
		try: (*session).tryCardByID, restsOnIt: "Cards.Get, Cards.Update, Cards.Delete, a mirror's deletes, and taking over an import",
	},
	{
		id: "webhooks", inferred: true,
		text: "POST /v1/webhooks with url and events, answering with id and secret too; GET, PATCH and DELETE /v1/webhooks/{id}",
		try:  (*session).tryWebhooks, restsOnIt: "all calls of Webhooks, and Webhooks.Ensure",
	},
	{id: "chat-events", text: "A chat's answer is server-sent events", inferred: true, whyNot: needsAChat},
	{id: "chat-end", text: "A chat stream that closes cleanly between events is complete", inferred: true, whyNot: needsAChat},
	{
		id: "exact-bytes", text: "D7 compares bodies byte for byte", inferred: true,
		try: (*session).tryExactBytes, restsOnIt: "nothing in the client, which repeats the same bytes; the simulator is stricter than this server",
	},
}

// A difference is the only error that makes a row [Differs].
type difference struct{ error }

func differs(saw string) error { return difference{errors.New(saw)} }

func notChecked(why string) error { return errors.New(why) }

// rowOf turns what try returned into a row.
func (r rule) rowOf(saw string, err error) Row {
	row := Row{ID: r.id, Rule: r.text, Result: Holds, Saw: saw}
	if r.inferred {
		row.Rule += " (inferred)"
	}
	if err != nil {
		row.Result, row.Saw = NotChecked, err.Error()
	}
	if _, ok := errors.AsType[difference](err); ok {
		row.Result, row.RestsOnIt = Differs, r.restsOnIt
	}
	return row
}
