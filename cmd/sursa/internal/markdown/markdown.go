// Package markdown gives a page's text as its readers would see it, and its title. It takes linear time.
package markdown

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// Options describe a page.
type Options struct {
	MDX, Obsidian bool
	WantTitle     bool
	// FirstLine is the number that the text's first line has in its file.
	FirstLine int
}

// A Page is Markdown without its comments, and without MDX's import and export statements.
type Page struct {
	Body string
	// Title is the text of its first level 1 heading, if it has one.
	Title string
	// HasTemplates says that it has a template or a shortcode outside code.
	HasTemplates bool
}

// Read refuses a page that nests too deeply, or in which a comment or a statement never ends.
func Read(source []byte, options Options) (Page, error) {
	r := &reading{Options: options, source: source, closers: map[*enclosure]search{}}
	if !r.mayHideText() {
		if !options.WantTitle {
			return Page{Body: string(source)}, nil
		}
		if title := openingTitle(source); title != "" {
			return Page{Body: string(source), Title: title}, nil
		}
	}
	r.blocks = r.parseBlocks()
	for _, b := range r.blocks {
		if r.err == nil {
			r.scan(b)
		}
	}
	if r.err != nil {
		return Page{}, r.err
	}
	return Page{Body: r.visible(span{0, len(source)}), Title: r.title(), HasTemplates: r.hasTemplates}, nil
}

// A span is a stretch of the source.
type span struct{ start, end int }

// A block is a stretch of text that is not a block of code.
type block struct {
	span
	node ast.Node
}

// A reading is the work on one page.
type reading struct {
	Options
	source   []byte
	blocks   []block
	openTags int // of HTML or JSX, where the parser is
	steps    int // that the parser has taken
	err      error

	// closers has the last search for each kind, so that no text is searched twice.
	closers map[*enclosure]search

	scanned      int    // up to here
	rawUntil     int    // the end of Liquid's last raw block
	hidden       []span // in order
	headings     []heading
	hasTemplates bool
}

// mayHideText spares most pages the parser.
func (r *reading) mayHideText() bool {
	has := func(text string) bool { return bytes.Contains(r.source, []byte(text)) }
	return r.MDX || has("<!--") || has("{{") || has("{%") || has("/*") || has("]: #") || has("]: <>") || (r.Obsidian && has("%%"))
}

func (r *reading) refuse(at int, problem string) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %s", r.FirstLine+bytes.Count(r.source[:at], []byte("\n")), problem)
	}
}

// visible returns a stretch of the source without what is hidden in it.
func (r *reading) visible(s span) string {
	var text strings.Builder
	text.Grow(s.end - s.start)
	for _, hidden := range r.hidden {
		if hidden.end > s.start && hidden.start < s.end {
			text.Write(r.source[s.start:max(s.start, hidden.start)])
			s.start = min(hidden.end, s.end)
		}
	}
	text.Write(r.source[s.start:s.end])
	return text.String()
}
