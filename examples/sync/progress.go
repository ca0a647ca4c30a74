package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on a terminal, and elsewhere a line every few seconds.
type progress struct {
	bar     *progressbar.ProgressBar
	out     io.Writer
	records int
	printed time.Time
}

func newProgress(out io.Writer, input *os.File) (*progress, error) {
	p := &progress{out: out, printed: time.Now()}
	if terminal, ok := out.(*os.File); !ok || !term.IsTerminal(int(terminal.Fd())) {
		return p, nil
	}
	total, err := countRecords(input)
	if total > 0 {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p, err
}

// countRecords returns 0 for a pipe, which cannot be read twice.
func countRecords(file *os.File) (total int, err error) {
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	for lines := scanLines(file); lines.Scan(); {
		if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			total++
		}
	}
	_, err = file.Seek(0, io.SeekStart)
	return total, err
}

func (p *progress) add() {
	if p.records++; p.bar != nil {
		_ = p.bar.Add(1) // a broken terminal must not stop the job
	} else if time.Since(p.printed) >= 5*time.Second {
		p.printed = time.Now()
		fmt.Fprintf(p.out, "%d records so far\n", p.records)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
