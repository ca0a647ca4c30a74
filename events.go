package sursa

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math/bits"
	"time"

	"github.com/tmaxmax/go-sse"
)

const maxEventBytes = 4 << 20

// An eventRelay hands each event to the caller once, over all of a call's attempts.
type eventRelay struct {
	ctx       context.Context
	yield     func(ChatEvent, error) bool
	seed      maphash.Seed
	delivered int
	digest    uint64 // of the events delivered, which are not kept
}

func newEventRelay(ctx context.Context, yield func(ChatEvent, error) bool) *eventRelay {
	return &eventRelay{ctx: ctx, yield: yield, seed: maphash.MakeSeed()}
}

// relay consumes one attempt's answer. The retry loop takes its error for a
// broken stream and sends the request again, unless it is errUnusable.
func (r *eventRelay) relay(op *operation, a *answer) error {
	if !a.streaming {
		return fmt.Errorf("%w: its Content-Type is %q, not %s; the error's Body holds it", errUnusable, a.header("Content-Type"), eventStreamType)
	}
	defer a.response.Body.Close()
	opened := time.Now()
	err := r.read(&eventChunks{body: a.response.Body})
	// MaxElapsed counts a stream's last silence, and not its length.
	healthy := time.Since(opened)
	if errors.Is(err, errTimeout) {
		healthy -= op.policy.AttemptTimeout
	}
	op.waits.since = op.waits.since.Add(healthy)
	return err
}

func (r *eventRelay) read(chunks *eventChunks) error {
	seen, digest, lastID := 0, uint64(0), ""
	for parsed, err := range sse.Read(chunks, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return fmt.Errorf("%w: an event is over the limit of %d MiB", errUnusable, maxEventBytes>>20)
		case err != nil:
			return err
		case chunks.padding > 0:
			return errors.New("the stream ended in the middle of an event")
		case r.ctx.Err() != nil:
			return r.ctx.Err()
		}
		event := ChatEvent{Type: parsed.Type, Data: parsed.Data}
		onlyAnID := event == ChatEvent{} && parsed.LastEventID != lastID
		if lastID = parsed.LastEventID; onlyAnID {
			continue // go-sse yields these, which are not events
		}
		seen, digest = seen+1, r.chain(digest, event)
		if seen == r.delivered && digest != r.digest {
			return fmt.Errorf("%w: the resumed stream differs from the %d events already delivered", errUnusable, r.delivered)
		}
		if seen > r.delivered {
			r.delivered, r.digest = seen, digest
			if !r.yield(event, nil) {
				return nil
			}
		}
	}
	if seen < r.delivered {
		return fmt.Errorf("%w: the resumed stream ended after %d of the %d events already delivered", errUnusable, seen, r.delivered)
	}
	return nil
}

// chain adds an event to a digest. The odd multiplier makes the order count.
func (r *eventRelay) chain(digest uint64, event ChatEvent) uint64 {
	const multiplier = 0x9e3779b97f4a7c15
	digest = bits.RotateLeft64(digest*multiplier, 23) ^ maphash.String(r.seed, event.Type)
	return digest*multiplier ^ maphash.String(r.seed, event.Data)
}

// eventChunks feeds go-sse, and mends two things about it. It scans an
// unfinished event again after every Read, so a Read here lasts until an event
// may have ended. And it drops an unfinished last event in silence, so a blank
// line is added at the end to bring one to light.
type eventChunks struct {
	body     io.Reader
	lastByte byte
	ended    bool // body has
	padding  int  // newlines added since
}

func (c *eventChunks) Read(p []byte) (n int, err error) {
	for !c.ended && n < len(p) {
		read, err := c.body.Read(p[n:])
		chunk := p[n : n+read]
		n += read
		c.ended = err == io.EOF //nolint:errorlint // an error that wraps it is a break
		if !c.ended && (err != nil || c.endsEvent(chunk)) {
			return n, err
		}
	}
	switch {
	case n > 0:
		return n, nil
	case c.padding == len("\n\n"):
		return 0, io.EOF
	}
	n = copy(p, "\n\n"[c.padding:])
	c.padding += n
	return n, nil
}

// endsEvent looks for a blank line, with LF, CR or CRLF line ends.
func (c *eventChunks) endsEvent(chunk []byte) bool {
	if len(chunk) == 0 {
		return false
	}
	seam := [2]byte{c.lastByte, chunk[0]}
	c.lastByte = chunk[len(chunk)-1]
	for _, blank := range []string{"\n\n", "\n\r", "\r\r"} {
		if string(seam[:]) == blank || bytes.Contains(chunk, []byte(blank)) {
			return true
		}
	}
	return false
}
