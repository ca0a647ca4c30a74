package sursatest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const controlPrefix = "/_sim/"

// control serves the simulator's own state to tests in other processes, free of faults.
func (s *Server) control(r *http.Request) reply {
	switch r.Method + " " + r.URL.Path[len(controlPrefix):] {
	case "GET stats":
		return jsonReply(http.StatusOK, s.Stats())
	case "GET cards":
		return jsonReply(http.StatusOK, s.Cards())
	case "GET webhooks":
		return jsonReply(http.StatusOK, s.Webhooks())
	case "GET requests":
		return jsonReply(http.StatusOK, s.listRequests())
	case "POST reset":
		s.Reset()
	case "POST script":
		if err := s.scriptFrom(io.LimitReader(r.Body, 1<<20)); err != nil {
			return invalid(err.Error())
		}
	case "POST advance":
		by, err := time.ParseDuration(r.URL.Query().Get("by"))
		if err != nil {
			return invalid("by must be a duration, as in ?by=25h")
		}
		s.Advance(by)
	default:
		return problem(http.StatusNotFound, "no_route", "under /_sim/, GET stats, cards, webhooks or requests, or POST reset, script or advance?by=25h")
	}
	return jsonReply(http.StatusOK, struct{}{})
}

// A listedRequest has no headers, since any of them may hold an API key.
type listedRequest struct {
	Time           time.Time `json:"time"`
	Method         string    `json:"method"`
	Path           string    `json:"path"`
	Query          string    `json:"query"`
	Body           string    `json:"body"`
	IdempotencyKey string    `json:"idempotency_key"`
	RequestID      string    `json:"request_id"`
	Status         int       `json:"status"`
	Replayed       bool      `json:"replayed"`
}

func (s *Server) listRequests() []listedRequest {
	listed := []listedRequest{}
	for _, r := range s.Requests() {
		listed = append(listed, listedRequest{r.Time, r.Method, r.Path, r.Query, string(bytes.ToValidUTF8(r.Body, []byte("\uFFFD"))), r.IdempotencyKey, r.RequestID, r.Status, r.Replayed})
	}
	return listed
}

var faultsByName = map[string]faultKind{
	"none": noFault, "drop-before": dropBefore, "drop-after": dropAfter, "cut": cutBody, "never-answer": neverAnswer,
	"go-silent": goSilent, "delay": delay, "hold": hold, "gateway-timeout": gatewayTimeout,
	"status": frontStatus, "fail-operation": failOperation, "commit-then-500": commitThen500,
}

type scriptedFault struct {
	Fault      string `json:"fault"`
	Code       int    `json:"code"`
	Duration   string `json:"duration"`
	RetryAfter string `json:"retry_after"`
}

func (s *Server) scriptFrom(body io.Reader) error {
	var script struct {
		Method         string          `json:"method"`
		Path           string          `json:"path"`
		IdempotencyKey string          `json:"idempotency_key"`
		Faults         []scriptedFault `json:"faults"`
	}
	dec := json.NewDecoder(body)
	dec.DisallowUnknownFields()
	if err := dec.Decode(&script); err != nil || len(script.Faults) == 0 {
		return errors.Join(errors.New(`the body must be like {"faults": [{"fault": "drop-after"}, {"fault": "status", "code": 503}]}`), err)
	}
	faults := make([]Fault, len(script.Faults))
	for i, scripted := range script.Faults {
		var err error
		if faults[i], err = scripted.parse(); err != nil {
			return fmt.Errorf("fault %d: %w", i+1, err)
		}
	}
	s.Script(Match{strings.ToUpper(script.Method), script.Path, script.IdempotencyKey}, faults...)
	return nil
}

func (f scriptedFault) parse() (fault Fault, err error) {
	kind, known := faultsByName[f.Fault]
	fault = Fault{kind: kind, status: f.Code, retryAfter: f.RetryAfter}
	switch {
	case !known:
		err = fmt.Errorf("%q is none of %s", f.Fault, strings.Join(slices.Sorted(maps.Keys(faultsByName)), ", "))
	case kind == commitThen500:
		fault.status = http.StatusInternalServerError
	case (kind == frontStatus || kind == failOperation) && (f.Code < 200 || f.Code > 599):
		err = errors.New(`it needs a "code" from 200 to 599`)
	case kind == delay || kind == hold || kind == gatewayTimeout:
		if fault.duration, err = time.ParseDuration(f.Duration); err != nil {
			err = errors.New(`it needs a "duration", such as "2s"`)
		}
	}
	return fault, err
}
