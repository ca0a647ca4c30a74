package call

import (
	"net/http"
	"strconv"
)

// Advice says whether a failed write took effect, and what to do next. A test
// follows each piece of advice and counts the cards.
func (res *Result) Advice() string {
	switch {
	case res.Request.Safety == OnlyReads:
		return ""
	case res.Reason == Recalled:
		return "the write took effect in an earlier call, so do not send it again"
	case res.Reason == NotAdopted:
		return "nothing was sent; if this API key and host belong to the organisation that the ledger was first used with, " +
			"call the ledger's Adopt, and otherwise use another Account of the ledger"
	case !res.Known.Unknown():
		return "the write was not applied; " + adviseAfterNotDone(res)
	case res.Known == PerhapsByThisCall:
		return "outcome unknown: the write may have taken effect; " + adviseAfterUnknown(res)
	}
	return "outcome unknown: this call did not apply the write, but an earlier call or run may have; " + adviseAfterUnknown(res)
}

func adviseAfterNotDone(res *Result) string {
	switch r := res.Request; {
	case r.Method == http.MethodPatch && (res.Reason == AlreadyUsed || res.Reason == StillOpen || res.Reason == Mismatch):
		return "give each update a key of its own, or none"
	case res.Reason == AlreadyUsed:
		return "to edit what the earlier request made, call Update with that id; a new key or Upsert would make a duplicate"
	case res.Reason == StillOpen:
		return "send the earlier request again to get its id, or look in Sursa and " + marking(r) + "; edit what it made with Update"
	case res.Reason == Mismatch && r.Key.LedgerName != "":
		return "look in Sursa for what the earlier request made, and " + marking(r) + "; edit what it made with Update"
	case res.Reason == Mismatch:
		return "to edit what the earlier request made, send that request again within 24 hours of its first send to get the id, " +
			"and then call Update; a new key or Upsert would make a duplicate, unless that request turns out to have been rejected"
	case res.Retryable() && r.Keyed() && r.Key.LedgerName == "":
		return "repeat the call with this error's Ticket or the same key"
	case res.Retryable():
		return "repeat the call"
	case res.Known == TurnedDown && r.Key.LedgerName != "" && r.Key.Derived:
		return "correct the request and send it with the same derived key"
	case res.Known == TurnedDown:
		return "Sursa keeps this rejection under the key, so correct the request and give it a new key"
	}
	return "fix the cause and repeat the call"
}

func adviseAfterUnknown(res *Result) string {
	look := "look in Sursa to see whether it did"
	if res.Request.Key.LedgerName != "" {
		look += ", and " + marking(res.Request)
	}
	switch r := res.Request; {
	case res.Reason == KeyUnsafe:
		return "sending it again could make a duplicate, so " + look
	case r.Safety == Unrepeatable:
		return "it has no Idempotency-Key to make a repeat safe, so " + look
	case res.Reason == UnusableAnswer:
		return "a repeat is likely to get the same answer, so read the error's Body, or " + look
	case r.Safety == Replaces:
		return "it is safe to repeat with this error's Ticket, but you can be sure of the result only when a repeat succeeds"
	case res.Reason == Rejected && res.Next != AskOnceMore && res.Last.FromSursa():
		return "Sursa did not replay its rejection, so " + look
	}
	repeat := "repeat the call with this error's Ticket"
	switch key := res.Request.Key; {
	case res.Reason == LedgerFailed:
		repeat = "repeat the call when the ledger works"
	case key.LedgerName != "":
		repeat = "repeat the call within 24 hours"
	case key.Undated:
		repeat = "run it again with the same key and API key within 24 hours of the key's first send (a key that is in a ledger from the start has no such limit)"
	}
	if !res.Retryable() {
		repeat = "fix the cause, then " + repeat
	}
	if res.Reason == Unauthorized {
		repeat += "; if this API key cannot be made to work, do not try another, but " + look
	}
	if res.Request.MayStoreNothing() {
		return look + "; only if this endpoint stores its answers, " + repeat
	}
	return repeat
}

func marking(r *Request) string {
	return "call the ledger's MarkDone or MarkNotDone with the key " + strconv.Quote(r.Key.LedgerName)
}
