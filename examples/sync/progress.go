package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on a terminal, and elsewhere a line every few seconds.
type progress struct {
	stdout, stderr io.Writer

	mu      sync.Mutex
	bar     *progressbar.ProgressBar
	records int
	printed time.Time
}

func newProgress(ctx context.Context, stdout, stderr io.Writer, s source) *progress {
	p := &progress{stdout: stdout, stderr: stderr, printed: time.Now()}
	terminal, ok := stderr.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) || (!s.info.Mode().IsRegular() && !s.info.IsDir()) { // a pipe cannot be read twice
		return p
	}
	total := 0
	_ = s.read(func(record) bool { total++; return ctx.Err() == nil }) // the job itself reports any error
	if total > 0 {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p
}

func (p *progress) counting(records iter.Seq2[record, error]) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for r, err := range records {
			if !yield(r, err) {
				return
			}
			p.add()
		}
	}
}

func (p *progress) add() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.records++; p.bar != nil {
		_ = p.bar.Add(1) // a broken terminal must not stop the job
	} else if time.Since(p.printed) >= 5*time.Second {
		p.printed = time.Now()
		fmt.Fprintf(p.stderr, "%d records so far\n", p.records)
	}
}

func (p *progress) printf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintf(p.stdout, format, args...)
}
