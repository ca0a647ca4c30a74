package once

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
)

// This file is what an entry allows, and each way in which it changes. Its
// functions touch neither the ledger nor the network.

// HashRequest is a stored format.
func HashRequest(method, path, query string, body []byte) string {
	hash := sha256.New()
	hash.Write([]byte(method + " " + path + "?" + query + "\n"))
	hash.Write(body)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// noOneRequest is the Request of an entry that stands for no request in
// particular: several have been sent under its key, or none can use it.
const noOneRequest = ""

// A ruling is what the ledger does with a request.
type ruling uint8

const (
	send ruling = iota
	recall
	refuse // as a mismatch
)

// rulingOn decides on r, whose hash is given. The first row that matches wins.
func (e Entry) rulingOn(r *call.Request, hash string) ruling {
	same := e.Request == hash
	// Sursa itself lets only one of two requests run under a key, as long as it knows the key.
	guardedBySursa := r.Safety == call.StoresAnswer && !r.MayStoreNothing()
	switch {
	case e.State == Done && same:
		return recall
	case e.State == Done, e.State == Taken && same, e.wouldReplayDeleted(r):
		return refuse
	case e.State != Sent, same:
		return send
	case !guardedBySursa:
		return refuse
	case e.Request != noOneRequest && e.ticket("").Check(r.APIKey.Credential) != nil:
		return refuse // which says more than the error of an unsafe key
	}
	return send
}

func (e Entry) ticket(name string) keys.Ticket {
	return keys.Ticket{Key: keys.AtGeneration(name, e.Generation), FirstAttemptAt: e.FirstAttemptAt, Credential: e.Credential}
}

// sending returns the entry to record before r leaves, and what is known of the write until then.
func (e Entry) sending(r *call.Request, hash, host string) (Entry, call.Knowledge) {
	next, known := e, call.PerhapsByEarlierCall
	next.State, next.Operation, next.Request = Sent, r.Name, hash
	switch {
	case e.Version == 0:
		next.FirstAttemptAt = r.Key.FirstAttemptAt
		next.Credential, next.Host = cmp.Or(r.Key.Credential, r.APIKey.Credential), host
		if r.Key.Known == call.PerhapsByEarlierRun { // the ledger would know of one
			known = call.NeverRan
		}
	case e.State == NotDone:
		known = call.NeverRan
		next.FirstAttemptAt, next.ID = time.Now().UTC(), ""
		next.Credential, next.Host = r.APIKey.Credential, host
		if e.Rejected && e.Request != hash && r.Key.Derived {
			next.Generation, next.Rejected = e.Generation+1, false
		}
	case e.State == Sent && e.Request != hash:
		next.Request = noOneRequest
	}
	return next, known
}

// after returns a sent entry with the verdict on the request that has this hash.
// earlier is the request that the entry stood for before that one joined it.
func (e Entry) after(res *call.Result, hash, earlier string) Entry {
	switch {
	case res.Known == call.Done:
		return e.done(res, hash)
	case errors.Is(res.Cause, keys.ErrAPIKeySwapped):
		e.Credential = keys.NoCredential // no API key is safe for a repeat
	case res.Known.Unknown():
	case res.Reason == call.Mismatch && e.Request == noOneRequest:
		// An earlier request has reached Sursa, and we still lack its outcome.
		e.Request = earlier
	case res.Reason == call.Mismatch && e.Rejected:
		// Sursa still holds the rejected request, so the next call needs a new key.
		e.State, e.Request = NotDone, noOneRequest
	case res.Reason == call.Mismatch:
		e.State, e.FirstAttemptAt = Taken, keys.Backdate(e.FirstAttemptAt)
	case res.IsStoredRefusal():
		// Once the rights are mended, even the same request needs a new key.
		e.State, e.Request, e.Rejected = NotDone, noOneRequest, true
	case res.Known == call.TurnedDown:
		e.State, e.Request, e.Rejected = NotDone, hash, true
	default:
		e.State = NotDone
	}
	return e
}

func (e Entry) done(res *call.Result, hash string) Entry {
	r := res.Request
	e.State, e.Operation, e.Request, e.ID = Done, r.Name, hash, res.MadeID()
	if res.Last.Replayed() && (r.ViaDo || needsAnswer(r)) {
		// The work may have been done before there was a ledger, so Sursa may forget
		// the key at any moment. The oldest date that it can have keeps it from being sent again.
		oldest := time.Now().UTC().Add(-keys.Lifetime)
		if oldest.Before(e.FirstAttemptAt) {
			e.FirstAttemptAt = oldest
		}
	}
	return e
}

// needsAnswer reports a call whose caller needs more than the ledger keeps: a
// webhook's secret, a chat, or a value for Do to fill.
func needsAnswer(r *call.Request) bool { return r.Makes == call.MakesWebhook || r.Consume != nil }

// mayAskForReplay reports whether r, which is done, is worth sending again and certain to be replayed.
func (e Entry) mayAskForReplay(r *call.Request, host string) bool {
	return needsAnswer(r) && e.Operation == r.Name && e.Host == host && !r.MayStoreNothing() && r.CheckKey() == nil
}

// awaits reports whether e is still open for the request that had this hash and generation.
func (e Entry) awaits(hash string, generation int) bool {
	return e.State == Sent && e.Generation == generation && (e.Request == hash || e.Request == noOneRequest)
}

// These are what a person can tell the ledger.

// MarkedDone is e once the write has been found in Sursa, under id.
func (e Entry) MarkedDone(id string) Entry {
	if e.State == Taken { // so it was not this request that made it
		e.Request = noOneRequest
	}
	e.State, e.ID = Done, id
	e.Credential, e.Host = "", "" // a person's word holds for the whole account, and promises no replay
	return e
}

// MarkedNotDone is e once no trace of the write has been found in Sursa.
func (e Entry) MarkedNotDone() Entry {
	if e.State == Taken { // so what Sursa holds under the key made nothing
		e.Request, e.Rejected = noOneRequest, true
	}
	e.State = NotDone
	return e
}

// Forgotten is a done e once what it made has been deleted. Its key is spent, and it keeps the ID that says why.
func (e Entry) Forgotten() Entry {
	e.State, e.Request, e.Rejected = NotDone, noOneRequest, true
	return e
}

// wouldReplayDeleted reports a forgotten key that r cannot move on from, and that Sursa may still know.
// The attempt that reached Sursa may have come a whole lifetime after the first.
func (e Entry) wouldReplayDeleted(r *call.Request) bool {
	return e.State == NotDone && e.ID != "" && !r.Key.Derived && time.Since(e.FirstAttemptAt) < 2*keys.Lifetime+10*time.Minute
}
