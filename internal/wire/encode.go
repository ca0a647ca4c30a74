package wire

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// An Encoder writes request bodies. Params is the interface of the values that
// have extra fields, which follow their declared ones at any depth.
//
// What it writes is a stored format. Sursa compares a request with the one it
// holds under the key, so a job restarted after an upgrade must send the same
// bytes. They are encoding/json's, less HTML and JavaScript escaping, and
// invalid UTF-8 is refused where encoding/json would rewrite it.
type Encoder[Params any] struct {
	format      json.Options
	extraFields func(Params) (extra map[string]any, declared []string)
}

var plainFormat = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false), jsontext.AllowInvalidUTF8(false))

// NewEncoder returns an encoder that finds extra fields with extraFields.
func NewEncoder[Params any](extraFields func(Params) (extra map[string]any, declared []string)) *Encoder[Params] {
	e := &Encoder[Params]{extraFields: extraFields}
	e.format = json.JoinOptions(plainFormat, json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(func(enc *jsontext.Encoder, n stdjson.Number) error { return asNumber(&n).MarshalJSONTo(enc) }),
		json.MarshalToFunc(e.marshalNested),
	)))
	return e
}

// asNumber gives encoding/json's Number the methods that it lacks before Go
// 1.27, without which the library would take it for a plain string.
func asNumber(n *stdjson.Number) interface {
	MarshalJSONTo(*jsontext.Encoder) error
	UnmarshalJSONFrom(*jsontext.Decoder) error
} {
	return (*jsonv1.Number)(n)
}

// Encode returns nil if there is no body. flat says that in's declared fields are
// only text, which spares the search for numbers and params among them.
func (e *Encoder[Params]) Encode(in any, flat bool) ([]byte, error) {
	switch in.(type) {
	case nil:
		return nil, nil
	case []byte, io.Reader: // these would go out as base64 and as {}
		return nil, errors.New("the body must be a value to encode; wrap JSON that is already encoded in json.RawMessage")
	}
	format := e.format
	if flat {
		format = plainFormat
	}
	body, err := e.marshal(in, format)
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	if len(body) > MaxBodyBytes {
		return nil, ErrTooLarge
	}
	return body, nil
}

func (e *Encoder[Params]) marshal(in any, format json.Options) ([]byte, error) {
	object, err := json.Marshal(in, format)
	params, ok := in.(Params)
	if !ok || err != nil {
		return object, err
	}
	extra, declared := e.extraOf(params)
	if len(extra) == 0 {
		return object, nil
	}
	if object[0] != '{' {
		return nil, errors.New("params with Extra must encode as a JSON object")
	}
	for name := range extra {
		if slices.ContainsFunc(declared, func(field string) bool { return strings.EqualFold(name, field) }) {
			return nil, fmt.Errorf("the key %q in Extra repeats a declared field", name)
		}
	}
	more, err := json.Marshal(extra, e.format)
	if err != nil {
		return nil, err
	}
	return joinObjects(object, more), nil
}

func (e *Encoder[Params]) marshalNested(enc *jsontext.Encoder, params Params) error {
	if enc.StackDepth() == 0 {
		return errors.ErrUnsupported // which leaves it to the library
	}
	object, err := e.marshal(params, e.format)
	if err != nil {
		return err
	}
	return enc.WriteValue(object)
}

func (e *Encoder[Params]) extraOf(params Params) (extra map[string]any, declared []string) {
	defer func() { _ = recover() }() // a nil pointer to params, perhaps embedded, has none
	return e.extraFields(params)
}

// joinObjects adds the members of more, which has some, to a copy of object. Both are compact.
func joinObjects(object, more []byte) []byte {
	if len(object) == len("{}") {
		return more
	}
	return slices.Concat(object[:len(object)-1], []byte(","), more[1:])
}
