package markdown

import (
	"bytes"
	"regexp"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// indentedParser finds MkDocs' admonitions and tabs, footnotes and definitions. Their
// content is indented, and would otherwise pass for code and keep its comments.
type indentedParser struct{}

var indentedStart = regexp.MustCompile(`^(?:!!!|\?\?\?\+?|===[+!]*|\[\^[^\]]{1,100}\]:|:)[ \t]`)

func (indentedParser) Trigger() []byte                             { return []byte("!?=[:") }
func (indentedParser) CanInterruptParagraph() bool                 { return true }
func (indentedParser) CanAcceptIndentedLine() bool                 { return false }
func (indentedParser) Close(ast.Node, text.Reader, parser.Context) {}

func (indentedParser) Open(_ ast.Node, reader text.Reader, _ parser.Context) (ast.Node, parser.State) {
	line, _ := reader.PeekLine()
	start := bytes.TrimLeft(line, " \t")
	marker := indentedStart.Find(start[:min(len(start), 128)])
	if marker == nil {
		return nil, parser.NoChildren
	}
	reader.Advance(len(line) - len(bytes.TrimLeft(start[len(marker):], " \t")))
	return ast.NewBlockquote(), parser.HasChildren
}

func (indentedParser) Continue(_ ast.Node, reader text.Reader, _ parser.Context) parser.State {
	line, _ := reader.PeekLine()
	if util.IsBlank(line) {
		return parser.Continue | parser.HasChildren
	}
	position, padding := util.IndentPosition(line, reader.LineOffset(), 4)
	if position < 0 {
		return parser.Close
	}
	reader.AdvanceAndSetPadding(position, padding)
	return parser.Continue | parser.HasChildren
}

// mdxFenceParser finds fenced code, whose fences MDX allows at any indent.
type mdxFenceParser struct{}

type mdxFence struct {
	ast.CodeBlock
	fence []byte
}

func (mdxFenceParser) Trigger() []byte                             { return []byte("`~") }
func (mdxFenceParser) CanInterruptParagraph() bool                 { return true }
func (mdxFenceParser) CanAcceptIndentedLine() bool                 { return true }
func (mdxFenceParser) Close(ast.Node, text.Reader, parser.Context) {}

// cutFence splits a line after the backticks or tildes that start it.
func cutFence(reader text.Reader) (fence, rest []byte) {
	line, _ := reader.PeekLine()
	line = bytes.TrimSpace(line)
	rest = line
	if bytes.HasPrefix(line, []byte("```")) || bytes.HasPrefix(line, []byte("~~~")) {
		rest = bytes.TrimLeft(line, string(line[:1]))
	}
	return line[:len(line)-len(rest)], rest
}

func (mdxFenceParser) Open(_ ast.Node, reader text.Reader, _ parser.Context) (ast.Node, parser.State) {
	fence, rest := cutFence(reader)
	if len(fence) == 0 || (fence[0] == '`' && bytes.Contains(rest, []byte("`"))) {
		return nil, parser.NoChildren
	}
	reader.AdvanceToEOL()
	return &mdxFence{fence: fence}, parser.NoChildren
}

func (mdxFenceParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	fence, rest := cutFence(reader)
	reader.AdvanceToEOL()
	if opened, _ := node.(*mdxFence); len(rest) == 0 && bytes.HasPrefix(fence, opened.fence) {
		return parser.Close
	}
	return parser.Continue | parser.NoChildren
}
