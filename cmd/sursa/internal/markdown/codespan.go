package markdown

import "bytes"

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
