package source

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxMatterBytes bounds the time that the parsers take.
const maxMatterBytes = 128 << 10

var errMatterTooLarge = fmt.Errorf("it is over the limit of %d KiB", maxMatterBytes>>10)

// matter is what we read of a page's front matter.
type matter struct {
	title, id string
	isDraft   bool
	hasOurKey bool
}

// An entry is one of its keys, with the value as it is written.
type entry struct {
	key, value     string
	isNull, isList bool // a map is a list too
}

// A format parses a block. It returns errNoKeys if that is valid, but is something other than keys and values.
type format func(block []byte) ([]entry, error)

var errNoKeys = errors.New("it has no keys")

// fences has each line that opens front matter, and those that close it.
var fences = map[string]struct {
	parse   format
	closers []string
}{
	"---":     {parseYAML, []string{"---", "..."}},
	"---yaml": {parseYAML, []string{"---"}},
	"+++":     {parseTOML, []string{"+++"}},
	"---toml": {parseTOML, []string{"---"}},
	"---json": {parseJSON, []string{"---"}},
	";;;":     {parseJSON, []string{";;;"}},
}

// splitMatter takes the front matter off a page.
func splitMatter(text []byte, s site) (m matter, body []byte, err error) {
	c, found := findCandidate(text, s.isMkDocs)
	if !found {
		return matter{}, text, nil
	}
	// Elsewhere, comments alone could be a heading between two rules.
	if c.isClosed && (isBlank(c.block) || (s.isHugoOrJekyll && !c.mayBeText && onlyComments.Match(c.block))) {
		return matter{}, c.body, nil
	}
	entries, err := c.entries()
	if err != nil {
		// It is either text or a mistake. Sending a mistake as text could publish a draft.
		guess, _ := matterOf(guessEntries(c.block))
		if guess.hasOurKey || (!c.mayBeText && !errors.Is(err, errNoKeys) && startsWithKey.Match(c.block)) {
			return matter{}, nil, err
		}
		return matter{}, text, nil
	}
	m, err = matterOf(entries)
	if c.mayBeText && !m.hasOurKey {
		return matter{}, text, nil
	}
	return m, c.body, err
}

// A candidate is the start of a page, if that has the shape of front matter.
type candidate struct {
	parse       format
	block, body []byte
	isClosed    bool
	// mayBeText says that it is front matter only if it has a key that we read.
	mayBeText bool
}

func (c candidate) entries() ([]entry, error) {
	switch {
	case !c.isClosed:
		return nil, errors.New("it has no closing line")
	case len(c.block) > maxMatterBytes:
		return nil, errMatterTooLarge
	}
	return c.parse(c.block)
}

func findCandidate(text []byte, isMkDocs bool) (c candidate, found bool) {
	start := bytes.TrimLeft(text, " \t\n") // as Hugo does
	opener, rest, _ := bytes.Cut(start, []byte("\n"))
	fenceText, _, _ := bytes.Cut(opener, []byte(" #"))
	if fence, ok := fences[string(bytes.TrimSpace(fenceText))]; ok {
		firstLine, _, _ := bytes.Cut(rest, []byte("\n"))
		c = candidate{parse: fence.parse, mayBeText: isBlank(firstLine) || len(start) < len(text)}
		c.block, c.body, c.isClosed = cutAtLine(rest, fence.closers...)
		if !c.isClosed {
			c.block, _, _ = cutAtLine(rest, "")
			c.mayBeText = true
		}
		return c, true
	}
	if startsAsJSON.Match(start) {
		return bareJSON(start), true
	}
	if isMkDocs && metaLine.Match(opener) && len(start) == len(text) {
		c = candidate{parse: parseMeta, isClosed: true, mayBeText: true}
		c.block, c.body, _ = cutAtLine(text, "")
		return c, true
	}
	return c, false
}

// cutAtLine splits text around the first line that is one of these, but for white space at its end.
func cutAtLine(text []byte, lines ...string) (before, after []byte, found bool) {
	at := 0
	for line := range bytes.Lines(text) {
		if slices.Contains(lines, string(bytes.TrimRight(line, " \t\n"))) {
			return text[:at], text[at+len(line):], true
		}
		at += len(line)
	}
	return text, nil, false
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

var (
	startsWithKey = regexp.MustCompile(`\A(#.*\n)*[^\n:=]{1,40}[:=]`)
	onlyComments  = regexp.MustCompile(`\A(#.*\n)+\z`)
	startsAsJSON  = regexp.MustCompile(`\A\{\s*"`)
	ourKey        = regexp.MustCompile(`(?im)(?:^[ \t]*|[{,]\s*)["']?(title|sursa_id|draft|published|publish)["']? *[:=] *(?:"([^"\n]*)"|'([^'\n]*)'|(.*?)[ ,]*(?: #.*)?$)`)
)

// guessEntries finds our keys in a block that does not parse.
func guessEntries(block []byte) (entries []entry) {
	for _, match := range ourKey.FindAllSubmatch(block[:min(len(block), maxMatterBytes)], -1) {
		entries = append(entries, entry{key: string(match[1]), value: string(slices.Concat(match[2:]...))})
	}
	return entries
}

// guessID looks all over a page that cannot be read, even if it is UTF-16 with no mark.
func guessID(text []byte) string {
	m, _ := matterOf(guessEntries(bytes.ReplaceAll(text[:min(len(text), maxMatterBytes)], []byte{0}, nil)))
	return m.id
}

func matterOf(entries []entry) (m matter, err error) {
	for _, e := range entries {
		key, value := strings.ToLower(e.key), strings.TrimSpace(e.value)
		switch key {
		case "title":
			if e.key == key || m.title == "" {
				m.title = value
			}
		case "sursa_id":
			m.id = value
		case "draft":
			m.isDraft = m.isDraft || isOneOf(value, "true", "yes", "on", "t", "y", "1")
		case "published": // to Jekyll and Hugo, an empty one is false
			m.isDraft = m.isDraft || isFalse(value) || e.isNull
		case "publish":
			m.isDraft = m.isDraft || isFalse(value)
		default:
			continue
		}
		m.hasOurKey = true
		if e.isList && key != "published" && key != "publish" {
			err = fmt.Errorf("%q is a list or a map; if it is meant as text, put it in quotes", e.key)
		}
	}
	return m, err
}

func isFalse(value string) bool { return isOneOf(value, "false", "no", "off", "f", "n", "0") }

func isOneOf(value string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(value))
}
