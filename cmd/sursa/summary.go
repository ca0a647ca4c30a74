package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
)

// A summary is how a job ended. It has the counts of a mirror or of a batch, or neither if the job never began.
type summary struct {
	Type string `json:"type"`
	*mirrorCounts
	*batchCounts
	failures
	Skipped    map[source.Reason]int `json:"skipped,omitempty"`
	Extensions map[string]int        `json:"skipped_extensions,omitempty"`
	Templates  int                   `json:"templates,omitempty"`
	DryRun     bool                  `json:"dry_run,omitempty"`
	Simulated  bool                  `json:"simulated,omitempty"`
	Next       []step                `json:"next,omitempty"`
	Error      string                `json:"error,omitempty"`
	ExitStatus int                   `json:"exit_status"`

	// hasBegun says that a new job is in the ledger now, so that --new would be refused.
	hasBegun bool
}

type mirrorCounts struct {
	Created    int `json:"created"`
	Updated    int `json:"updated"`
	Unchanged  int `json:"unchanged"`
	Deleted    int `json:"deleted"`
	Withheld   int `json:"withheld"`
	Superseded int `json:"superseded"`
}

type batchCounts struct {
	Done int `json:"done"`
	// Recalled counts those of Done that the ledger had, and so were not sent.
	Recalled int `json:"recalled"`
}

type failures struct {
	NotDone int `json:"not_done"`
	Unknown int `json:"unknown"`
	NotSent int `json:"not_sent"`
}

// A step is something for a person to do.
type step struct {
	Advice  string `json:"advice"`
	Command string `json:"command,omitempty"`
}

func (s *summary) advise(advice, command string) { s.Next = append(s.Next, step{advice, command}) }

func (s *summary) note(notes source.Notes, patterns []string) {
	s.Skipped, s.Extensions, s.Templates = notes.Skipped, notes.Extensions, notes.Templates
	for _, pattern := range patterns {
		if !notes.UsedPatterns[pattern] {
			s.advise(fmt.Sprintf("--exclude %q named nothing. Paths are taken from inside the folder.", pattern), "")
		}
	}
}

func (o *output) printSummary(s *summary) {
	if o.asJSON {
		printJSON(o, s)
		return
	}
	if counts := s.counts(); counts != "" {
		o.printf("%s%s, %d not done, %d unknown, %d not sent", s.caveat(), counts, s.NotDone, s.Unknown, s.NotSent)
		if o.read.Load() == 0 && s.ExitStatus == exitDone {
			o.printf("The source has no records.")
		}
	}
	if s.batchCounts != nil && s.Recalled > 0 {
		o.printf("The ledger had %d of them as done, so those were not sent.", s.Recalled)
	}
	if len(s.Skipped) > 0 {
		o.printf("Skipped: %s.", s.describeSkipped())
	}
	if s.Templates > 0 {
		o.printf("Pages with templates or shortcodes, which are sent as they are written: %d.", s.Templates)
	}
	o.printSteps(s.Next)
}

func (o *output) printSteps(steps []step) {
	for _, next := range steps {
		o.printf("%s", next.Advice)
		if next.Command != "" {
			o.printf("    %s", next.Command)
		}
	}
}

func (s *summary) caveat() string {
	switch {
	case s.DryRun:
		return "A dry run, which changed nothing: "
	case s.Simulated:
		return "Simulated, so nothing was sent to Sursa: "
	}
	return ""
}

func (s *summary) counts() (text string) {
	if s.batchCounts != nil {
		return fmt.Sprintf("%d done", s.Done)
	}
	if s.mirrorCounts == nil {
		return ""
	}
	text = fmt.Sprintf("%d created, %d updated, %d unchanged, %d deleted, %d withheld", s.Created, s.Updated, s.Unchanged, s.Deleted, s.Withheld)
	if s.Superseded > 0 {
		text += fmt.Sprintf(", %d superseded", s.Superseded)
	}
	return text
}

var skipWords = map[source.Reason]string{
	source.Draft:          "in draft",
	source.Hidden:         "hidden",
	source.NotContent:     "called node_modules or lost+found",
	source.Excluded:       "named by --exclude",
	source.Ignored:        "named by a .gitignore",
	source.OtherExtension: "with another extension",
}

func (s *summary) describeSkipped() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(s.Skipped)) {
		part := fmt.Sprint(s.Skipped[reason], " ", skipWords[reason])
		if reason == source.OtherExtension {
			part += " (" + commonest(s.Extensions) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func commonest(extensions map[string]int) string {
	const shown = 8
	names := slices.SortedFunc(maps.Keys(extensions), func(a, b string) int { return cmp.Or(extensions[b]-extensions[a], strings.Compare(a, b)) })
	var parts []string
	for _, name := range names[:min(len(names), shown)] {
		parts = append(parts, fmt.Sprint(extensions[name], " ", cmp.Or(name, "with none")))
	}
	if len(names) > shown {
		parts = append(parts, "and more")
	}
	return strings.Join(parts, ", ")
}
