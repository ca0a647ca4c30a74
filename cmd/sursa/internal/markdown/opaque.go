package markdown

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// An opaque is an enclosure or a statement that starts a line. Nothing inside it starts a block.
type opaque struct {
	ast.BaseBlock
	end int
	// isHidden says that all of it is left out. Otherwise the scan decides.
	isHidden bool
}

var kindOpaque = ast.NewNodeKind("Opaque")

func (*opaque) Kind() ast.NodeKind { return kindOpaque }
func (*opaque) Dump([]byte, int)   {}

type opaqueParser struct{}

func (opaqueParser) Trigger() []byte                             { return []byte("<{%[ie") }
func (opaqueParser) CanInterruptParagraph() bool                 { return true }
func (opaqueParser) CanAcceptIndentedLine() bool                 { return false }
func (opaqueParser) Close(ast.Node, text.Reader, parser.Context) {}

func (p opaqueParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	r := readingOf(pc)
	_, position := reader.PeekLine()
	line := span{position.Stop - len(bytes.TrimLeft(r.source[position.Start:position.Stop], " \t")), position.Stop}
	mayBeStatement := r.MDX && parent.Parent() == nil && !ast.IsParagraph(pc.LastOpenedBlock().Node)

	var node *opaque
	switch {
	case line.start == line.end:
	case mayBeStatement && startsStatement(r.source[position.Start:]):
		node = r.statementAt(line.start)
	case r.source[line.start] == '[' && unusedLink.Match(r.source[line.start:line.end]):
		node = &opaque{end: line.end, isHidden: true}
	default:
		node = r.enclosureOn(line)
	}
	if node == nil {
		return nil, parser.NoChildren
	}
	p.Continue(node, reader, pc)
	return node, parser.NoChildren
}

// unusedLink is a definition that is only there to hold a comment, as in "[//]: # (text)".
var unusedLink = regexp.MustCompile(`\A\[(?://|(?i:comment|todo)|)\]: (?:#|<>) +[("'].*[)"']\s*\z`)

func (r *reading) statementAt(start int) *opaque {
	length, ends := statementLength(r.source[start:])
	if !ends {
		r.refuse(start, "the import or export statement never ends")
	}
	return &opaque{end: start + length, isHidden: true}
}

// enclosureOn returns nil unless one starts the line, and is more than a part of a paragraph.
func (r *reading) enclosureOn(line span) *opaque {
	kind, opener := r.enclosureAt(line.start)
	if kind == nil {
		return nil
	}
	closer, found := r.closerOf(kind, opener)
	if !found && kind.role == comment {
		r.refuse(line.start, fmt.Sprintf("the comment that starts with %s never ends", r.source[opener.start:opener.end]))
	}
	if !found || (closer.end <= line.end && !util.IsBlank(r.source[closer.end:line.end])) {
		return nil
	}
	return &opaque{end: closer.end}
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
