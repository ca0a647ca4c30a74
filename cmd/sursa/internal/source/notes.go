package source

import (
	"path"
	"strings"
)

// A Reason is why a file was skipped.
type Reason string

// The reasons, as they appear in a summary.
const (
	Draft          Reason = "draft"
	Hidden         Reason = "hidden"
	NotContent     Reason = "not_content" // node_modules and lost+found
	Excluded       Reason = "excluded"
	Ignored        Reason = "ignored"
	OtherExtension Reason = "other_extension"
)

// Notes say what a folder held besides its pages.
type Notes struct {
	// Skipped counts files. A folder that was not entered counts as one.
	Skipped map[Reason]int
	// Extensions counts the files that were skipped as [OtherExtension].
	Extensions map[string]int
	// UsedPatterns has those of [Options.Exclude] that matched something.
	UsedPatterns map[string]bool
	// Templates counts the pages that hold a template or a shortcode.
	Templates int
}

// A finding is a record, or a file that is none.
type finding struct {
	Record
	skipped      Reason
	patterns     []string // that excluded it
	hasTemplates bool
	isLink       bool // that was not followed
}

func (n *Notes) add(f finding) {
	if n.Skipped == nil {
		n.Skipped, n.Extensions, n.UsedPatterns = map[Reason]int{}, map[string]int{}, map[string]bool{}
	}
	if f.hasTemplates {
		n.Templates++
	}
	if f.skipped != "" {
		n.Skipped[f.skipped]++
	}
	if f.skipped == OtherExtension {
		n.Extensions[strings.ToLower(path.Ext(f.Path))]++
	}
	for _, pattern := range f.patterns {
		n.UsedPatterns[pattern] = true
	}
}
