package sursa

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// errTimeout is not context.DeadlineExceeded, which is the caller's to cause.
var errTimeout = errors.New("timed out waiting for the answer")

// attempt makes one request under the attempt timeout and consumes its answer.
func (op *operation) attempt(caller context.Context) *answer {
	ctx, cancel := context.WithCancelCause(caller)
	timeout := time.AfterFunc(min(op.policy.AttemptTimeout, op.waits.left()), func() { cancel(errTimeout) })

	a := op.newAnswer()
	if op.prober != nil {
		a = op.sendWithProbes(ctx, cancel, a)
	} else {
		op.send(ctx, a)
	}
	timeout.Stop()
	if a.streaming {
		a.response.Body = &stream{a.response.Body, ctx, cancel, timeout, op.policy.AttemptTimeout}
	} else {
		cancel(context.Canceled)
	}

	if a.err == nil && a.status()/100 == 2 && op.accept != nil {
		a.err = op.accept(op, a)
		a.sentUnseen = a.sentUnseen || a.err != nil
	}
	if a.err != nil && caller.Err() != nil {
		a.err, a.abandoned = contextError(caller), true
	}
	return a
}

func (op *operation) newAnswer() *answer {
	op.attempts++
	return &answer{number: op.attempts, started: time.Now()}
}

// send puts the request on the wire and fills in a. Probes call it while an
// attempt is open, so for a Client's calls it must not change op.
func (op *operation) send(ctx context.Context, a *answer) {
	watch := &a.watch
	req := op.request.WithContext(watch.attach(ctx))
	if _, plain := op.base.(*http.Transport); !plain {
		req.Header = req.Header.Clone() // some wrappers write to it
	}
	if op.unsentBody != nil {
		req.Body, op.unsentBody = op.unsentBody, nil
	} else if req.GetBody != nil {
		if req.Body, a.err = req.GetBody(); a.err != nil {
			return
		}
	}
	if op.policy.MaxAttempts == 1 && op.kind != read {
		forbidResend(req)
	}

	response, err := op.base.RoundTrip(req) //nolint:bodyclose // by receive, or by whoever reads the stream
	switch {
	case err == nil && response == nil:
		err = errors.New("the base transport returned neither an answer nor an error")
	case err == nil:
		a.response = response
		err = op.receive(a)
	}
	if err != nil {
		a.err = attemptError(ctx, err)
	}
	a.sentUnseen = watch.connections.Load() > 1 || (err != nil && (a.response != nil || !watch.neverConnected()))
}

// forbidResend stops net/http from sending req again when a reused connection
// dies, which it does if it sees a key and can make the body again.
func forbidResend(req *http.Request) {
	req.GetBody = nil
	if req.Body == nil || req.Body == http.NoBody {
		req.Header = req.Header.Clone()
		req.Header[strings.ToLower(headerKey)] = req.Header[headerKey] // the same on the wire
		delete(req.Header, headerKey)
	}
}

// A connectionWatch counts the connections that one RoundTrip uses. There can
// be several, since net/http resends by itself when a reused one dies.
type connectionWatch struct {
	trace       httptrace.ClientTrace
	sought      atomic.Bool
	connections atomic.Int32
}

func (w *connectionWatch) attach(ctx context.Context) context.Context {
	w.trace.GetConn = func(string) { w.sought.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.connections.Add(1) }
	return httptrace.WithClientTrace(ctx, &w.trace)
}

// neverConnected needs proof: a foreign base transport may fire no hook at all.
func (w *connectionWatch) neverConnected() bool {
	return w.sought.Load() && w.connections.Load() == 0
}

// attemptError names the real cause of err, without the URL and its query.
func attemptError(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errTimeout) && !errors.Is(err, errUnusable) {
		return errTimeout
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok && withURL.Err != nil {
		return withURL.Err
	}
	return err
}

func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if _, ours := errors.AsType[*Error](cause); ours {
		// Another call's error, as errgroup leaves it. Its sentinels are not this call's.
		return fmt.Errorf("%w after another call failed", err)
	}
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// isBadPeer reports a host that does not exist or cannot be trusted.
func isBadPeer(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return record.Conn != nil // set only if the peer's first bytes were not TLS
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return badCertificate
}
