package store

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// newFileLock returns a lock that ends with its process. Its file is empty, and anyone
// may read it, so one that was made under sudo does not shut out the ledger's owner.
func newFileLock(path string) (*flock.Flock, error) {
	const readableByAll = 0o644
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, readableByAll)
	if err == nil {
		_ = file.Chmod(readableByAll) // in spite of the umask, where the system has modes
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return flock.New(path, flock.SetFlag(os.O_RDONLY)), nil
}

// A gate lets one statement at a time at a ledger's file, of all processes.
//
// SQLite's own locks will not do. A process loses them when any of its code closes the
// file, as after copying it. And a waiter only polls them, so a busy process keeps it out.
type gate struct{ path string }

func (g gate) pass(ctx context.Context, work func() error) error {
	// Whoever waits for the lock holds the queue, so the holder cannot come back in ahead of it.
	queue, err := lockOrWait(ctx, g.path+"-queue")
	if err != nil {
		return err
	}
	lock, err := lockOrWait(ctx, g.path+"-lock")
	_ = queue.Close()
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

func lockOrWait(ctx context.Context, path string) (*flock.Flock, error) {
	lock, err := newFileLock(path)
	if err != nil {
		return nil, err
	}
	if locked, err := lock.TryLock(); locked || err != nil {
		return lock, err
	}
	locked := make(chan error)
	go func() {
		select {
		case locked <- lock.Lock():
		case <-ctx.Done():
			_ = lock.Close()
		}
	}()
	select {
	case err := <-locked:
		return lock, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
