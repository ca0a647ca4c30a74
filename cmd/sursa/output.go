package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/sursa-go/sursa"
)

// An output writes results to stdout, and progress and errors to stderr. It is safe for concurrent use.
type output struct {
	stdout, stderr io.Writer
	asJSON         bool
	// listsAll is for a dry run. Otherwise only failures and cards that go, or would, are listed as text.
	listsAll bool
	summary  *summary // nil unless there is a job

	read, done, failed atomic.Int64

	mu sync.Mutex
	progress
	writeErr error
}

func newOutput(stdout, stderr io.Writer) *output {
	o := &output{stdout: stdout, stderr: stderr}
	o.startProgress()
	return o
}

// printf writes a line of the result.
func (o *output) printf(format string, args ...any) {
	o.write(o.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef writes a line beside the result.
func (o *output) notef(format string, args ...any) {
	o.write(o.stderr, printable(fmt.Sprintf(format, args...)))
}

func printJSON[T any](o *output, object T) {
	line, _ := json.Marshal(object) // our types hold only text, numbers and times
	o.write(o.stdout, printable(string(line)))
}

func (o *output) write(to io.Writer, line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clearProgress()
	if _, err := io.WriteString(to, line+"\n"); err != nil && to == o.stdout {
		o.writeErr = fmt.Errorf("the output cannot be written: %w", err)
	}
}

// printable keeps what a file or a server holds from steering the terminal. Its escapes are also JSON's.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// A change is what happened to one record.
type change struct {
	Type    string `json:"type"`
	Action  string `json:"action"`
	ID      string `json:"external_id"`
	CardID  string `json:"card_id,omitempty"`
	Place   string `json:"place,omitempty"`
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`

	err error
}

func (o *output) change(c change) {
	c.Type, c.Outcome = "change", outcomeOf(c.err)
	if c.err == nil {
		o.done.Add(1)
	} else {
		o.failed.Add(1)
		c.Error = inOurWords(c.err)
	}
	switch {
	case o.asJSON:
		printJSON(o, c)
	case c.Outcome == "not_sent": // there may be hundreds, all for the reason that the job's error gives
	case c.err != nil:
		o.printf("%s: %s", c.subject(), c.Error)
	case o.listsAll, c.Action == "delete", c.Action == "withhold":
		o.printf("%s %q", c.Action, c.ID)
	}
}

func (c change) subject() string {
	switch {
	case c.Place == "":
		return c.Action + " " + strconv.Quote(c.ID)
	case c.ID == "", c.ID == c.Place:
		return c.Place
	}
	return c.Place + ", id " + strconv.Quote(c.ID)
}

func outcomeOf(err error) string {
	switch {
	case err == nil:
		return "done"
	case errors.Is(err, sursa.ErrOutcomeUnknown):
		return "unknown"
	case errors.Is(err, sursa.ErrNotSent):
		return "not_sent"
	}
	return "not_done"
}
