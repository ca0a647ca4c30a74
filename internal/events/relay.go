package events

import (
	"bufio"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"math/bits"
)

var seed = maphash.MakeSeed()

// A Relay hands each event on once, over streams that each start from the first event.
type Relay struct {
	// Deliver takes an event, and returns false to stop.
	Deliver func(Event) bool

	delivered int
	digest    uint64 // of the events delivered, which are not kept
}

// Read consumes one stream. After an error that is not [ErrInvalid], another may follow.
func (r *Relay) Read(ctx context.Context, stream io.Reader) error {
	in := reader{in: bufio.NewReader(stream)}
	seen, digest := 0, uint64(0)
	for {
		event, err := in.next()
		switch ended := err == io.EOF; { //nolint:errorlint // an error that wraps it is a break
		case ended && seen < r.delivered:
			return fmt.Errorf("%w: the resumed stream ended after %d of the %d events already delivered", ErrInvalid, seen, r.delivered)
		case ended && seen == 0:
			return fmt.Errorf("%w: it ended with no event", ErrInvalid)
		case ended:
			return nil
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
		seen, digest = seen+1, chain(digest, event)
		if seen == r.delivered && digest != r.digest {
			return fmt.Errorf("%w: the resumed stream differs from the %d events already delivered", ErrInvalid, r.delivered)
		}
		if seen > r.delivered {
			r.delivered, r.digest = seen, digest
			if !r.Deliver(event) {
				return nil
			}
		}
	}
}

// chain adds an event to a digest. The odd multiplier makes the order count.
func chain(digest uint64, event Event) uint64 {
	const multiplier = 0x9e3779b97f4a7c15
	digest = bits.RotateLeft64(digest*multiplier, 23) ^ maphash.String(seed, event.Type)
	return digest*multiplier ^ maphash.String(seed, event.Data)
}
