package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sursa-go/sursa/cmd/sursa/internal/markdown"
)

var (
	errTooLarge  = fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)
	errNotAFile  = errors.New("it is not a plain file")
	errLinkLeads = errors.New("it is a link that leads nowhere or out of the folder")
)

// readFile returns the start of a file that is too large, with its error.
func readFile(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name) // opening a named pipe would block
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errLinkLeads, err)
	case !info.Mode().IsRegular():
		return nil, errNotAFile
	case info.Size() <= MaxBytes:
		return root.ReadFile(name)
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, maxMatterBytes))
	return start, cmp.Or(err, errTooLarge)
}

// readPage reads the file called name, whose path as an id is pagePath.
func readPage(root *os.Root, name, pagePath string, s site) finding {
	found := finding{Record: Record{ID: pagePath, Path: pagePath, Place: pagePath}}
	raw, readErr := readFile(root, name)
	if readErr != nil && !errors.Is(readErr, errTooLarge) {
		found.Err = readErr
		if !errors.Is(readErr, errNotAFile) && !errors.Is(readErr, errLinkLeads) {
			found.ID = "" // it may have a sursa_id
		}
		return found
	}

	text := withLineFeeds(textOf(raw))
	m, body, matterErr := splitMatter(text, s.isMkDocs)
	found.ID = cmp.Or(m.id, pagePath)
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
			MDX: strings.EqualFold(path.Ext(name), ".mdx"), Obsidian: s.isVault, WantTitle: m.title == "",
			FirstLine: 1 + bytes.Count(text[:len(text)-len(body)], []byte("\n")),
		})
		found.Title = cmp.Or(m.title, page.Title, nameOf(pagePath, s))
		found.Body, found.hasTemplates, found.Err = page.Body, page.HasTemplates, err
	}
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
