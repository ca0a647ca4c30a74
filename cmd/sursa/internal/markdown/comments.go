package markdown

import (
	"bytes"
	"regexp"
	"slices"
)

// An enclosure is a kind of text that runs from an opener to a closer, whatever is between them.
type enclosure struct {
	opener, closer *regexp.Regexp
	// isComment is false for code, whose comments stay.
	isComment bool
	// overlap is how much of the opener may belong to the closer too, as in "<!-->".
	overlap int
}

func newEnclosure(opener, closer string, isComment bool) *enclosure {
	return &enclosure{opener: regexp.MustCompile(`\A` + opener), closer: regexp.MustCompile(closer), isComment: isComment}
}

// longestOpener bounds the work at each character that may start one.
const longestOpener = 64

var (
	htmlComment     = &enclosure{opener: regexp.MustCompile(`\A<!--`), closer: regexp.MustCompile(`-->`), isComment: true, overlap: 2}
	obsidianComment = newEnclosure(`%%`, `%%`, true)
	inBraces        = []*enclosure{
		newEnclosure(`\{\s*/\*`, `\*/\s*\}`, true),                                  // MDX, and .md on Docusaurus
		newEnclosure(`\{%-?\s*comment\s*-?%\}`, `\{%-?\s*endcomment\s*-?%\}`, true), // Jekyll
		newEnclosure(`\{%-?\s*highlight\s`, `\{%-?\s*endhighlight\s*-?%\}`, false),
		newEnclosure(`\{\{<\s*highlight\s`, `\{\{<\s*/\s*highlight\s*>\}\}`, false), // Hugo
	}
)

func (r *reading) enclosureAt(at int) (*enclosure, span) {
	var kinds []*enclosure
	switch c := r.source[at]; {
	case c == '<':
		kinds = []*enclosure{htmlComment}
	case c == '%' && r.Obsidian:
		kinds = []*enclosure{obsidianComment}
	case c == '{':
		kinds = inBraces
	}
	for _, kind := range kinds {
		if opener := kind.opener.Find(r.source[at:min(at+longestOpener, len(r.source))]); opener != nil {
			return kind, span{at, at + len(opener)}
		}
	}
	return nil, span{}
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

// scan finds what is hidden in a block, and its headings and templates.
func (r *reading) scan(b block) {
	if b.end <= r.scanned {
		return
	}
	r.scanned = max(r.scanned, b.start)
	if statement, ok := b.node.(*opaque); ok && statement.isStatement {
		r.hide(span{r.scanned, statement.end})
		return
	}
	r.noteHeading(b)
	var code codeSpans
	for r.scanned < b.end {
		skipped := bytes.IndexAny(r.source[r.scanned:b.end], "\\`<{%")
		if skipped < 0 {
			r.scanned = b.end
			return
		}
		r.scanned += skipped
		switch r.source[r.scanned] {
		case '\\':
			r.scanned += 2
		case '`':
			r.scanned = code.skip(r.source[:b.end], r.scanned)
		default:
			r.scanMarkup(b)
		}
	}
}

var templateStart = regexp.MustCompile(`\A(\{%|\{\{[-<%\s\w.$/])`)

func (r *reading) scanMarkup(b block) {
	at := r.scanned
	kind, opener := r.enclosureAt(at)
	// In MDX, two braces are an object.
	if r.source[at] == '{' && !r.MDX && (kind == nil || !kind.isComment) && templateStart.Match(r.source[at:min(at+3, len(r.source))]) {
		r.hasTemplates = true
		r.scanned++ // so that Hugo's "{{/*" is not taken for the start of MDX's comment
	}
	r.scanned++
	if kind == nil {
		r.noteHTMLHeading(at)
		return
	}
	closer, found := r.closerOf(kind, opener)
	switch {
	case !found, closer.start >= b.end && r.isStray(kind, opener, closer):
		r.scanned = opener.end
	case kind.isComment:
		r.hide(span{at, closer.end})
	default:
		r.scanned = closer.end
	}
}

// isStray reports an opener in the middle of a paragraph that is only text: the closer is in code, or is another's.
func (r *reading) isStray(kind *enclosure, opener, closer span) bool {
	_, inText := slices.BinarySearchFunc(r.blocks, closer.start, func(b block, at int) int {
		switch {
		case b.end <= at:
			return -1
		case b.start > at:
			return 1
		}
		return 0
	})
	return !inText || (kind == htmlComment && bytes.Contains(r.source[opener.end:closer.start], []byte("<!--")))
}

func (r *reading) hide(s span) {
	r.hidden = append(r.hidden, s)
	r.scanned = s.end
}

// codeSpans has, for each length, where the last such run of backticks in a block starts.
type codeSpans map[int]int

// skip returns the end of the code span that starts at a place, or of its backticks if nothing closes it.
func (c *codeSpans) skip(text []byte, at int) int {
	opener := nextBackticks(text, at)
	if *c == nil {
		*c = codeSpans{}
		for run := opener; run.end > 0; run = nextBackticks(text, run.end) {
			(*c)[run.end-run.start] = run.start
		}
	}
	length := opener.end - opener.start
	if (*c)[length] < opener.end {
		return opener.end
	}
	run := nextBackticks(text, opener.end)
	for run.end-run.start != length {
		run = nextBackticks(text, run.end)
	}
	return run.end
}

func nextBackticks(text []byte, from int) span {
	skipped := bytes.IndexByte(text[from:], '`')
	if skipped < 0 {
		return span{}
	}
	start := from + skipped
	return span{start, len(text) - len(bytes.TrimLeft(text[start:], "`"))}
}
