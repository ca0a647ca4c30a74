// Package call owns what the steps of a call pass to each other: the request,
// the answers to it, and the result. It also owns the verdict on an answer and
// the advice that follows, which are pure functions.
package call

import (
	"context"
	"fmt"
	"net/http"
)

// A Step does its part of a call, and leaves the rest to the next step. It never changes the request.
type Step func(context.Context, *Request) Result

// An Endpoint says once what a call is and why it may be repeated.
type Endpoint struct {
	Name, Method string
	// Path is followed by an id if it ends in "/".
	Path   string
	Safety Safety
	Gives  Shape
	// Naming says what the id in the path is.
	Naming Naming
	// Makes says what a success creates.
	Makes Creation
	// Probed says that Sursa is known to store the answer, so a second copy in flight is harmless.
	Probed bool
	// ViaDo says that the caller chose the path, so we know nothing more of the endpoint.
	ViaDo bool
}

// A Safety is why a request may be sent again.
type Safety uint8

// The reasons why a repeat is safe.
const (
	OnlyReads    Safety = iota
	Replaces            // a PUT, a DELETE, or the POST of a document
	StoresAnswer        // under its Idempotency-Key
	ByRequestID         // a chat, which has its key in its body
	Unrepeatable        // a POST or PATCH with no key, which only a bare Transport sees
)

// A Shape is what a 2xx must hold.
type Shape uint8

// The shapes.
const (
	AnyBody     Shape = iota // a bare Transport's caller is the judge
	CallersJSON              // anything but a web page
	Resource                 // a card or webhook, or no content
	NewResource              // the same, but never no content
	Removal                  // as Resource, and a 404 may mean that it worked
	EventStream
)

// A Naming is how a request names the thing that it is about.
type Naming uint8

// The namings. Only a card has two names.
const (
	ByPath Naming = iota
	CardByID
	CardByExternalID
	DocumentAtPath // by an external id, which means something only at that path
)

// A Creation is what an endpoint makes.
type Creation uint8

// The creations.
const (
	MakesNothingKnown Creation = iota
	MakesCard
	MakesWebhook
)

// SafetyOf is what a method alone says of repeating a request.
func SafetyOf(method string) Safety {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return OnlyReads
	case http.MethodPut, http.MethodDelete:
		return Replaces
	}
	return StoresAnswer
}

// Keyed reports whether repeats are safe only while Sursa remembers the key.
func (e Endpoint) Keyed() bool { return e.Safety == StoresAnswer || e.Safety == ByRequestID }

// Refuse is the error for input that is malformed.
func (e Endpoint) Refuse(err error) error {
	return fmt.Errorf("sursa: %s: nothing was sent: %w", e.Name, err)
}
