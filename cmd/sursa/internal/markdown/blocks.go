package markdown

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var (
	readingKey = parser.NewContextKey()

	// These find only the blocks. The inline parsers take quadratic time on some text. HTML
	// is left as paragraphs, since most sites allow Markdown inside it.
	markdownBlocks = newBlockParser(parser.NewFencedCodeBlockParser(), indentedIfLayout{mdxFenceParser{}}, indentedIfLayout{opaqueParser{}}, indentedParser{},
		codeUnlessLayout{parser.NewCodeBlockParser()}, indentedIfLayout{countingTags{parser.NewParagraphParser()}})
	mdxBlocks = newBlockParser(mdxFenceParser{}, indentedIfLayout{opaqueParser{}}, indentedIfLayout{parser.NewParagraphParser()})
)

func newBlockParser(more ...parser.BlockParser) parser.Parser {
	common := []parser.BlockParser{
		parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), parser.NewListParser(), parser.NewListItemParser(),
		parser.NewATXHeadingParser(), parser.NewBlockquoteParser(),
	}
	var prioritized []util.PrioritizedValue
	for priority, p := range append(common, more...) {
		prioritized = append(prioritized, util.Prioritized(limited{p}, priority))
	}
	return parser.NewParser(parser.WithBlockParsers(prioritized...))
}

func readingOf(pc parser.Context) *reading {
	r, _ := pc.Get(readingKey).(*reading)
	return r
}

func (r *reading) parseBlocks() (blocks []block) {
	p, pc := markdownBlocks, parser.NewContext()
	if r.MDX {
		p = mdxBlocks
	}
	pc.Set(readingKey, r)
	document := p.Parse(stopping{text.NewReader(r.source), r}, parser.WithContext(pc))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		lines := node.Lines()
		if !entering || lines.Len() == 0 {
			return ast.WalkContinue, nil
		}
		if !node.IsRaw() {
			blocks = append(blocks, block{span{lines.At(0).Start, lines.At(lines.Len() - 1).Stop}, node})
		}
		return ast.WalkSkipChildren, nil
	})
	return blocks
}
