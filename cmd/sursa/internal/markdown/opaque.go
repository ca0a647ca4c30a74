package markdown

import (
	"bytes"
	"fmt"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// An opaque is a comment or a statement that starts a line. Nothing inside it starts a block.
type opaque struct {
	ast.BaseBlock
	end         int
	isStatement bool
}

var kindOpaque = ast.NewNodeKind("Opaque")

func (*opaque) Kind() ast.NodeKind { return kindOpaque }
func (*opaque) Dump([]byte, int)   {}

type opaqueParser struct{}

func (opaqueParser) Trigger() []byte                             { return []byte("<{%ie") }
func (opaqueParser) CanInterruptParagraph() bool                 { return true }
func (opaqueParser) CanAcceptIndentedLine() bool                 { return false }
func (opaqueParser) Close(ast.Node, text.Reader, parser.Context) {}

func (p opaqueParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	r := readingOf(pc)
	_, line := reader.PeekLine()
	start := line.Stop - len(bytes.TrimLeft(r.source[line.Start:line.Stop], " \t"))
	if start == line.Stop {
		return nil, parser.NoChildren
	}
	node := new(opaque)
	if kind, opener := r.enclosureAt(start); kind != nil {
		closer, found := r.closerOf(kind, opener)
		if !found && kind.isComment {
			r.refuse(start, fmt.Sprintf("the comment that starts with %s never ends", r.source[opener.start:opener.end]))
		}
		if !found || (closer.end <= line.Stop && !util.IsBlank(r.source[closer.end:line.Stop])) { // it is part of a paragraph
			return nil, parser.NoChildren
		}
		node.end = closer.end
	} else if r.MDX && parent.Parent() == nil && !ast.IsParagraph(pc.LastOpenedBlock().Node) && startsStatement(r.source[line.Start:]) {
		length, ends := statementLength(r.source[start:])
		if !ends {
			r.refuse(start, "the import or export statement never ends")
		}
		node.end, node.isStatement = start+length, true
	} else {
		return nil, parser.NoChildren
	}
	p.Continue(node, reader, pc)
	return node, parser.NoChildren
}

func (opaqueParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	_, line := reader.PeekLine()
	if o, _ := node.(*opaque); line.Start >= o.end {
		return parser.Close
	}
	node.Lines().Append(line)
	reader.AdvanceToEOL()
	return parser.Continue | parser.NoChildren
}
