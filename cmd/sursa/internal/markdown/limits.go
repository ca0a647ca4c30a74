package markdown

import (
	"fmt"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// The parser's time and memory grow with lines times depth, and with the number of blocks.
const (
	maxDepth = 64
	maxSteps = 1_000_000
)

// stopping skips to the end of a page that has been refused.
type stopping struct {
	text.Reader
	reading *reading
}

func (s stopping) AdvanceLine() {
	if end := len(s.Source()); s.reading.err != nil {
		line, _ := s.Position()
		s.SetPosition(line, text.NewSegment(end, end))
	}
	s.Reader.AdvanceLine()
}

// limited refuses a page that would cost too much.
type limited struct{ parser.BlockParser }

func (l limited) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	r := readingOf(pc)
	_, position := reader.Position()
	if len(pc.OpenedBlocks()) > maxDepth && depthOf(parent) > maxDepth {
		r.refuse(position.Start, "its quotes or lists are nested too deeply")
	}
	if r.err != nil {
		return nil, parser.NoChildren
	}
	node, state := l.BlockParser.Open(parent, reader, pc)
	if node != nil {
		r.step(position.Start)
	}
	return node, state
}

func (l limited) Continue(node ast.Node, reader text.Reader, pc parser.Context) parser.State {
	_, position := reader.Position()
	readingOf(pc).step(position.Start)
	return l.BlockParser.Continue(node, reader, pc)
}

func depthOf(node ast.Node) (depth int) {
	for ; node.Parent() != nil; node = node.Parent() {
		depth++
	}
	return depth
}

func (r *reading) step(at int) {
	if r.steps++; r.steps == maxSteps {
		r.refuse(at, fmt.Sprintf("it has too many lines and blocks: over %d by here", maxSteps))
	}
}
