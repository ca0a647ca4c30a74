package sursatest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const maxRequestBytes = 64 << 20

// An exchange is one request inside the simulator.
type exchange struct {
	Request
	fault Fault
	owner organisation // 0 if its API key is not accepted
}

type exchangeKey struct{}

// serve is the network in front of Sursa, where most faults strike.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, controlPrefix) {
		s.control(r).write(w)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		problem(http.StatusRequestEntityTooLarge, "unreadable", err.Error()).write(w)
		return
	}
	x, open := s.receive(r, body)
	if !open {
		panic(http.ErrAbortHandler)
	}
	defer s.working.Done()

	switch x.fault.kind {
	case dropBefore:
		panic(http.ErrAbortHandler)
	case delay:
		s.pause(x.fault.duration)
	case gatewayTimeout:
		gatewayPage(http.StatusGatewayTimeout).write(w)
		_ = http.NewResponseController(w).Flush()
		detached := r.Clone(context.Background())
		s.working.Go(func() { s.answer(detached, x) })
		return
	}

	answer := s.answer(r, x)
	switch x.fault.kind {
	case dropAfter:
		panic(http.ErrAbortHandler)
	case cutBody:
		if len(answer.body) > 0 {
			answer.writeHeader(w)
			_, _ = w.Write(answer.body[:len(answer.body)/2])
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	case goSilent, neverAnswer:
		if x.fault.kind == goSilent {
			silence(r.Context())
		}
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		panic(http.ErrAbortHandler)
	}
	answer.write(w)
}

// receive logs a request and picks its fault. If the simulator is still open,
// the caller must call working.Done.
func (s *Server) receive(r *http.Request, body []byte) (x *exchange, open bool) {
	apiKey, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	x = &exchange{Request: Request{
		Time: time.Now(), Proto: r.Proto, Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery,
		Header: r.Header, Body: body, APIKey: apiKey, IdempotencyKey: r.Header.Get("Idempotency-Key"),
	}}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
		return nil, false
	default:
	}
	s.working.Add(1)
	s.stats.Requests++
	x.RequestID = fmt.Sprintf("req_%d", s.stats.Requests)
	x.fault = s.pickFault(&x.Request)
	if x.fault.kind != noFault {
		s.stats.Faults++
	}
	if !s.revoked[apiKey] && r.Header.Get("Authorization") != apiKey {
		x.owner = s.config.apiKeys[apiKey]
	}
	if s.config.requestsKept > 0 {
		s.requests = append(s.requests[max(len(s.requests)+1-s.config.requestsKept, 0):], &x.Request)
	}
	return x, true
}

// answer is Sursa itself. It goes on even if the client has gone.
func (s *Server) answer(r *http.Request, x *exchange) reply {
	s.mu.Lock()
	limited := x.fault.kind != frontStatus && !s.limit.allow()
	s.mu.Unlock()

	var answer reply
	switch {
	case x.fault.kind == frontStatus:
		answer = x.fault.reply()
	case limited:
		answer = problem(http.StatusTooManyRequests, "rate_limited", "too many requests")
		answer.header.Set("Retry-After", "1")
	case x.owner == 0:
		answer = problem(http.StatusUnauthorized, "invalid_api_key", "the simulator accepts Authorization: Bearer "+APIKey)
	default:
		answer = s.route(r, x)
	}
	answer.header = maps.Clone(answer.header) // a stored answer shares its own
	if !x.fault.fromGateway() {
		answer.header.Set("X-Request-Id", x.RequestID)
	}
	if answer.replayed {
		answer.header.Set("Idempotency-Replayed", "true")
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if answer.replayed {
		s.stats.Replays++
	}
	x.Status, x.Replayed = answer.status, answer.replayed
	return answer
}

// A reply is an answer, held whole so that it can be stored, cut or withheld.
type reply struct {
	status   int
	header   http.Header
	body     []byte
	replayed bool
}

func (a reply) writeHeader(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
	w.WriteHeader(a.status)
}

func (a reply) write(w http.ResponseWriter) {
	a.writeHeader(w)
	_, _ = w.Write(a.body) // the client may have gone
}

func gatewayPage(status int) reply {
	return reply{
		status: status,
		header: http.Header{"Content-Type": {"text/html"}},
		body:   fmt.Appendf(nil, "<html><body><h1>%d %s</h1></body></html>\n", status, http.StatusText(status)),
	}
}
