package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sursa-go/sursa"
)

// progress is a line that is redrawn on a terminal, and elsewhere written every few seconds. The output's mu guards it.
type progress struct {
	onTerminal bool
	timer      *time.Timer // nil once it has stopped
	began      time.Time
	activity   string
	drawn      int // the width of the line on the terminal
	// announced has, for each kind of wait, when the last one that was announced ends.
	announced map[string]time.Time
}

func (o *output) startProgress() {
	o.mu.Lock()
	defer o.mu.Unlock()
	file, isFile := o.stderr.(*os.File)
	o.onTerminal = isFile && term.IsTerminal(int(file.Fd()))
	o.began, o.announced = time.Now(), map[string]time.Time{}
	o.timer = time.AfterFunc(o.interval(), o.drawProgress)
}

func (p *progress) interval() time.Duration {
	if p.onTerminal {
		return 100 * time.Millisecond
	}
	return 10 * time.Second
}

// doing names what takes the time, other than records.
func (o *output) doing(activity string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.activity = activity
}

func (o *output) drawProgress() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		return
	}
	o.timer.Reset(o.interval())
	line := o.activity
	if read := o.read.Load(); read > 0 {
		line = fmt.Sprintf("%d read, %d done, %d failed", read, o.done.Load(), o.failed.Load())
	}
	if line == "" {
		return
	}
	line = fmt.Sprintf("%s (%v)", line, time.Since(o.began).Round(time.Second))
	if !o.onTerminal {
		fmt.Fprintln(o.stderr, line)
		return
	}
	fmt.Fprintf(o.stderr, "\r%-*s", o.drawn, line)
	o.drawn = max(o.drawn, len(line))
}

// clearProgress uses no escape codes, which not every console has.
func (o *output) clearProgress() {
	if o.drawn > 0 {
		fmt.Fprint(o.stderr, "\r"+strings.Repeat(" ", o.drawn)+"\r")
		o.drawn = 0
	}
}

func (o *output) stopProgress() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clearProgress()
	o.timer.Stop()
	o.timer = nil
}

func (o *output) observer() sursa.Observer {
	return sursa.Observer{
		OnWait: func(_ context.Context, operation string, wait time.Duration) {
			if operation == "mirror.lock" {
				o.announceWait(wait, "to see whether the mirror's last run is still alive")
			} else {
				o.announceWait(wait, "because an earlier write to the same card may still arrive")
			}
		},
		OnAttempt: func(_ context.Context, a sursa.Attempt) {
			if a.WillRetry {
				o.announceWait(a.Wait, "to try again, after a request ended with "+a.Reason)
			}
		},
	}
}

// announceWait says once what many workers wait for.
func (o *output) announceWait(wait time.Duration, why string) {
	const quiet = 10 * time.Second
	o.mu.Lock()
	isNews := wait >= time.Second && time.Now().Add(wait).After(o.announced[why].Add(quiet))
	if isNews {
		o.announced[why] = time.Now().Add(wait)
	}
	o.mu.Unlock()
	if isNews {
		o.notef("Waiting up to %v %s.", wait.Round(time.Second), why)
	}
}
