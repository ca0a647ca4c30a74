package sursa

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	codeInProgress = "api.idempotency_in_progress"
	codeMismatch   = "api.idempotency_mismatch"
	codeInvalidKey = "api.idempotency_key_invalid"
)

// A problem is what an error answer says of itself.
type problem struct {
	code, message string
	inProgress    bool
}

// parseProblem reads the inferred shapes {"error":{"code","message"}},
// {"code","message" or "detail"} and {"error":"the.code"}.
func parseProblem(resp *http.Response, body []byte) problem {
	var outer, inner struct {
		Error   jsontext.Value `json:"error"`
		Code    jsontext.Value `json:"code"`
		Message jsontext.Value `json:"message"`
		Detail  jsontext.Value `json:"detail"`
	}
	// A body in another shape leaves these empty, which is handled below.
	_ = json.Unmarshal(body, &outer, tolerantSyntax)
	_ = json.Unmarshal(outer.Error, &inner, tolerantSyntax)
	p := problem{
		code:    cmp.Or(stringIn(inner.Code), stringIn(outer.Code)),
		message: cmp.Or(stringIn(inner.Message), stringIn(outer.Message), stringIn(outer.Detail)),
	}
	if text := stringIn(outer.Error); strings.Contains(text, " ") || text == http.StatusText(resp.StatusCode) {
		p.message = cmp.Or(p.message, text) // prose, not a code
	} else {
		p.code = cmp.Or(p.code, text)
	}

	if resp.StatusCode != http.StatusConflict {
		return p
	}
	for _, code := range []string{codeInProgress, codeMismatch} {
		if p.code != codeInProgress && p.code != codeMismatch && bytes.Contains(body, []byte(code)) {
			p.code = code
		}
	}
	p.inProgress = p.code == codeInProgress || (p.code == "" && resp.Header.Get("Retry-After") != "")
	return p
}
