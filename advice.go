package sursa

import (
	"net/http"
	"strconv"
)

// advise says whether a failed write took effect, and what to do next. A test
// follows each piece of advice and counts the cards.
func advise(res *result) string {
	switch {
	case res.request.safety == onlyReads:
		return ""
	case res.reason == reasonRecalled:
		return "the write took effect in an earlier call, so do not send it again"
	case res.reason == reasonNotAdopted:
		return "nothing was sent; if this API key and host belong to the organisation that the ledger was first used with, " +
			"call the ledger's Adopt, and otherwise use another Account of the ledger"
	case !res.known.unknown():
		return "the write was not applied; " + adviseAfterNotDone(res)
	case res.known == perhapsByThisCall:
		return "outcome unknown: the write may have taken effect; " + adviseAfterUnknown(res)
	}
	return "outcome unknown: this call did not apply the write, but an earlier call or run may have; " + adviseAfterUnknown(res)
}

func adviseAfterNotDone(res *result) string {
	switch r := res.request; {
	case r.method == http.MethodPatch && (res.reason == reasonAlreadyUsed || res.reason == reasonStillOpen || res.reason == reasonMismatch):
		return "give each update a key of its own, or none"
	case res.reason == reasonAlreadyUsed:
		return "to edit what the earlier request made, call Update with that id; a new key or Upsert would make a duplicate"
	case res.reason == reasonStillOpen:
		return "send the earlier request again to get its id, or look in Sursa and " + marking(r) + "; edit what it made with Update"
	case res.reason == reasonMismatch && r.key.ledgerName != "":
		return "look in Sursa for what the earlier request made, and " + marking(r) + "; edit what it made with Update"
	case res.reason == reasonMismatch:
		return "to edit what the earlier request made, send that request again within 24 hours of its first send to get the id, " +
			"and then call Update; a new key or Upsert would make a duplicate, unless that request turns out to have been rejected"
	case res.retryable() && r.keyed() && r.key.ledgerName == "":
		return "repeat the call with this error's Ticket or the same key"
	case res.retryable():
		return "repeat the call"
	case res.known == turnedDown && r.key.ledgerName != "" && r.key.derived:
		return "correct the request and send it with the same derived key"
	case res.known == turnedDown:
		return "Sursa keeps this rejection under the key, so correct the request and give it a new key"
	}
	return "fix the cause and repeat the call"
}

func adviseAfterUnknown(res *result) string {
	look := "look in Sursa to see whether it did"
	if res.request.key.ledgerName != "" {
		look += ", and " + marking(res.request)
	}
	switch r := res.request; {
	case res.reason == reasonKeyUnsafe:
		return "sending it again could make a duplicate, so " + look
	case r.safety == unrepeatable:
		return "it has no Idempotency-Key to make a repeat safe, so " + look
	case res.reason == reasonUnusable:
		return "a repeat is likely to get the same answer, so read the error's Body, or " + look
	case r.safety == replaces:
		return "it is safe to repeat with this error's Ticket, but you can be sure of the result only when a repeat succeeds"
	case res.reason == reasonRejected && res.next != askOnceMore && res.last.fromSursa():
		return "Sursa did not replay its rejection, so " + look
	}
	repeat := "repeat the call with this error's Ticket"
	switch key := res.request.key; {
	case res.reason == reasonLedgerFailed:
		repeat = "repeat the call when the ledger works"
	case key.ledgerName != "":
		repeat = "repeat the call within 24 hours"
	case key.undated:
		repeat = "run it again with the same key and API key within 24 hours of the key's first send (a key that is in a ledger from the start has no such limit)"
	}
	if !res.retryable() {
		repeat = "fix the cause, then " + repeat
	}
	if res.reason == reasonUnauthorized {
		repeat += "; if this API key cannot be made to work, do not try another, but " + look
	}
	if res.request.mayStoreNothing() {
		return look + "; only if this endpoint stores its answers, " + repeat
	}
	return repeat
}

func marking(r *request) string {
	return "call the ledger's MarkDone or MarkNotDone with the key " + strconv.Quote(r.key.ledgerName)
}
