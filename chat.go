package sursa

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/events"
)

// ChatService is the streamed chat.
type ChatService struct{ client *Client }

var streamChat = call.Endpoint{
	Name: "chat.stream", Method: http.MethodPost, Path: "/v1/chat",
	Safety: call.ByRequestID, Gives: call.EventStream,
}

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
// delivered are skipped. If they do not come back the same, the call fails, as
// it does on a stream with no event. One event may be 4 MiB at most.
func (s *ChatService) Stream(ctx context.Context, body any, opts ...CallOption) iter.Seq2[ChatEvent, error] {
	return func(yield func(ChatEvent, error) bool) {
		relay := events.Relay{Deliver: func(e events.Event) bool { return yield(ChatEvent(e), nil) }}
		_, err := s.client.invoke(ctx, streamChat, input{body: body, opts: opts, consume: func(a *call.Answer) error {
			defer a.Response.Body.Close()
			err := relay.Read(ctx, a.Response.Body)
			if errors.Is(err, events.ErrInvalid) {
				return call.Unusable(err)
			}
			return err // the loop takes it for a lost connection
		}})
		if err != nil {
			yield(ChatEvent{}, err)
		}
	}
}
