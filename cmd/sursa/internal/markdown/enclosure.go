package markdown

import "regexp"

// An enclosure is a kind of text that runs from an opener to a closer, whatever is between them.
type enclosure struct {
	role           role
	opener, closer *regexp.Regexp
	// overlap is how much of the opener may belong to the closer too, as in "<!-->".
	overlap int
}

type role int

const (
	comment role = iota // left out
	code                // kept, with any comments in it
	rawHTML             // it has no headings or fences, but its comments are hidden
)

func newEnclosure(role role, opener, closer string) *enclosure {
	return &enclosure{role: role, opener: regexp.MustCompile(`\A` + opener), closer: regexp.MustCompile(closer)}
}

// longestOpener bounds the work at each character that may start one.
const longestOpener = 128

var (
	htmlComment     = &enclosure{role: comment, opener: regexp.MustCompile(`\A<!--`), closer: regexp.MustCompile(`-->`), overlap: 2}
	obsidianComment = newEnclosure(comment, `%%`, `%%`)
	// Docusaurus hides this in .md too. Its closer ends with a brace unless it is part of an expression.
	mdxComment    = newEnclosure(comment, `\{\s*/\*`, `\*/\s*[^/\s]`)
	liquidComment = newEnclosure(comment, `\{%-?\s*comment\b[^%]*%\}`, `\{%-?\s*endcomment\s*-?%\}`)
	// liquidRaw only turns Liquid's own tags into text.
	liquidRaw = newEnclosure(code, `\{%-?\s*raw\s*-?%\}`, `\{%-?\s*endraw\s*-?%\}`)

	// enclosures are by their first character.
	enclosures = map[byte][]*enclosure{
		'%': {obsidianComment},
		'<': {htmlComment, newEnclosure(rawHTML, `<(?:pre|script|style)[\s>]`, `</(?:pre|script|style)>`)},
		'{': {
			mdxComment, liquidComment,
			newEnclosure(code, `\{%-?\s*highlight\s`, `\{%-?\s*endhighlight\s*-?%\}`),  // Jekyll
			newEnclosure(code, `\{\{<\s*highlight\s`, `\{\{<\s*/\s*highlight\s*>\}\}`), // Hugo
		},
	}
)

func (r *reading) openerAt(kind *enclosure, at int) (opener span, found bool) {
	length := len(kind.opener.Find(r.source[at:min(at+longestOpener, len(r.source))]))
	return span{at, at + length}, length > 0
}

func (r *reading) enclosureAt(at int) (*enclosure, span) {
	for _, kind := range enclosures[r.source[at]] {
		opener, found := r.openerAt(kind, at)
		switch {
		case !found:
		case kind == obsidianComment && !r.Obsidian:
		case kind == liquidComment && at < r.rawUntil:
		case kind == mdxComment && r.isInExpression(opener):
		default:
			return kind, opener
		}
	}
	return nil, span{}
}

func (r *reading) isInExpression(opener span) bool {
	closer, found := r.closerOf(mdxComment, opener)
	return found && r.source[closer.end-1] != '}'
}

// A search is where one for a closer began, and what it found: the zero span if there was none.
type search struct {
	from  int
	found span
}

func (r *reading) closerOf(kind *enclosure, opener span) (closer span, found bool) {
	from := opener.end - kind.overlap
	last, searched := r.closers[kind]
	if !searched || from < last.from || (last.found.end > 0 && from > last.found.start) {
		last = search{from: from}
		if match := kind.closer.FindIndex(r.source[from:]); match != nil {
			last.found = span{from + match[0], from + match[1]}
		}
		r.closers[kind] = last
	}
	return last.found, last.found.end > 0
}
