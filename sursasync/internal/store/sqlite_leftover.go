package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// leftoverOf returns the ending of a file beside path that SQLite would play into it: the
// journal of a commit that a kill cut short, or the write-ahead log of an earlier release.
func leftoverOf(path string) string {
	for _, ending := range []string{"-wal", "-journal"} {
		if startsWithData(path + ending) {
			return ending
		}
	}
	return ""
}

func startsWithData(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var first [1]byte
	_, _ = file.Read(first[:]) // an empty file leaves it zero
	return first[0] != 0
}

// rehearseRecovery tries it on a copy. SQLite cannot tell that the file has been
// replaced by a backup, and would ruin that.
func rehearseRecovery(ctx context.Context, path, leftover string) error {
	scratch := path + "-rehearsal"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	copied := filepath.Join(scratch, "ledger")
	if err := copyWithLeftover(copied, path); err != nil {
		return err
	}
	db, err := connectSQLite(copied)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err = checkSQLite(ctx, db); err == nil {
		err = checkOwnLeftover(path, copied, leftover)
	}
	if err != nil {
		return fmt.Errorf("%w; if you have put back a backup, remove the %s file beside it, which is not the backup's", err, leftover)
	}
	return nil
}

// checkOwnLeftover finds the leftover of a smaller ledger, which turns the file into that one and leaves no damage.
func checkOwnLeftover(path, recovered, leftover string) error {
	before, errBefore := readHeader(path)
	after, errAfter := readHeader(recovered)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	const keepsALog = 2
	isOwn := before.Commits-after.Commits <= 1 // a journal undoes one commit at most
	if leftover == "-wal" {
		isOwn = before.WriteVersion == keepsALog
	}
	if !isOwn {
		return errors.New("it would be overwritten with pages of another ledger")
	}
	return nil
}

// A header is the start of a SQLite file, as https://sqlite.org/fileformat.html lays it out.
type header struct {
	_            [18]byte
	WriteVersion byte
	_            [5]byte
	Commits      uint32
}

func readHeader(path string) (h header, err error) {
	file, err := os.Open(path)
	if err != nil {
		return h, err
	}
	defer file.Close()
	err = binary.Read(file, binary.BigEndian, &h)
	return h, err
}

func copyWithLeftover(to, from string) error {
	if leftover := leftoverOf(from); leftover != "" {
		if err := copyFile(to+leftover, from+leftover); err != nil {
			return err
		}
	}
	return copyFile(to, from)
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
