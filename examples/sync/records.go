package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sursa-go/sursa"
)

const maxLineBytes = 32 << 20 // the client's limit for a request

type record struct {
	line    int
	id      string
	params  sursa.TextCardParams
	problem error // why it cannot be sent; the job goes on with the others
}

func scanLines(file io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 1<<20), maxLineBytes)
	return lines
}

func readRecords(file io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		lines, number := scanLines(file), 1
		for ; lines.Scan(); number++ {
			if text := bytes.TrimSpace(lines.Bytes()); len(text) > 0 {
				r := record{line: number}
				if r.problem = r.parse(text); !yield(r, nil) {
					return
				}
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(record{}, fmt.Errorf("line %d is over the limit of %d MiB", number, maxLineBytes>>20))
		} else if err != nil {
			yield(record{}, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

func (r *record) parse(line []byte) (err error) {
	var fields struct {
		ID           jsontext.Value `json:"id"`
		Title        *string        `json:"title"`
		BodyMarkdown *string        `json:"body_markdown"`
	}
	switch {
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		return errors.New("the text is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	case line[0] != '{':
		return errors.New("not a JSON object; the file must be JSON Lines, with one whole object on each line")
	}
	decodeErr := json.Unmarshal(line, &fields, json.MatchCaseInsensitiveNames(true))
	r.id, err = parseID(fields.ID)
	if mistyped, ok := errors.AsType[*json.SemanticError](decodeErr); ok {
		return fmt.Errorf("%q must be a string", mistyped.JSONPointer.LastToken())
	}
	switch {
	case decodeErr != nil && bytes.Contains(line, []byte("}\r")):
		return errors.New("lines end in a bare CR; save the file with LF or CRLF line ends")
	case decodeErr != nil:
		return fmt.Errorf("not one whole JSON object: %w", decodeErr)
	case err != nil:
		return err
	case fields.Title == nil:
		return errors.New(`"title" is missing`)
	case fields.BodyMarkdown == nil: // an upsert would blank the card
		return errors.New(`"body_markdown" is missing; write "" for an empty body`)
	}
	r.params = sursa.TextCardParams{Title: *fields.Title, BodyMarkdown: *fields.BodyMarkdown}
	return nil
}

// parseID keeps a number as it is written, since a float64 would merge long
// ids. It refuses what might be another spelling of an id, and so a second card.
func parseID(value jsontext.Value) (id string, err error) {
	switch value.Kind() {
	case '"':
		if err := json.Unmarshal(value, &id); err != nil {
			return "", err
		}
	case '0':
		if id = string(value); strings.ContainsAny(id, ".eE") {
			return id, errors.New(`"id" is a number with a fraction or an exponent, and may have lost digits; write it whole, or as a string`)
		}
	case '{', '[', 't', 'f':
		return "", errors.New(`"id" must be a string or a whole number`)
	}
	switch trimmed := strings.TrimSpace(id); {
	case trimmed == "":
		return id, errors.New(`"id" is missing`)
	case trimmed != id:
		return id, errors.New(`"id" starts or ends with white space; remove it`)
	}
	return id, nil
}
