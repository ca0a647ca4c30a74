package send

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
)

// KeyHeader carries the idempotency key.
const KeyHeader = "Idempotency-Key"

const (
	jsonType        = "application/json"
	eventStreamType = "text/event-stream"
)

var blankRequest = &http.Request{Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}

// outgoing makes one copy to send, with headers and a body of its own.
func outgoing(ctx context.Context, r *call.Request) *http.Request {
	body := r.Body
	if r.Safety == call.ByRequestID {
		body = wire.AddRequestID(body, r.Key.Key)
	}
	req := cmp.Or(r.Template, blankRequest).WithContext(ctx)
	req.Method = r.Method
	req.URL = r.URL
	req.Host = cmp.Or(req.Host, r.URL.Host)
	req.Header = headerOf(r)
	req.ContentLength = int64(len(body))
	req.Body, req.GetBody = nil, nil
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return req
}

func headerOf(r *call.Request) http.Header {
	if r.APIKey == nil {
		return r.Headers.Clone()
	}
	h := http.Header{
		"Authorization": {r.APIKey.Authorization()},
		"User-Agent":    {r.UserAgent},
		"Accept":        {jsonType},
		// A key with no value is not sent, but still lets net/http resend on a dead
		// pooled connection without using up our attempts.
		KeyHeader: nil,
	}
	if r.Key.Key != "" {
		h[KeyHeader] = []string{r.Key.Key}
	}
	if r.Gives == call.EventStream {
		h["Accept"] = []string{eventStreamType}
	}
	if r.Body != nil {
		h["Content-Type"] = []string{jsonType}
	}
	maps.Copy(h, r.Headers.Clone())
	return h
}
