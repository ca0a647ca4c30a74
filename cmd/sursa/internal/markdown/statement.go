package markdown

import (
	"bytes"
	"unicode"
)

func startsStatement(line []byte) bool {
	return bytes.HasPrefix(line, []byte("import ")) || bytes.HasPrefix(line, []byte("export "))
}

// statementLength measures MDX's import and export statements, with the blank line after
// them. As in MDX, they end at the first blank line where the JavaScript is whole.
func statementLength(text []byte) (length int, ends bool) {
	depth := 0
	for at := 0; at < len(text); at++ {
		rest := text[at:]
		switch c := rest[0]; {
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		case c == '\n' && depth <= 0:
			if next := bytes.TrimLeft(rest[1:], " \t"); len(next) > 0 && next[0] == '\n' {
				return len(text) - len(next) + 1, true
			}
		case c == '`' && text[at-1] != '>': // not JSX's text
			at += quotedLength(rest, false)
		case (c == '"' || c == '\'') && !unicode.IsLetter(rune(text[at-1])): // not the apostrophe in JSX's "don't"
			at += quotedLength(rest, true)
		case bytes.HasPrefix(rest, []byte("//")) && text[at-1] != ':': // nor a URL in JSX
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			at += len(comment) - 1
		case bytes.HasPrefix(rest, []byte("/*")) && bytes.IndexByte([]byte(" \t\n{([,;"), text[at-1]) >= 0: // nor its "src/*.js"
			comment, _, _ := bytes.Cut(rest, []byte("*/"))
			at += len(comment) + 1
		}
		if at >= len(text) { // a quote or a comment is still open
			return len(text), false
		}
	}
	return len(text), depth <= 0
}

// quotedLength returns how far on the quote that starts text is closed, or else its line or the text ends.
func quotedLength(text []byte, oneLine bool) int {
	for at := 1; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\':
			at++
		case c == text[0]:
			return at
		case c == '\n' && oneLine:
			return at - 1
		}
	}
	return len(text)
}
