// Package events reads a stream of server-sent events by the rules of the WHATWG
// HTML standard, and hands each event on once when the stream has to start again.
package events

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const maxEventBytes = 4 << 20

var (
	// ErrInvalid is a stream that asking again would not mend.
	ErrInvalid = errors.New("invalid event stream")

	errTooLarge = fmt.Errorf("%w: an event is over the limit of %d MiB", ErrInvalid, maxEventBytes>>20)
	errCut      = errors.New("the stream ended in the middle of an event")
)

// An Event is one event. Type is empty if it has no name.
type Event struct {
	Type, Data string
}

type reader struct {
	in               *bufio.Reader
	started, afterCR bool
	partial, name    []byte
	data             []byte // each line with its LF
	lastName         string // most events share one, so it is made once
}

// next returns io.EOF if the stream ends between two events.
func (r *reader) next() (Event, error) {
	r.name, r.data = r.name[:0], r.data[:0]
	for {
		line, err := r.line()
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case err == io.EOF && len(field)+len(r.name)+len(r.data) > 0: //nolint:errorlint // an error that wraps it is a break
			return Event{}, errCut
		case err != nil:
			return Event{}, err
		case len(line) == 0 && len(r.data) > 0:
			if r.lastName != string(r.name) {
				r.lastName = text(r.name)
			}
			return Event{r.lastName, text(r.data[:len(r.data)-1])}, nil
		case len(line) == 0:
			r.name = r.name[:0]
		case string(field) == "event":
			r.name = append(r.name[:0], bytes.TrimPrefix(value, []byte(" "))...)
		case string(field) == "data":
			r.data = append(append(r.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		}
		if len(r.data) > maxEventBytes {
			return Event{}, errTooLarge
		}
	}
}

// line ends at CR, LF or CRLF, and does not wait to see what follows a CR.
// With an error it returns the unfinished line.
func (r *reader) line() ([]byte, error) {
	r.partial = r.partial[:0]
	for len(r.partial) <= maxEventBytes {
		if _, err := r.in.Peek(1); err != nil {
			return r.partial, err
		}
		buffered, _ := r.in.Peek(r.in.Buffered())
		line, _, _ := bytes.Cut(buffered, []byte("\n"))
		line, _, endsInCR := bytes.Cut(line, []byte("\r"))
		_, _ = r.in.Discard(min(len(line)+1, len(buffered)))
		restOfCRLF := r.afterCR && buffered[0] == '\n'
		r.afterCR = endsInCR
		switch {
		case restOfCRLF:
		case len(line) == len(buffered):
			r.partial = append(r.partial, line...)
		case len(r.partial) == 0:
			return line, nil
		default:
			r.partial = append(r.partial, line...)
			return r.partial, nil
		}
	}
	return nil, errTooLarge
}

func text(b []byte) string {
	if utf8.Valid(b) {
		return string(b)
	}
	return strings.ToValidUTF8(string(b), "\uFFFD")
}
