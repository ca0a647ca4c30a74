package markdown

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	renderer "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
)

// These bound the work of the inline parsers. A longer heading is no title.
const maxHeadingBytes, maxHeadings = 2000, 8

// A heading is the inside of one of level 1.
type heading struct {
	span
	isHTML bool
}

func (r *reading) wantsHeading() bool { return r.WantTitle && len(r.headings) < maxHeadings }

func (r *reading) noteHeading(b block) {
	if h, ok := b.node.(*ast.Heading); ok && h.Level == 1 && h.Parent().Parent() == nil && r.wantsHeading() {
		r.headings = append(r.headings, heading{span: b.span})
	}
}

var (
	htmlHeadingStart = regexp.MustCompile(`\A<[hH]1[\s>]`)
	htmlHeading      = regexp.MustCompile(`(?is)\A<h1.*?</h1\s*>`)
)

func (r *reading) noteHTMLHeading(at int) {
	if r.wantsHeading() && htmlHeadingStart.Match(r.source[at:min(at+4, len(r.source))]) {
		whole := htmlHeading.Find(r.source[at:min(at+maxHeadingBytes, len(r.source))])
		r.headings = append(r.headings, heading{span{at, at + len(whole)}, true})
	}
}

// title passes over a heading that has no text, such as a logo.
func (r *reading) title() (title string) {
	for _, h := range r.headings {
		if h.isHTML {
			title = textOfHTML(r.visible(h.span))
		} else {
			title = textOfHeading(r.visible(h.span), r.source)
		}
		if title != "" {
			break
		}
	}
	return title
}

// openingTitle finds the title of a page that starts with it, as most do.
func openingTitle(source []byte) string {
	line, _, _ := bytes.Cut(bytes.TrimLeft(source, "\n"), []byte("\n"))
	inside, ok := bytes.CutPrefix(line, []byte("# "))
	if !ok {
		return ""
	}
	return textOfHeading(closingHashes.ReplaceAllString(string(inside[:min(len(inside), maxHeadingBytes+1)]), ""), source)
}

var (
	closingHashes = regexp.MustCompile(`(^|\s)#+\s*$`)
	// anchor is the "{#id}" or "{: .class}" that sites allow at the end of a heading.
	anchor  = regexp.MustCompile(`(\\?\{#|\s\{:?\s*[#.])[^{}]*\}$`)
	inlines = goldmark.New(goldmark.WithRendererOptions(renderer.WithUnsafe()))
)

func textOfHeading(inside string, source []byte) string {
	if len(inside) > maxHeadingBytes {
		return ""
	}
	inside = strings.TrimSpace(anchor.ReplaceAllString(oneLine(inside), ""))
	if !strings.ContainsAny(inside, "\\`*_[<&") {
		return inside
	}
	pc := parser.NewContext()
	if strings.Contains(inside, "[") {
		addLinkLabels(pc, source)
	}
	var rendered strings.Builder
	_ = inlines.Convert([]byte("# "+inside+" #"), &rendered, parser.WithContext(pc)) // a Builder cannot fail
	return textOfHTML(rendered.String())
}

// addLinkLabels lets a heading use the links that its page defines, as badges do.
func addLinkLabels(pc parser.Context, source []byte) {
	for line := range bytes.Lines(source) {
		if label, _, found := bytes.Cut(line, []byte("]:")); found && bytes.HasPrefix(label, []byte("[")) {
			pc.AddReference(parser.NewReference(label[1:], nil, nil))
		}
	}
}

func textOfHTML(markup string) string {
	var text strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for tokens.Next() != html.ErrorToken {
		raw := string(tokens.Raw())
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			text.WriteString(token.Data)
		case token.Data == "br":
			text.WriteString(" ")
		case token.Type == html.StartTagToken && token.DataAtom == 0 && !strings.Contains(markup, "</"+raw[1:1+len(token.Data)]):
			text.WriteString(raw) // as in "Vec<T>"
		}
	}
	return oneLine(text.String())
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
