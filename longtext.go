package sursa

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A card's text is nearly all that a job sends and gets back, and the library's
// rune-by-rune quoting and unquoting of it was over half of a large call. These
// copy the runs between escapes instead. Fuzz tests hold them to the same results.

// marshalTextCard takes valid UTF-8.
func marshalTextCard(card TextCardParams) []byte {
	size := len(card.Title) + len(card.BodyMarkdown)
	body := bytes.NewBuffer(make([]byte, 0, size+size/16+64))
	body.WriteString(`{"title":"`)
	_, _ = escaper.WriteString(body, card.Title)
	body.WriteString(`","body_markdown":"`)
	_, _ = escaper.WriteString(body, card.BodyMarkdown)
	body.WriteString(`"}`)
	return body.Bytes()
}

// escaper holds the library's escapes. Only ASCII has any.
var escaper = func() *strings.Replacer {
	var pairs []string
	for r := range rune(utf8.RuneSelf) {
		quoted, _ := jsontext.AppendQuote(nil, string(r))
		if escaped := quoted[1 : len(quoted)-1]; len(escaped) > 1 {
			pairs = append(pairs, string(r), string(escaped))
		}
	}
	return strings.NewReplacer(pairs...)
}()

// stringIn returns "" unless value, which the library has checked, is a JSON string.
func stringIn(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	const shortEscapes, theirBytes = `n"\/trbf`, "\n\"\\/\t\r\b\f"
	rest := value[1 : len(value)-1]
	var text strings.Builder
	text.Grow(len(rest))
	var quoted, unquoted []byte
	for start := bytes.IndexByte(rest, '\\'); start >= 0; start = bytes.IndexByte(rest, '\\') {
		text.Write(rest[:start])
		if i := strings.IndexByte(shortEscapes, rest[start+1]); i >= 0 {
			text.WriteByte(theirBytes[i])
			rest = rest[start+2:]
			continue
		}
		end := start
		for bytes.HasPrefix(rest[end:], []byte(`\u`)) { // together, for surrogate pairs
			end += len(`\u0000`)
		}
		quoted = append(append(append(quoted[:0], '"'), rest[start:end]...), '"')
		unquoted, _ = jsontext.AppendUnquote(unquoted[:0], quoted) // half a pair is replaced
		text.Write(unquoted)
		rest = rest[end:]
	}
	text.Write(rest)
	if !utf8.ValidString(text.String()) {
		return string([]rune(text.String())) // replaces each bad byte, as encoding/json does
	}
	return text.String()
}
