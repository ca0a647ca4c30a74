// Package source reads the records of a job from a JSON file, a stream of JSON or a folder of Markdown.
package source

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sursa-go/sursa/internal/wire"
)

// MaxBytes is the most that a record or a page may have. It is the client's limit for a request.
const MaxBytes = wire.MaxBodyBytes

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark")

// A Record is one card's content.
type Record struct {
	// ID is empty if the record is too damaged to tell which one it is.
	ID          string
	Title, Body string
	// Path is a page's place in its folder, which is its ID unless it has a sursa_id.
	Path string
	// Place says where it is, such as "line 7".
	Place string
	// Err is why it cannot be read. The source goes on with the others.
	Err error
}

// Options say which files of a folder to leave out.
type Options struct {
	Exclude  []string
	NoIgnore bool
}

// A Source can be read once.
type Source struct {
	read     reader
	isFolder bool
	notes    Notes
	pages    *pageIDs
}

// Open checks that there is a source at path, and reads none of it. The path "-" is stdin.
func Open(path string, stdin io.Reader, options Options) (*Source, error) {
	s := &Source{pages: newPageIDs()}
	if path == "-" {
		s.read = func(submit submitter) error { return readJSON(stdin, submit) }
		return s, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	s.isFolder = info.IsDir()
	s.read = func(submit submitter) error {
		if s.isFolder {
			return readFolder(path, options, submit)
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return readJSON(file, submit)
	}
	return s, nil
}

// IsFolder reports whether the records are pages.
func (s *Source) IsFolder() bool { return s.isFolder }

// Notes are whole once [Source.Records] has ended.
func (s *Source) Notes() Notes { return s.notes }

// Records yields the records. An error of its own ends it, and means that some may be missing.
func (s *Source) Records(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		ahead := 1
		if s.isFolder {
			ahead = 8 // one page can take as long as many others
		}
		for found, err := range inOrder(ctx, s.read, ahead) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			s.notes.add(found)
			r, ready := found.Record, found.skipped == ""
			if ready && s.isFolder {
				r, ready = s.pages.add(found)
			}
			if ready && !yield(r, nil) {
				return
			}
		}
		for _, r := range s.pages.rest() {
			if !yield(r, nil) {
				return
			}
		}
	}
}

// asText decodes UTF-16, and drops a byte-order mark.
func asText(raw io.Reader) io.Reader {
	return transform.NewReader(raw, unicode.BOMOverride(transform.Nop))
}

func textOf(raw []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // it replaces what it cannot decode
	return text
}
