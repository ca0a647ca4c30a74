// Package wire holds the bytes that pass between the client and Sursa: JSON,
// error bodies, paths and headers. It knows nothing of retries or outcomes.
package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxBodyBytes bounds a request's body, and an answer's after decompression.
const MaxBodyBytes = 32 << 20

// ErrTooLarge is a body over [MaxBodyBytes].
var ErrTooLarge = fmt.Errorf("the body is over the limit of %d MiB", MaxBodyBytes>>20)

// ReadBody reads r to its end. size is its declared length, if positive.
func ReadBody(r io.Reader, size int64) ([]byte, error) {
	if size > MaxBodyBytes {
		return nil, ErrTooLarge
	}
	if size <= 0 {
		body, err := io.ReadAll(io.LimitReader(r, MaxBodyBytes+1))
		if len(body) > MaxBodyBytes {
			return nil, ErrTooLarge
		}
		return body, err
	}
	body := make([]byte, size+1) // one more, to see the end
	if n, err := io.ReadFull(r, body); int64(n) != size {
		return nil, cmp.Or(err, errors.New("the body is longer than its Content-Length"))
	}
	return body[:size], nil
}

// WasCut reports an answer that only the closing of its connection ended, in the
// middle of its JSON. HTTP cannot tell that from a whole answer.
func WasCut(resp *http.Response, body []byte) bool {
	if resp.ContentLength >= 0 || len(resp.TransferEncoding) > 0 || resp.ProtoMajor > 1 {
		return false
	}
	switch jsontext.Value(body).Kind() {
	case '{', '[':
		_, err := jsontext.NewDecoder(bytes.NewBuffer(body), tolerantSyntax).ReadValue()
		return errors.Is(err, io.ErrUnexpectedEOF)
	}
	return len(body) == 0 && HasType(resp.Header, "application/json")
}

// HasType reports whether the Content-Type is mediaType, with any parameters.
func HasType(h http.Header, mediaType string) bool {
	declared, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(declared), mediaType)
}

// IsHTML reports a web page, such as a proxy's sign-in form.
func IsHTML(h http.Header, body []byte) bool {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 || body[0] == '{' || body[0] == '[' {
		return false
	}
	return HasType(h, "text/html") || HasType(h, "application/xhtml+xml") || strings.HasPrefix(http.DetectContentType(body), "text/html")
}
