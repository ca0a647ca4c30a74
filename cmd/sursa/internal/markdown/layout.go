package markdown

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// indentIsLayout reports that indenting a line does not make it code. That holds in MDX, and inside a tag.
func (r *reading) indentIsLayout() bool { return r.MDX || r.openTags > 0 }

type codeUnlessLayout struct{ parser.BlockParser }

func (c codeUnlessLayout) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if readingOf(pc).indentIsLayout() {
		return nil, parser.NoChildren
	}
	return c.BlockParser.Open(parent, reader, pc)
}

type indentedIfLayout struct{ parser.BlockParser }

func (indentedIfLayout) CanAcceptIndentedLine() bool { return true }

func (i indentedIfLayout) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if pc.BlockIndent() > 3 && !readingOf(pc).indentIsLayout() {
		return nil, parser.NoChildren
	}
	return i.BlockParser.Open(parent, reader, pc)
}

// countingTags is a parser of paragraphs that follows the tags on lines that start with one.
type countingTags struct{ parser.BlockParser }

func (c countingTags) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	readingOf(pc).countTags(reader)
	return c.BlockParser.Open(parent, reader, pc)
}

func (c countingTags) Continue(node ast.Node, reader text.Reader, pc parser.Context) parser.State {
	readingOf(pc).countTags(reader)
	return c.BlockParser.Continue(node, reader, pc)
}

var (
	tag          = regexp.MustCompile(`<(/?)([A-Za-z][\w.-]*)(?:\s[^<>]*)?(?:>|$)`)
	needNoCloser = []string{"br", "hr", "img", "input", "link", "meta", "source", "col", "wbr"}
)

func (r *reading) countTags(reader text.Reader) {
	const mostOnALine = 100
	line, _ := reader.PeekLine()
	if line = bytes.TrimSpace(line); !bytes.HasPrefix(line, []byte("<")) {
		return
	}
	for _, match := range tag.FindAllSubmatch(line, mostOnALine) {
		switch {
		case len(match[1]) > 0:
			r.openTags = max(r.openTags-1, 0)
		case !bytes.HasSuffix(match[0], []byte("/>")) && !slices.Contains(needNoCloser, string(match[2])):
			r.openTags++
		}
	}
}
