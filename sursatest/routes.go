package sursatest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"unicode/utf8"
)

// An operation is the work behind a route.
type operation func(*http.Request, *exchange) reply

// routed carries an exchange through the ServeMux, and its answer back.
type routed struct {
	*exchange
	answer reply
}

// Handle mounts an endpoint of the caller's that stores its answers: for a POST
// or PATCH, h runs only when the idempotency rules say so. pattern is an
// [http.ServeMux] pattern. Authentication and faults apply as everywhere.
func (s *Server) Handle(pattern string, h http.Handler) { s.mountStoring(pattern, recorded(h)) }

// HandleReadOnly mounts an endpoint of the caller's that accepts an
// Idempotency-Key, stores nothing and runs for every request.
func (s *Server) HandleReadOnly(pattern string, h http.Handler) { s.mountRerun(pattern, recorded(h)) }

func (s *Server) mountStoring(pattern string, op operation) {
	s.mount(pattern, func(r *http.Request, x *exchange) reply {
		if x.Method != http.MethodPost && x.Method != http.MethodPatch {
			return s.execute(r, x, op)
		}
		return s.once(x, func() reply { return s.execute(r, x, op) })
	})
}

func (s *Server) mountRerun(pattern string, op operation) {
	s.mount(pattern, func(r *http.Request, x *exchange) reply { return s.execute(r, x, op) })
}

func (s *Server) mount(pattern string, op operation) {
	s.routes.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
		if call, ok := r.Context().Value(exchangeKey{}).(*routed); ok {
			call.answer = op(r, call.exchange)
		}
	})
}

func (s *Server) route(r *http.Request, x *exchange) reply {
	call := &routed{exchange: x}
	s.routes.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithValue(context.Background(), exchangeKey{}, call)))
	if call.answer.status == 0 {
		return problem(http.StatusNotFound, "no_route", "the simulator has no such route")
	}
	return call.answer
}

// execute runs an operation, under the faults that strike inside Sursa.
func (s *Server) execute(r *http.Request, x *exchange, op operation) reply {
	s.mu.Lock()
	takes := s.latency
	s.mu.Unlock()
	if x.fault.kind == hold || x.fault.kind == gatewayTimeout {
		takes = x.fault.duration
	}
	s.pause(takes)
	if x.fault.kind == failOperation {
		return x.fault.reply()
	}
	answer := op(r, x)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.executions[x.IdempotencyKey]++
	if x.fault.kind == commitThen500 {
		return x.fault.reply()
	}
	return answer
}

func recorded(h http.Handler) operation {
	return func(r *http.Request, x *exchange) (answer reply) {
		defer func() {
			if cause := recover(); cause != nil {
				answer = problem(http.StatusInternalServerError, "handler_panic", fmt.Sprint(cause))
			}
		}()
		r.Body = io.NopCloser(bytes.NewReader(x.Body))
		w := httptest.NewRecorder()
		h.ServeHTTP(w, r)
		return reply{status: w.Code, header: w.Header(), body: w.Body.Bytes()}
	}
}

func jsonReply[T any](status int, value T) reply {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values are the simulator's own
	}
	return reply{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: body}
}

// problem is an error that the guide does not give, so its code is marked as the simulator's.
func problem(status int, code, message string) reply {
	return documentedProblem(status, "sursatest."+code, message)
}

func documentedProblem(status int, code, message string) reply {
	return jsonReply(status, map[string]map[string]string{"error": {"code": code, "message": message}})
}

// withJSON decodes a request's body, which must be an object, for handle.
func withJSON[T any](handle func(*http.Request, *exchange, T) reply) operation {
	return func(r *http.Request, x *exchange) reply {
		var body T
		if !bytes.HasPrefix(bytes.TrimSpace(x.Body), []byte("{")) || !utf8.Valid(x.Body) {
			return problem(http.StatusBadRequest, "invalid_json", "the body must be a JSON object in UTF-8")
		}
		if err := json.Unmarshal(x.Body, &body); err != nil {
			return problem(http.StatusBadRequest, "invalid_json", err.Error())
		}
		return handle(r, x, body)
	}
}

func invalid(message string) reply {
	return problem(http.StatusUnprocessableEntity, "invalid", message)
}
