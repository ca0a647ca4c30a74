package sursa

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// ChatService is the streamed chat.
type ChatService struct{ client *Client }

// A ChatEvent is one event of a chat's answer, which is inferred to be a stream
// of server-sent events. Type is empty if the event has no name.
type ChatEvent struct {
	Type, Data string
}

// Stream calls POST /v1/chat and yields the events of its answer. An error, if
// any, comes last. Each range over the result is a call of its own, and breaking
// out of it frees the connection.
//
// body must encode as a JSON object, and is not modified. Its request_id, which
// makes the call safe to repeat, is the caller's key, else the one in body, else
// random; a key that differs from the body's is [ErrInvalidKey]. It is the
// IdempotencyKey of any [*Error].
//
// If the stream breaks, the request is sent again and the events already
// delivered are skipped. If they do not come back the same, the call fails. One
// event may be 4 MiB at most.
func (s *ChatService) Stream(ctx context.Context, body any, opts ...CallOption) iter.Seq2[ChatEvent, error] {
	return func(yield func(ChatEvent, error) bool) {
		call := call{name: "chat.stream", method: http.MethodPost, target: at("/v1/chat"), in: body}
		call.accept = newEventRelay(ctx, yield).relay
		op, err := s.newOperation(&call, opts)
		if err != nil {
			yield(ChatEvent{}, call.refuse(err))
		} else if failure := op.run(ctx); failure != nil {
			yield(ChatEvent{}, failure)
		}
	}
}

func (s *ChatService) newOperation(call *call, opts []CallOption) (*operation, error) {
	settings, err := newCallSettings(call, opts)
	if err != nil {
		return nil, err
	}
	body, err := encodeBody(call.in)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(body, []byte("{")) {
		return nil, errors.New("the body must encode as a JSON object")
	}
	body, requestID, err := cutRequestID(body)
	if err == nil && requestID != "" {
		err = settings.setKey(requestID)
	}
	if err != nil {
		return nil, fmt.Errorf("the body's request_id: %w", err)
	}

	op := s.client.newOperation(call, settings)
	member, _ := jsontext.AppendQuote([]byte(`{"request_id":`), op.ticket.Key) // a key is ASCII
	op.setJSONBody(joinObjects(body, append(member, '}')))
	op.streams = true
	op.request.Header.Set("Accept", eventStreamType)
	return op, nil
}

// cutRequestID removes request_id from a compact object and returns its value.
// It is then always written last, so that the request is the same bytes whether
// the id came in the body or, on a later call, in a ticket.
func cutRequestID(object []byte) (rest []byte, id string, err error) {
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
			return nil, "", errors.New("it must be a string")
		}
		if rest != nil {
			return nil, "", errors.New("it is there twice")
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
