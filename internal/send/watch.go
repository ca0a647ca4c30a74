package send

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

// A watch sees each copy of a request that one RoundTrip sends, and stops those
// that must not leave. There can be several, since net/http resends by itself
// when a reused connection dies.
type watch struct {
	flight *flight
	trace  httptrace.ClientTrace

	mu     sync.Mutex
	sought bool     // a hook has fired; a foreign base transport may fire none
	conn   net.Conn // of the latest copy
	copies int      // that Sursa may have processed
}

type underLoop struct{}

// IsUnderLoop reports the context of a request that a [Loop] is already retrying.
func IsUnderLoop(ctx context.Context) bool { return ctx.Value(underLoop{}) != nil }

func (w *watch) attach() context.Context {
	ctx := w.flight.ctx
	w.trace.GetConn, w.trace.GotConn = w.seek, w.connected
	if !w.baseIsPlain() {
		ctx = context.WithValue(ctx, underLoop{}, true)
		if w.flight.request.Keyed() {
			w.trace.WroteHeaderField = w.wroteHeader
		}
	}
	return httptrace.WithClientTrace(ctx, &w.trace)
}

// baseIsPlain reports that no wrapper stands between us and net/http.
func (w *watch) baseIsPlain() bool {
	_, plain := w.flight.base.(*http.Transport)
	return plain
}

func (w *watch) seek(string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// On HTTP/2, net/http resends only what the server has said that it did not
	// process. A wrapper may have other reasons.
	if w.conn != nil && w.baseIsPlain() && w.onHTTP2() {
		w.copies--
	}
	w.sought, w.conn = true, nil
}

func (w *watch) connected(info httptrace.GotConnInfo) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.conn = info.Conn
	r := w.flight.request
	keyErr, claimErr := r.CheckKey(), r.CheckClaim() // the machine may have slept since the loop looked
	switch {
	case keyErr != nil:
		w.refuse(keyErr)
	case claimErr != nil:
		w.refuse(fmt.Errorf("%w: %w", errNotCovered, claimErr))
	case w.copies > 0 && r.Policy.MaxAttempts == 1 && r.Safety != call.OnlyReads:
		w.refuse(errNotResent)
	default:
		w.copies++
	}
}

// wroteHeader notices a wrapper that puts one write under two API keys.
func (w *watch) wroteHeader(name string, values []string) {
	if !strings.EqualFold(name, "Authorization") {
		return
	}
	authorization := strings.Join(values, ",")
	w.flight.signedBy.CompareAndSwap(nil, &authorization)
	first := w.flight.signedBy.Load()
	if first == nil || *first == authorization {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// It is too late to stop the headers on HTTP/2, and with no body they are the whole request.
	if w.conn != nil && len(w.flight.request.Body) == 0 {
		defer w.conn.Close()
	}
	w.refuse(keys.ErrAPIKeySwapped)
}

// refuse ends the attempt before this copy has left. On HTTP/1, net/http would
// write it in spite of the context.
func (w *watch) refuse(why error) {
	w.flight.cancel(why)
	if w.conn != nil && !w.onHTTP2() {
		_ = w.conn.Close()
	}
	w.conn = nil
}

func (w *watch) onHTTP2() bool {
	if secure, ok := w.conn.(*tls.Conn); ok {
		return secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	base, plain := w.flight.base.(*http.Transport)
	return plain && base.Protocols != nil && base.Protocols.UnencryptedHTTP2() && !base.Protocols.HTTP1()
}

// leftUnanswered reports whether Sursa may have had a copy that brought no answer.
func (w *watch) leftUnanswered(answered bool, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	lastWasRefused := (w.conn != nil || !w.sought) && wire.IsRefusedStream(err)
	if answered || lastWasRefused {
		return w.copies > 1
	}
	return w.copies > 0 || (!w.sought && !wire.IsUnsendable(err))
}
