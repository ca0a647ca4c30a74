package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa/cmd/sursa/internal/markdown"
)

// pageOf takes what readFile has returned for the page at a path.
func pageOf(raw []byte, readErr error, pagePath string, s site) finding {
	found := finding{Record: Record{ID: pagePath, Path: pagePath, Place: pagePath}}
	if readErr != nil && !errors.Is(readErr, errTooLarge) {
		found.Err = readErr
		found.isLink = errors.Is(readErr, errLinkLeads)
		if !found.isLink && !errors.Is(readErr, errNotAFile) {
			found.ID = "" // it may have a sursa_id
		}
		return found
	}

	text := withLineFeeds(textOf(raw))
	m, body, matterErr := splitMatter(text, s)
	switch {
	case m.isDraft && matterErr == nil:
		found.skipped = Draft
	case readErr != nil:
		found.Err = readErr
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		found.Err = errNotUTF8
	case matterErr != nil:
		found.Err = fmt.Errorf("its front matter cannot be read: %w", matterErr)
	default:
		page, err := markdown.Read(body, markdown.Options{
			MDX: strings.EqualFold(path.Ext(pagePath), ".mdx"), Obsidian: s.isVault, WantTitle: m.title == "",
			FirstLine: 1 + bytes.Count(text[:len(text)-len(body)], []byte("\n")),
		})
		found.Title = cmp.Or(m.title, page.Title, nameOf(pagePath, s))
		found.Body, found.hasTemplates, found.Err = page.Body, page.HasTemplates, err
	}
	if found.Err != nil && m.id == "" {
		m.id = guessID(text)
	}
	found.ID = cmp.Or(m.id, pagePath)
	return found
}

// withLineFeeds makes a checkout on Windows give the same cards.
func withLineFeeds(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

func nameOf(pagePath string, s site) string {
	name := strings.TrimSuffix(path.Base(pagePath), path.Ext(pagePath))
	if slices.Contains([]string{"index", "_index", "readme"}, strings.ToLower(name)) {
		return s.folderName
	}
	return name
}
