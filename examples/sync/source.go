package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sursa-go/sursa"
)

const (
	maxRecordBytes = 32 << 20 // the client's limit for a request
	notUTF8        = "the text is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark"
)

type record struct {
	place   string // such as "line 7"
	id      string
	params  sursa.TextCardParams
	problem error // why it cannot be sent; the job goes on with the others
}

type source struct {
	path string
	info os.FileInfo
}

func openSource(path string) (s source, err error) {
	if s.path, err = filepath.Abs(path); err == nil { // so that an error shows where "go run -C" looked
		s.info, err = os.Stat(s.path)
	}
	return s, err
}

// records reads in a goroutine of its own, so that an idle pipe cannot hold the job when ctx ends.
func (s source) records(ctx context.Context) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var readErr error
		read := make(chan record, 32)
		go func() {
			defer close(read)
			readErr = s.read(func(r record) bool {
				select {
				case read <- r:
					return true
				case <-ctx.Done():
					return false
				}
			})
		}()
		for {
			select {
			case <-ctx.Done():
				return
			case r, more := <-read:
				if !more && readErr != nil {
					yield(record{}, readErr)
				}
				if !more || !yield(r, nil) {
					return
				}
			}
		}
	}
}

func (s source) read(emit func(record) bool) error {
	if s.info.IsDir() {
		return readMarkdown(s.path, emit)
	}
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.info.Mode().IsRegular() { // a pipe's records must not wait for more
		return readJSON(fullReads{asText(file)}, emit)
	}
	return readJSON(asText(file), emit)
}

func asText(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// fullReads fills each buffer. The text comes 4 KiB at a time, and both JSON
// readers go over the whole of an unfinished record after every read.
type fullReads struct{ io.Reader }

func (r fullReads) Read(p []byte) (int, error) {
	n, err := io.ReadFull(r.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}
