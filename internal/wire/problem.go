package wire

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The error codes that Sursa documents.
const (
	CodeInProgress = "api.idempotency_in_progress"
	CodeMismatch   = "api.idempotency_mismatch"
	CodeInvalidKey = "api.idempotency_key_invalid"
)

// A Problem is what an error answer says of itself.
type Problem struct {
	Code, Message string
	InProgress    bool
}

// ParseProblem reads the inferred shapes {"error":{"code","message"}},
// {"code","message" or "detail" or "title"} and {"error":"the.code"}.
func ParseProblem(resp *http.Response, body []byte) Problem {
	var outer, inner struct {
		Error   jsontext.Value `json:"error"`
		Code    jsontext.Value `json:"code"`
		Message jsontext.Value `json:"message"`
		Detail  jsontext.Value `json:"detail"`
		Title   jsontext.Value `json:"title"`
	}
	// A body in another shape leaves these empty, which is handled below.
	_ = json.Unmarshal(body, &outer, tolerantSyntax)
	_ = json.Unmarshal(outer.Error, &inner, tolerantSyntax)
	p := Problem{
		Code:    cmp.Or(stringIn(inner.Code), stringIn(outer.Code)),
		Message: cmp.Or(stringIn(inner.Message), stringIn(outer.Message), stringIn(outer.Detail), stringIn(outer.Title)),
	}
	if text := stringIn(outer.Error); strings.Contains(text, " ") || text == http.StatusText(resp.StatusCode) {
		p.Message = cmp.Or(p.Message, text) // prose, not a code
	} else {
		p.Code = cmp.Or(p.Code, text)
	}

	if resp.StatusCode != http.StatusConflict {
		return p
	}
	for _, code := range []string{CodeInProgress, CodeMismatch} {
		if p.Code != CodeInProgress && p.Code != CodeMismatch && bytes.Contains(body, []byte(code)) {
			p.Code = code
		}
	}
	p.InProgress = p.Code == CodeInProgress || (p.Code == "" && resp.Header.Get("Retry-After") != "")
	return p
}
