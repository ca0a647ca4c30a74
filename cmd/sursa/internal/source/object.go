package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// What these allow matters only in a field that we read.
var tolerant = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// An objectParser keeps its buffers from one record to the next.
type objectParser struct {
	decoder jsontext.Decoder
	scratch []byte
}

var objectParsers = sync.Pool{New: func() any { return new(objectParser) }}

func newObjectParser() *objectParser {
	p, _ := objectParsers.Get().(*objectParser)
	return p
}

func (p *objectParser) release() { objectParsers.Put(p) }

// eachMember visits the members of the object at the start of text, and returns where that ends.
func (p *objectParser) eachMember(text []byte, visit func(name string, value jsontext.Value)) (end int, err error) {
	dec := &p.decoder
	dec.Reset(bytes.NewBuffer(text), tolerant...) // which it reads in place
	_, err = dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = dec.ReadToken(); err != nil {
			break
		}
		nameText := name.String()
		var value jsontext.Value
		if value, err = dec.ReadValue(); err == nil {
			end := int(dec.InputOffset())
			visit(nameText, text[end-len(value):end]) // value itself does not outlast the next read
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return int(dec.InputOffset()), err
}

func (p *objectParser) parse(object []byte, place string) Record {
	r := Record{Place: place}
	if object[0] != '{' {
		r.Err = errors.New("not a JSON object")
		return r
	}
	id, title, body := field{name: "id"}, field{name: "title"}, field{name: "body_markdown", hint: `; write "" for an empty body`}
	end, err := p.eachMember(object, func(name string, value jsontext.Value) {
		id.offer(name, value)
		title.offer(name, value)
		body.offer(name, value)
	})
	// A broken record gets no id, since the file may have been cut short there.
	switch {
	case err != nil && (!utf8.Valid(object) || bytes.IndexByte(object, 0) >= 0):
		r.Err = errNotUTF8
	case err != nil:
		r.Err = fmt.Errorf("not one whole JSON object: %w", err)
	case end < len(object) && object[end] == '\r':
		r.Err = errors.New("lines end in a bare CR; save the file with LF or CRLF line ends")
	case end < len(object):
		r.Err = errors.New("not one whole JSON object: the line goes on after it")
	default:
		var idErr, titleErr, bodyErr error
		r.ID, idErr = p.idIn(id)
		r.Title, titleErr = p.textIn(title)
		r.Body, bodyErr = p.textIn(body)
		r.Err = cmp.Or(idErr, titleErr, bodyErr)
	}
	return r
}

// A field is the member that fits a name best. "ID" fits "id" well, and "_id" or "bodyMarkdown" fit loosely.
type field struct {
	name, hint string

	value    jsontext.Value
	fit      fit
	repeated bool
}

type fit int

const (
	noFit fit = iota
	looseFit
	goodFit
)

var separators = strings.NewReplacer("_", "", "-", "")

func (f *field) offer(name string, value jsontext.Value) {
	offered := noFit
	switch {
	case strings.EqualFold(name, f.name):
		offered = goodFit
	case f.fit != goodFit && strings.EqualFold(separators.Replace(name), separators.Replace(f.name)):
		offered = looseFit
	}
	if offered > f.fit {
		f.value, f.fit, f.repeated = value, offered, false
	} else if offered == f.fit && offered != noFit {
		f.repeated = true
	}
}

// textIn insists on a string. Taking a missing or null one as empty would blank the card.
func (p *objectParser) textIn(f field) (text string, err error) {
	switch kind := f.value.Kind(); {
	case f.fit == noFit:
		return "", fmt.Errorf("%q is missing%s", f.name, f.hint)
	case f.repeated:
		return "", fmt.Errorf("%q is there twice", f.name)
	case kind == 'n':
		return "", fmt.Errorf("%q is null%s", f.name, f.hint)
	case kind != '"':
		return "", fmt.Errorf("%q must be a string", f.name)
	}
	p.scratch, err = jsontext.AppendUnquote(p.scratch[:0], f.value)
	switch {
	case err == nil:
		return string(p.scratch), nil
	case !utf8.Valid(f.value):
		return "", errNotUTF8
	}
	return "", fmt.Errorf("%q holds half of a character, as when text is cut in the middle of an emoji: %w", f.name, err)
}

// idIn keeps a number as it is written, since a float64 would merge long ids.
func (p *objectParser) idIn(f field) (id string, err error) {
	switch kind := f.value.Kind(); {
	case kind == '0' && !f.repeated:
		id = string(f.value)
		if strings.ContainsAny(id, ".eE") {
			return "", fmt.Errorf(`"id" is %.40s, a number with a fraction or an exponent, and may have lost digits; write it whole, or as a string`, id)
		}
	case kind == '{', kind == '[', kind == 't', kind == 'f':
		return "", errors.New(`"id" must be a string or a whole number`)
	default:
		if id, err = p.textIn(f); err != nil {
			return "", err
		}
	}
	if err := checkID(id); err != nil {
		return "", fmt.Errorf(`"id" %w`, err)
	}
	return id, nil
}

// rounded is how a spreadsheet writes a long number, once it has lost its last digits.
var rounded = regexp.MustCompile(`^-?\d([.,]\d+)?[eE][+-]\d+$`)

// checkID refuses what might be another spelling of an id, and so a second card.
func checkID(id string) error {
	switch trimmed := strings.TrimSpace(id); {
	case trimmed == "":
		return errors.New("is empty")
	case rounded.MatchString(id):
		return fmt.Errorf("is %.40q, a number with an exponent, and may have lost digits in a spreadsheet; export the column as text", id)
	case trimmed != id:
		return fmt.Errorf("is %.100q, which starts or ends with white space; remove that", id)
	}
	return nil
}
