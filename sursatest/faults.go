package sursatest

import (
	"net/http"
	"time"
)

// A Fault is one way for a request to go wrong. The zero Fault is none.
type Fault struct {
	kind       faultKind
	status     int
	retryAfter string
	duration   time.Duration
}

type faultKind uint8

const (
	noFault faultKind = iota
	dropBefore
	dropAfter
	cutBody
	neverAnswer
	goSilent
	delay
	hold
	gatewayTimeout
	frontStatus
	failOperation
	commitThen500
)

// DropBeforeCommit breaks the connection before Sursa sees the request. Here
// and below, on HTTP/2 it is the stream that breaks.
func DropBeforeCommit() Fault { return Fault{kind: dropBefore} }

// DropAfterCommit does the work and breaks the connection instead of answering.
func DropAfterCommit() Fault { return Fault{kind: dropAfter} }

// CutBody does the work, sends the status and half of the body, and breaks the
// connection.
func CutBody() Fault { return Fault{kind: cutBody} }

// NeverAnswer does the work and leaves the request open.
func NeverAnswer() Fault { return Fault{kind: neverAnswer} }

// GoSilent does the work and then lets nothing pass on the connection, which
// stays open. On HTTP/2 that takes its other requests and its pings too.
func GoSilent() Fault { return Fault{kind: goSilent} }

// Delay holds the request up for d on its way. It arrives even if the client
// has given up, and others can overtake it.
func Delay(d time.Duration) Fault { return Fault{kind: delay, duration: d} }

// Hold makes the operation take d, during which its key is in progress. It does
// nothing to a replay.
func Hold(d time.Duration) Fault { return Fault{kind: hold, duration: d} }

// GatewayTimeout answers 504 in HTML at once, while the work runs on for d.
func GatewayTimeout(d time.Duration) Fault { return Fault{kind: gatewayTimeout, duration: d} }

// Status answers with code from in front of the key store: nothing runs, and
// nothing is stored or replayed. It sounds like a gateway, in HTML and with no
// request id, except for 401, 403 and 429, which are Sursa's own. A 3xx has a
// Location. For a 4xx that Sursa itself would store, use [FailOperation].
func Status(code int) Fault { return Fault{kind: frontStatus, status: code} }

// FailOperation makes the operation end with code and no effect. The key store
// treats that like any answer: it keeps a 4xx, and releases the key on a 5xx or 429.
func FailOperation(code int) Fault { return Fault{kind: failOperation, status: code} }

// CommitThen500 does the work, keeps it and answers 500, which releases the
// key. No client can make that safe: a retry runs the operation again.
func CommitThen500() Fault { return Fault{kind: commitThen500, status: http.StatusInternalServerError} }

// WithRetryAfter adds a Retry-After header, exactly as given, to the answer of
// [Status], [FailOperation] or [CommitThen500].
func (f Fault) WithRetryAfter(value string) Fault {
	f.retryAfter = value
	return f
}

func (f Fault) fromGateway() bool {
	return f.kind == frontStatus && f.status != http.StatusUnauthorized && f.status != http.StatusForbidden && f.status != http.StatusTooManyRequests
}

func (f Fault) reply() reply {
	r := problem(f.status, "fault", "a simulated "+http.StatusText(f.status))
	if f.fromGateway() {
		r = gatewayPage(f.status)
	}
	if f.retryAfter != "" {
		r.header.Set("Retry-After", f.retryAfter)
	}
	if f.status/100 == 3 {
		r.header.Set("Location", "/moved")
	}
	return r
}
