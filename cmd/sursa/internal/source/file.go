package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	errTooLarge  = fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)
	errNotAFile  = errors.New("it is not a plain file")
	errLinkLeads = errors.New("it is a link that leads nowhere or out of the folder")
)

// readFile returns the start of a file that is too large, with its error.
func readFile(root *os.Root, name string, entry fs.DirEntry) ([]byte, error) {
	file, err := openFile(root, name, entry)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		start, err := io.ReadAll(io.LimitReader(file, maxMatterBytes))
		return start, cmp.Or(err, errTooLarge)
	}
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(file)
	return content.Bytes(), err
}

func openFile(root *os.Root, name string, entry fs.DirEntry) (*os.File, error) {
	if entry.Type().IsRegular() { // no link has led to it, and root takes a system call for each folder on the way
		return os.Open(filepath.Join(root.Name(), name))
	}
	info, err := root.Stat(name)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errLinkLeads, err)
	case !info.Mode().IsRegular(): // opening a named pipe would block
		return nil, errNotAFile
	}
	return root.Open(name)
}
