package call

import (
	"net/http"
	"strconv"
)

// Advice says whether a failed write took effect, and gives the one next step
// that fits its call. A test follows each piece of advice and counts the cards.
func (res *Result) Advice() string {
	switch {
	case res.Request.Safety == OnlyReads:
		return ""
	case res.Reason == Recalled:
		return "the write took effect in an earlier call, so do not send it again"
	case res.Reason == NotAdopted:
		return "nothing was sent; " + AdviceOnAdopting
	case !res.Known.Unknown():
		return "the write was not applied; " + res.afterNotDone()
	case res.Known == PerhapsByThisCall:
		return "outcome unknown: the write may have taken effect; " + res.afterUnknown()
	}
	return "outcome unknown: an earlier call may have applied the write; " + res.afterUnknown()
}

// AdviceOnAdopting is for an API key that a ledger refuses. Only a person knows whose it is.
const AdviceOnAdopting = "if this API key and host belong to the ledger's organisation, call the ledger's Adopt, and otherwise use another Account"

func (res *Result) afterNotDone() string {
	r := res.Request
	keyMovesOn := r.Key.InLedger() && r.Key.Derived
	switch {
	case res.Reason == Mismatch, res.Reason == AlreadyUsed, res.Reason == StillOpen:
		return res.afterMismatch()
	case r.Claim != nil && !r.Key.InLedger():
		return res.runAgain()
	case res.Reason == KeyRejected:
		return "Sursa keeps an earlier answer under the key, so give this request a new key"
	case res.Retryable() && r.Keyed() && !r.Key.InLedger():
		return repeatWithKey(r) // a gateway may have sent a copy that we cannot see
	case res.Retryable():
		return "repeat the call"
	case res.IsStoredRefusal() && keyMovesOn:
		return "mend the API key's rights and repeat the call"
	case res.IsStoredRefusal():
		return "Sursa keeps this refusal under the key, so mend the API key's rights and give the request a new key"
	case res.Known == TurnedDown && keyMovesOn:
		return "correct the request and send it with the same derived key"
	case res.Known == TurnedDown:
		return "Sursa keeps this rejection under the key, so correct the request and give it a new key"
	}
	return "fix the cause and repeat the call"
}

func (res *Result) afterMismatch() string {
	r := res.Request
	edit := "send the change as a call of its own"
	if r.Makes != MakesNothingKnown {
		edit = "call Update with that id"
	}
	switch {
	case r.Method == http.MethodPatch:
		return "give each update a key of its own, or none"
	case r.Safety != StoresAnswer: // a chat or a document, which a new key cannot duplicate
		return "give each call a key of its own, or none"
	case r.Claim != nil && res.Reason == StillOpen && res.Attempts > 0: // only Ensure creates under a claim
		return "call Ensure with the earlier params once more, and then with these"
	case res.Reason == AlreadyUsed:
		return "to edit what the earlier request made, " + edit + "; making it anew would leave two"
	case res.Reason == StillOpen && res.Attempts > 0: // Sursa itself said so, and still has the answer
		return "send the earlier request again to get its id, and then " + edit
	case r.Key.InLedger():
		return "look in Sursa for what the earlier request made, and " + marking(r)
	}
	return "to edit what the earlier request made, send that request again within 24 hours of its first send to get the id, and then " + edit +
		"; a new key would make a duplicate, unless that request turns out to have been rejected"
}

func (res *Result) afterUnknown() string {
	r := res.Request
	look := "look in Sursa to see whether it did"
	if r.Key.InLedger() {
		look += ", and " + marking(r)
	}
	switch {
	case r.Claim != nil && !r.Key.InLedger():
		return res.runAgain()
	case res.Reason == KeyUnsafe, res.Reason == StillOpen:
		return "sending it again could make a duplicate, so " + look
	case r.Safety == Unrepeatable:
		return "it has no Idempotency-Key to make a repeat safe, so " + look
	case res.Reason == UnusableAnswer:
		return "a repeat is likely to get the same answer, so read the error's Body, or " + look
	case r.Safety == Replaces && r.Template != nil:
		return "it is safe to repeat"
	case r.Safety == Replaces:
		return "it is safe to repeat with this error's Ticket"
	case res.Reason == Rejected && res.Next != AskOnceMore && res.Last.FromSursa():
		return "Sursa did not replay its rejection, so " + look
	case r.MayStoreNothing():
		return look + "; only if this endpoint stores its answers, " + res.repeatAfterUnknown()
	case res.Reason == Unauthorized && !r.Key.InLedger():
		return "fix the cause, then " + res.repeatAfterUnknown() + "; another API key could make a duplicate"
	case !res.Retryable():
		return "fix the cause, then " + res.repeatAfterUnknown()
	}
	return res.repeatAfterUnknown()
}

func (res *Result) repeatAfterUnknown() string {
	switch key := &res.Request.Key; {
	case res.Reason == LedgerFailed:
		return "repeat the call when the ledger works"
	case key.InLedger():
		return "repeat the call within 24 hours"
	case key.Undated:
		return "run it again with the same key and API key within 24 hours of the key's first send"
	}
	return repeatWithKey(res.Request)
}

// runAgain is for a mirror or Ensure, whose claim makes that safe, and whose caller has no use for a ticket.
func (res *Result) runAgain() string {
	if res.Retryable() {
		return "run it again"
	}
	return "fix the cause and run it again"
}

func repeatWithKey(r *Request) string {
	if r.Template != nil { // a bare Transport takes no ticket
		return "repeat the request with the same Idempotency-Key"
	}
	return "repeat the call with this error's Ticket"
}

func marking(r *Request) string {
	return "call the ledger's MarkDone or MarkNotDone with the key " + strconv.Quote(r.Key.LedgerName)
}
