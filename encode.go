package sursa

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// requestFormat is a stored format. Sursa compares a request with the one it
// holds under the key, so a job restarted after an upgrade must send the same
// bytes. It is encoding/json's, less HTML and JavaScript escaping, and refuses
// invalid UTF-8 where encoding/json would rewrite it.
var requestFormat = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.EscapeForHTML(false),
	jsontext.EscapeForJS(false),
	jsontext.AllowInvalidUTF8(false),
	json.WithMarshalers(json.MarshalToFunc(func(enc *jsontext.Encoder, n stdjson.Number) error {
		return asNumber(&n).MarshalJSONTo(enc)
	})),
)

// asNumber gives encoding/json's Number the methods that it lacks before Go
// 1.27, without which the library would take it for a plain string.
func asNumber(n *stdjson.Number) interface {
	MarshalJSONTo(*jsontext.Encoder) error
	UnmarshalJSONFrom(*jsontext.Decoder) error
} {
	return (*jsonv1.Number)(n)
}

// extensible is the params types, whose Extra fields follow the declared ones.
type extensible interface {
	extraFields() (extra map[string]any, declared []string)
}

// encodeBody returns nil if there is no body.
func encodeBody(in any) ([]byte, error) {
	switch in.(type) {
	case nil:
		return nil, nil
	case []byte, io.Reader: // these would go out as base64 and as {}
		return nil, errors.New("the body must be a value to encode; wrap JSON that is already encoded in json.RawMessage")
	}
	body, err := marshal(in)
	if params, ok := in.(extensible); ok && err == nil && body[0] == '{' {
		body, err = addExtraFields(body, params)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	if len(body) > maxBodyBytes {
		return nil, errTooLarge
	}
	return body, nil
}

func marshal(in any) ([]byte, error) {
	card, ok := in.(TextCardParams)
	if len(card.BodyMarkdown) > maxBodyBytes {
		return nil, errTooLarge
	}
	if ok && utf8.ValidString(card.Title) && utf8.ValidString(card.BodyMarkdown) {
		return marshalTextCard(card), nil
	}
	return json.Marshal(in, requestFormat)
}

func addExtraFields(object []byte, params extensible) ([]byte, error) {
	extra, declared := params.extraFields()
	if len(extra) == 0 {
		return object, nil
	}
	for name := range extra {
		for _, field := range declared {
			if strings.EqualFold(name, field) {
				return nil, fmt.Errorf("the key %q in Extra repeats a declared field", name)
			}
		}
	}
	encoded, err := json.Marshal(extra, requestFormat)
	if err != nil {
		return nil, err
	}
	return joinObjects(object, encoded), nil
}

// joinObjects appends the members of more, which has some, to object. Both are compact.
func joinObjects(object, more []byte) []byte {
	if len(object) == len("{}") {
		return more
	}
	object[len(object)-1] = ','
	return append(object, more[1:]...)
}
