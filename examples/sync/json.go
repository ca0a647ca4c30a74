package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const formats = "it must be JSON Lines, with one whole object on each line, or one JSON array of objects"

// readJSON goes by the first character that is not white space.
func readJSON(text io.Reader, emit func(record) bool) error {
	in, line := bufio.NewReaderSize(text, 64<<10), 1
	first, err := in.ReadByte()
	for ; err == nil && strings.IndexByte(" \t\r\n", first) >= 0; first, err = in.ReadByte() {
		if first == '\n' {
			line++
		}
	}
	_ = in.UnreadByte()
	switch start, _ := in.Peek(in.Buffered()); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case bytes.IndexByte(start[:min(len(start), 4)], 0) >= 0:
		return errors.New(notUTF8)
	case first == '[':
		return readArray(in, emit)
	case first != '{':
		return fmt.Errorf("the file is not JSON, but perhaps CSV or other text: line %d starts with %q; %s", line, start[:min(len(start), 20)], formats)
	case bytes.HasPrefix(start, []byte("{\n")), bytes.HasPrefix(start, []byte("{\r\n")):
		return errors.New("the file has an object that is spread over several lines; " + formats)
	}
	return readLines(in, line, emit)
}

func readLines(text io.Reader, number int, emit func(record) bool) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 1<<20), maxRecordBytes)
	for ; lines.Scan(); number++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			r := record{place: "line " + strconv.Itoa(number)}
			if r.problem = r.parse(line); !emit(r) {
				return nil
			}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d MiB", number, maxRecordBytes>>20)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

func readArray(text io.Reader, emit func(record) bool) error {
	limited := &io.LimitedReader{R: text, N: maxRecordBytes}
	// What these two allow fails its own record below, and not the whole file.
	dec := jsontext.NewDecoder(limited, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	_, _ = dec.ReadToken() // the "[" that has been seen
	for number := 1; dec.PeekKind() != ']'; number++ {
		item, err := dec.ReadValue()
		if err != nil && limited.N == 0 {
			return fmt.Errorf("item %d is over the limit of %d MiB", number, maxRecordBytes>>20)
		} else if err != nil {
			return fmt.Errorf("the array is broken or cut short at item %d: %w", number, err)
		}
		r := record{place: "item " + strconv.Itoa(number)}
		if r.problem, limited.N = r.parse(item), maxRecordBytes; !emit(r) {
			return nil
		}
	}
	_, _ = dec.ReadToken()
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("the file goes on after its array; " + formats)
	}
	return nil
}

func (r *record) parse(object []byte) (err error) {
	var fields struct {
		ID           jsontext.Value `json:"id"`
		Title        field          `json:"title"`
		BodyMarkdown field          `json:"body_markdown"`
	}
	switch {
	case !utf8.Valid(object) || bytes.IndexByte(object, 0) >= 0:
		return errors.New(notUTF8)
	case object[0] != '{':
		return errors.New("not a JSON object")
	}
	decodeErr := json.Unmarshal(object, &fields, json.MatchCaseInsensitiveNames(true))
	r.id, err = parseID(fields.ID)
	r.params.Title, r.params.BodyMarkdown = fields.Title.text, fields.BodyMarkdown.text
	switch {
	case decodeErr != nil && !bytes.Contains(object, []byte("\n")) && bytes.Contains(object, []byte("}\r")):
		return errors.New("lines end in a bare CR; save the file with LF or CRLF line ends")
	case decodeErr != nil:
		return fmt.Errorf("not one whole JSON object: %w", decodeErr)
	}
	return cmp.Or(err, fields.Title.check("title", ""), fields.BodyMarkdown.check("body_markdown", `; write "" for an empty body`))
}

// A field must be a string. Taking a missing or null one as empty would blank the card.
type field struct {
	kind jsontext.Kind
	text string
}

func (f *field) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if f.kind = dec.PeekKind(); f.kind != '"' {
		return dec.SkipValue()
	}
	return json.UnmarshalDecode(dec, &f.text)
}

func (f *field) check(name, hint string) error {
	switch f.kind {
	case '"':
		return nil
	case 0:
		return fmt.Errorf("%q is missing%s", name, hint)
	case 'n':
		return fmt.Errorf("%q is null%s", name, hint)
	}
	return fmt.Errorf("%q must be a string", name)
}

// rounded is how a spreadsheet writes a long number, once it has lost its last digits.
var rounded = regexp.MustCompile(`^-?\d([.,]\d+)?[eE][+-]\d+$`)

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
	case rounded.MatchString(id):
		return id, errors.New(`"id" is a number with an exponent, and may have lost digits in a spreadsheet; export the column as text`)
	case trimmed != id:
		return id, errors.New(`"id" starts or ends with white space; remove it`)
	}
	return id, nil
}
