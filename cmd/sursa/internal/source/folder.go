package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/unicode/norm"
)

// A walk goes through a folder, and decides which files are pages.
type walk struct {
	Options
	root    *os.Root // so that no link can send a file from outside the folder
	ignored *gitignore.Matcher
	submit  submitter
	// reading counts the pages that still need root.
	reading sync.WaitGroup
}

var errStopped = errors.New("no more pages are wanted")

func readFolder(folder string, options Options, submit submitter) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	w := &walk{Options: options, root: root, ignored: gitignore.New(""), submit: submit}
	defer w.reading.Wait()
	return w.enter(".", siteAround(folder))
}

func (w *walk) enter(folder string, s site) error {
	// Such a record has no id, since any page could be in the folder.
	fail := func(err error) error {
		return w.start(func() finding { return finding{Record: Record{Place: folder + "/", Err: err}} })
	}
	entries, err := fs.ReadDir(w.root.FS(), folder)
	if err != nil {
		return fail(fmt.Errorf("the folder cannot be listed; mend that, or leave it out with --exclude: %w", err))
	}
	s.notice(entries)
	for _, entry := range entries {
		if entry.Name() == ".gitignore" && !w.NoIgnore {
			if err := w.obeyIgnoreFile(folder, entry); err != nil {
				return fail(err)
			}
		}
	}
	for _, entry := range entries {
		if err := w.visit(path.Join(folder, entry.Name()), entry, s); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) obeyIgnoreFile(folder string, entry fs.DirEntry) error {
	patterns, err := readFile(w.root, path.Join(folder, entry.Name()), entry)
	if err != nil {
		return fmt.Errorf("its .gitignore cannot be read, so none of it was sent; mend that, or give --no-ignore: %w", err)
	}
	if folder == "." {
		folder = ""
	}
	w.ignored.AddPatterns(norm.NFC.Bytes(textOf(patterns)), norm.NFC.String(folder))
	return nil
}

func (w *walk) visit(name string, entry fs.DirEntry, s site) error {
	// macOS may spell a name in another form.
	found := finding{Record: Record{Path: norm.NFC.String(strings.ToValidUTF8(name, "\uFFFD"))}}
	found.ID, found.Place = found.Path, found.Path
	isLinkToFolder := entry.Type() == fs.ModeSymlink && isFolder(filepath.Join(w.root.Name(), name))
	found.patterns = w.excluding(found.Path)

	switch base := entry.Name(); {
	case len(found.patterns) > 0:
		found.skipped = Excluded
	case strings.HasPrefix(base, "."):
		found.skipped = Hidden
	case base == "node_modules", base == "lost+found":
		found.skipped = NotContent
	case w.ignored.MatchPath(found.Path, entry.IsDir() || isLinkToFolder):
		found.skipped = Ignored
	case entry.IsDir():
		s.folderName, s.drafts = path.Base(found.Path), s.drafts || base == "_drafts"
		return w.enter(name, s)
	case isLinkToFolder:
		found.isLink = true
		found.Err = errors.New("it is a link to a folder, which is not followed; copy the folder in, or leave it out with --exclude")
	case !isPageName(base):
		found.skipped = OtherExtension
	case s.drafts:
		found.skipped = Draft
	case !utf8.ValidString(name):
		found.Err = errors.New("its name is not UTF-8; rename it")
	default:
		return w.start(func() finding {
			raw, err := readFile(w.root, name, entry)
			return pageOf(raw, err, found.Path, s)
		})
	}
	return w.start(func() finding { return found })
}

func (w *walk) start(work func() finding) error {
	w.reading.Add(1)
	started := w.submit(func() []finding {
		defer w.reading.Done()
		return []finding{work()}
	})
	if !started {
		w.reading.Done()
		return errStopped
	}
	return nil
}

func isPageName(name string) bool {
	return slices.Contains([]string{".md", ".markdown", ".mdx"}, strings.ToLower(path.Ext(name)))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// excluding returns the patterns that name a path. One with no slash inside it applies at any depth.
func (w *walk) excluding(name string) (patterns []string) {
	for _, pattern := range w.Exclude {
		glob := norm.NFC.String(strings.TrimSuffix(filepath.ToSlash(pattern), "/"))
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		if doublestar.MatchUnvalidated(strings.TrimPrefix(path.Clean(glob), "/"), name) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// CheckPattern refuses one that [Options.Exclude] cannot use.
func CheckPattern(pattern string) error {
	if pattern == "" || !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
		return fmt.Errorf("%q is not a valid pattern", pattern)
	}
	return nil
}
