package wire

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// CutRequestID removes request_id from a chat's encoded body and returns its
// value. [AddRequestID] then always writes it last, so that the request is the
// same bytes whether the id came in the body or, on a later call, in a ticket.
func CutRequestID(object []byte) (rest []byte, id string, err error) {
	if !bytes.HasPrefix(object, []byte("{")) {
		return nil, "", errors.New("the body must encode as a JSON object")
	}
	if !bytes.Contains(object, []byte(`_id":`)) {
		return object, "", nil // spares a long prompt from being parsed; '_' is quick to find
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), tolerantSyntax)
	_, err = dec.ReadToken()
	for err == nil && dec.PeekKind() == '"' {
		start := int(dec.InputOffset()) // at the comma before the name, if there is one
		name, nameErr := dec.ReadToken()
		found := nameErr == nil && name.String() == "request_id"
		value, valueErr := dec.ReadValue()
		if err = cmp.Or(nameErr, valueErr); err != nil || !found {
			continue
		}
		if kind := value.Kind(); kind != '"' && kind != 'n' {
			return nil, "", errors.New("the body's request_id must be a string")
		}
		if rest != nil {
			return nil, "", errors.New("the body has request_id twice")
		}
		end := int(dec.InputOffset())
		if start == len("{") && object[end] == ',' {
			end++
		}
		rest, id = slices.Concat(object[:start], object[end:]), stringIn(value)
	}
	if rest == nil {
		rest = object
	}
	return rest, id, err
}

// AddRequestID returns a copy of object with id, which is ASCII, as its last member.
func AddRequestID(object []byte, id string) []byte {
	member, _ := jsontext.AppendQuote([]byte(`{"request_id":`), id)
	return joinObjects(object, append(member, '}'))
}
