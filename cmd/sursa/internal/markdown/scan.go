package markdown

import (
	"bytes"
	"regexp"
	"slices"
)

// scan finds what is hidden in a block, and its headings and templates.
func (r *reading) scan(b block) {
	if b.end <= r.scanned {
		return
	}
	r.scanned = max(r.scanned, b.start)
	if o, ok := b.node.(*opaque); ok && o.isHidden {
		r.hide(span{r.scanned, o.end})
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

var (
	templateStart = regexp.MustCompile(`\A(\{%|\{\{[-<%\s\w.$/])`)
	blankLine     = regexp.MustCompile(`\n[ \t]*\n`)
)

func (r *reading) scanMarkup(b block) {
	at := r.scanned
	kind, opener := r.enclosureAt(at)
	// In MDX, two braces are an object.
	if r.source[at] == '{' && !r.MDX && (kind == nil || kind.role != comment) && templateStart.Match(r.source[at:min(at+3, len(r.source))]) {
		r.noteTemplate(at)
		r.scanned++ // so that Hugo's "{{/*" is not taken for the start of MDX's comment
	}
	r.scanned++
	if kind == nil || kind.role == rawHTML {
		r.noteHTMLHeading(at)
		return
	}
	closer, found := r.closerOf(kind, opener)
	o, _ := b.node.(*opaque)
	// One that starts a line runs to its closer, even past the end of its list or quote.
	leavesParagraph := closer.start >= b.end && (o == nil || o.end != closer.end)
	switch {
	case !found, leavesParagraph && r.isStray(kind, opener, closer):
		r.scanned = opener.end
	case kind == htmlComment && leavesParagraph && blankLine.Match(r.source[at:closer.start]):
		r.refuse(at, "a comment starts inside a paragraph and ends in another, so a site shows it; start it on a line of its own, or write &lt;!-- if it is text")
		r.scanned = closer.end
	case kind.role == comment:
		r.hide(span{at, closer.end})
	default:
		r.scanned = closer.end
	}
}

func (r *reading) noteTemplate(at int) {
	r.hasTemplates = true
	if opener, found := r.openerAt(liquidRaw, at); found {
		closer, _ := r.closerOf(liquidRaw, opener)
		r.rawUntil = closer.end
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
