package sursa

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	headerKey       = "Idempotency-Key"
	headerReplayed  = "Idempotency-Replayed"
	headerRequestID = "X-Request-Id"
	eventStreamType = "text/event-stream"

	maxBodyBytes = 32 << 20
)

var (
	errUnusable = errors.New("unusable answer")
	errTooLarge = fmt.Errorf("the body is over the limit of %d MiB", maxBodyBytes>>20)
)

// An answer is how one request ended.
type answer struct {
	number  int
	probe   bool
	started time.Time
	watch   connectionWatch

	response   *http.Response // nil if none came
	body       []byte
	streaming  bool // response.Body is an open event stream
	problem    problem
	retryAfter time.Duration

	err        error
	abandoned  bool // we stopped waiting for it
	sentUnseen bool // a copy may have reached Sursa whose answer we did not read
}

func (a *answer) status() int {
	if a.response == nil {
		return 0
	}
	return a.response.StatusCode
}

func (a *answer) header(name string) string {
	if a.response == nil {
		return ""
	}
	return a.response.Header.Get(name)
}

func (a *answer) requestID() string { return a.header(headerRequestID) }
func (a *answer) replayed() bool    { return strings.EqualFold(a.header(headerReplayed), "true") }

// receive reads the whole answer inside the attempt, so that a cut body is retried.
func (op *operation) receive(a *answer) error {
	resp := a.response
	if resp.Body == nil { // as test doubles leave it
		resp.Body = http.NoBody
	}
	success := resp.StatusCode/100 == 2
	if success && op.streams && isEventStream(resp.Header) {
		a.streaming = true
		return nil
	}
	defer resp.Body.Close()
	if !success {
		a.retryAfter = parseRetryAfter(resp.Header)
	}
	if op.request.Method != http.MethodHead && resp.StatusCode >= 200 { // after a 101, no timeout ends a read
		var err error
		if a.body, err = readLimited(resp.Body, resp.ContentLength); errors.Is(err, errTooLarge) {
			return fmt.Errorf("%w: %w", errUnusable, err)
		} else if err != nil {
			return err
		}
	}
	if !success {
		a.problem = parseProblem(resp, a.body)
	}
	return nil
}

func isEventStream(h http.Header) bool {
	mediaType, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), eventStreamType)
}

// readLimited reads r to its end. size is its declared length, if positive.
func readLimited(r io.Reader, size int64) ([]byte, error) {
	if size > maxBodyBytes {
		return nil, errTooLarge
	}
	body := make([]byte, 0, max(size, 63)+1) // one more, so that the end is seen without growing
	for {
		n, err := r.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case len(body) > maxBodyBytes:
			return nil, errTooLarge
		case err == io.EOF: //nolint:errorlint // an error that wraps it is a break
			return body, nil
		case err != nil:
			return nil, err
		case len(body) == cap(body):
			body = slices.Grow(body, min(len(body), maxBodyBytes+1-len(body)))
		}
	}
}
