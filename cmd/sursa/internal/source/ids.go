package source

import (
	"errors"
	"fmt"
	"path"
	"slices"
)

// pageIDs sees to it that no page takes the card of another.
type pageIDs struct {
	// paths has, for each id, those of the pages that claim it.
	paths map[string][]string
	// named are the pages with a sursa_id. They wait until all are known, since one may be a copy of another.
	named []Record
	// unreadable has the paths of the files that could not be read, and says which of them are links.
	unreadable map[string]bool
	hasLink    bool
}

func newPageIDs() *pageIDs {
	return &pageIDs{paths: map[string][]string{}, unreadable: map[string]bool{}}
}

// add returns the page, unless it must wait for [pageIDs.rest].
func (p *pageIDs) add(f finding) (r Record, ready bool) {
	if f.Err != nil {
		p.unreadable[f.Path] = f.isLink
		p.hasLink = p.hasLink || f.isLink
	}
	if f.ID == "" {
		return f.Record, true
	}
	p.paths[f.ID] = append(p.paths[f.ID], f.Path)
	if f.ID != f.Path {
		p.named = append(p.named, f.Record)
		return Record{}, false
	}
	if slices.Index(p.paths[f.ID], f.Path) < len(p.paths[f.ID])-1 {
		f.Err = errors.New("another file has the same name in another Unicode form; rename one of them")
	}
	return f.Record, true
}

func (p *pageIDs) rest() []Record {
	for i, r := range p.named {
		rivals := p.paths[r.ID]
		if len(rivals) == 1 || r.Err != nil {
			continue
		}
		rival := rivals[0]
		if rival == r.Path {
			rival = rivals[1]
		}
		p.named[i].Err = fmt.Errorf("it has the same id as %q; give one of them another sursa_id", rival)
		p.unreadable[r.Path] = false
	}
	return p.named
}

// HasUnreadable reports a folder in which something could not be read.
func (s *Source) HasUnreadable() bool { return len(s.pages.unreadable) > 0 }

// MayHide reports an id that [Source.Records] has not yielded, but that something unreadable may have had.
func (s *Source) MayHide(id string) bool {
	p := s.pages
	if len(p.paths[id]) > 0 {
		return false
	}
	if _, isItsPath := p.unreadable[id]; isItsPath {
		return true // before it got a sursa_id
	}
	for folder := path.Dir(id); folder != "." && folder != "/"; folder = path.Dir(folder) {
		if isLink := p.unreadable[folder]; isLink {
			return true
		}
	}
	return p.hasLink && !isPageName(id) // a sursa_id
}
