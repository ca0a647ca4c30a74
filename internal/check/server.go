package check

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/inner"
	"github.com/sursa-go/sursa/internal/keys"
	"github.com/sursa-go/sursa/internal/wire"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 1 << 20
	// grace lets a request finish after the run's context has ended, since its
	// answer names what must be deleted.
	grace = 2 * time.Second

	longestWait = 5 * time.Second
	mostWaits   = 3
)

var (
	errResend   = errors.New("the connection broke")
	errTooLarge = errors.New("the answer is over 1 MiB")
)

// A server is spoken to in plain HTTP, so that the client cannot hide a difference.
type server struct {
	parts  *inner.Parts
	apiKey *keys.APIKey
}

// ask sends r, and again only if the server says that it has not run it and that a short wait will help.
func (s *server) ask(ctx context.Context, r request) *answer {
	return s.askWhile(ctx, r, func(a *answer) bool { return a.isRateLimit() || a.isInProgress() })
}

func (s *server) askWhile(ctx context.Context, r request, worthWaiting func(*answer) bool) *answer {
	a := s.sendOnce(ctx, r)
	for range mostWaits {
		if !worthWaiting(a) || a.RetryAfter == 0 || a.RetryAfter > longestWait {
			break
		}
		call.Sleep(ctx, a.RetryAfter)
		a = s.sendOnce(ctx, r)
	}
	return a
}

func (s *server) sendOnce(ctx context.Context, r request) *answer {
	a := &answer{request: r, Answer: call.Answer{Err: ctx.Err(), Resource: &wire.Resource{}}}
	if a.Err != nil {
		return a
	}
	ctx, release := call.WithGrace(ctx, grace)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	watch := &connectionWatch{cancel: cancel}
	a.Err = s.roundTrip(watch.attach(ctx), a)
	switch {
	case watch.connections.Load() > 1:
		a.Err = errResend
	case a.Err != nil && ctx.Err() != nil:
		a.Err = call.ErrTimeout
	}
	a.Unanswered = a.Err != nil && watch.mayHaveSent()
	if a.Err == nil {
		a.parse()
	}
	return a
}

// roundTrip fills in a's response and body. A bare transport follows no redirect.
func (s *server) roundTrip(ctx context.Context, a *answer) error {
	req, err := s.outgoing(ctx, a.request)
	if err != nil {
		return err
	}
	resp, err := s.parts.Base.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	a.Response = resp
	if resp.StatusCode < http.StatusOK { // after a 101, no timeout ends a read
		return nil
	}
	a.Body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return err
	case len(a.Body) > maxAnswerBytes:
		return errTooLarge
	case wire.WasCut(resp, a.Body):
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (s *server) outgoing(ctx context.Context, r request) (*http.Request, error) {
	target, err := wire.NewTarget(r.path, r.id)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target.Under(s.parts.BaseURL).String(), strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.GetBody = nil // with it, net/http would resend a keyed request by itself
	req.Header.Set("Authorization", s.apiKey.Authorization())
	req.Header.Set("User-Agent", s.parts.UserAgent)
	req.Header.Set("Accept", jsonType)
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	return req, nil
}

// A connectionWatch stops a second copy of a request, which net/http sends if
// the request has no body and a reused connection dies.
type connectionWatch struct {
	cancel      context.CancelFunc
	sought      atomic.Bool
	connections atomic.Int32
}

func (w *connectionWatch) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { w.sought.Store(true) },
		GotConn: func(info httptrace.GotConnInfo) {
			if w.connections.Add(1) > 1 {
				w.cancel()
				_ = info.Conn.Close() // HTTP/1 would write in spite of the context
			}
		},
	})
}

// mayHaveSent is also true of a foreign transport, which calls no hook.
func (w *connectionWatch) mayHaveSent() bool { return w.connections.Load() > 0 || !w.sought.Load() }
