package wire

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	tolerantSyntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	// Sursa's answers are only inferred, so a field of another type must not
	// turn a finished write into an error. What does not fit is left out.
	resourceFormat = json.JoinOptions(tolerantSyntax, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(decodeText),
		json.UnmarshalFromFunc(decodeTexts),
	)))

	callersFormat = json.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, n *stdjson.Number) error {
			return asNumber(n).UnmarshalJSONFrom(dec)
		})),
	)
)

// A Resource has the fields of a card and of a webhook.
type Resource struct {
	ID           string   `json:"id"`
	ExternalID   string   `json:"external_id"`
	Title        string   `json:"title"`
	BodyMarkdown string   `json:"body_markdown"`
	URL          string   `json:"url"`
	Events       []string `json:"events"`
	Secret       string   `json:"secret"`
}

// DecodeResource takes any JSON object that is not an error. If the id is not at
// the top and exactly one member object has one, that member is the resource.
func DecodeResource(body []byte) (*Resource, error) {
	var top struct {
		Resource
		Error  jsontext.Value `json:"error"`
		Errors jsontext.Value `json:"errors"`
		Code   jsontext.Value `json:"code"`
	}
	// The plain way is quicker for a short answer, and does if each field has its expected type.
	plain := len(body) < 4<<10 && json.Unmarshal(body, &top, tolerantSyntax) == nil
	if jsontext.Value(body).Kind() != '{' || (!plain && json.Unmarshal(body, &top, resourceFormat) != nil) {
		return nil, errors.New("the body is not a JSON object") // the decoder's own error could quote a secret
	}
	resource := &top.Resource
	if resource.ID == "" {
		resource = onlyMemberWithID(body, resource)
	}
	if saysSomething(top.Error) || (top.ID == "" && saysSomething(top.Errors)) || (resource.ID == "" && stringIn(top.Code) != "") {
		return nil, errors.New("the body is an error")
	}
	return resource, nil
}

func onlyMemberWithID(object []byte, otherwise *Resource) *Resource {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(object, &members, tolerantSyntax) // it has been parsed before
	var found []*Resource
	for _, member := range members {
		if r := new(Resource); json.Unmarshal(member, r, resourceFormat) == nil && r.ID != "" {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		return otherwise
	}
	return found[0]
}

func saysSomething(value jsontext.Value) bool {
	if len(value) == 0 {
		return false
	}
	_ = value.Compact(tolerantSyntax) // it has been parsed before
	switch string(value) {
	case "null", "false", "0", `""`, "[]":
		return false
	}
	return true
}

// Decode fills the caller's own type as encoding/json would. No content leaves it as it is.
func Decode(body []byte, out any) error {
	if IsEmpty(body) {
		return nil
	}
	return json.Unmarshal(body, out, callersFormat)
}

// IsEmpty reports a body with nothing but white space.
func IsEmpty(body []byte) bool { return len(bytes.TrimSpace(body)) == 0 }

// decodeText takes a string, or a number as it is written.
func decodeText(dec *jsontext.Decoder, text *string) error {
	value, err := dec.ReadValue()
	*text = stringIn(value)
	if value.Kind() == '0' {
		*text = string(value)
	}
	return err
}

func decodeTexts(dec *jsontext.Decoder, texts *[]string) error {
	value, err := dec.ReadValue()
	if err == nil && json.Unmarshal(value, texts, tolerantSyntax) != nil {
		*texts = nil
	}
	return err
}

// scratch spares each long text a buffer of its own on the way to being a string.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// stringIn returns "" unless value, which has been parsed before, is a JSON string.
func stringIn(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	buffer, _ := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	*buffer, _ = jsontext.AppendUnquote((*buffer)[:0], value) // what is not UTF-8 is replaced
	return string(*buffer)
}
