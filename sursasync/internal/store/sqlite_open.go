package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// OpenSQLite opens the ledger in a file, which it makes or upgrades if need be.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	name := fmt.Sprintf("the ledger %q", path)
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	s := &sqlite{gate: gate{path}, prepared: map[string]*sql.Stmt{}}
	var state schemaState
	err = s.pass(ctx, func() error {
		if err := prepareFile(ctx, path); err != nil {
			return err
		}
		s.db, err = connectSQLite(path)
		if err != nil {
			return err
		}
		if state, err = checkAndUpgrade(ctx, s.db); err != nil {
			return errors.Join(err, s.db.Close())
		}
		return nil
	})
	if err != nil {
		return nil, explainAccess(err)
	}
	return newStore(s, name, 1, state), nil
}

// locate makes the file's folder, and returns its one true name, so that all its names share their locks.
func locate(path string) (string, error) {
	if path == "" || path == ":memory:" || strings.Contains(path, "://") {
		return "", errors.New("it must be the path of a file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", errors.New("it is a folder; name a file in it")
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, os.MkdirAll(filepath.Dir(path), 0o700)
	}
	return filepath.EvalSymlinks(path)
}

// accessCodes are failures that say nothing against the file's content.
var accessCodes = []int{codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_PERM, codes.SQLITE_FULL, codes.SQLITE_IOERR}

func explainAccess(err error) error {
	cause, ok := errors.AsType[*driver.Error](err)
	switch {
	case ok && slices.Contains(accessCodes, cause.Code()&0xff):
		return fmt.Errorf("it or its folder cannot be written: %w", cause)
	case ok && cause.Code()&0xff == codes.SQLITE_BUSY:
		return fmt.Errorf("another program has it open, perhaps an earlier release; stop that first: %w", cause)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("it or its folder cannot be written: %w", err)
	}
	return err
}

// prepareFile makes the file if there is none, and refuses one that SQLite must not touch.
func prepareFile(ctx context.Context, path string) error {
	leftover := leftoverOf(path)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && leftover != "":
		return fmt.Errorf("the file is gone but its %s file is there; remove that, and then put back a backup or start a new ledger", leftover)
	case errors.Is(err, fs.ErrNotExist):
		return createSQLite(ctx, path)
	case err != nil:
		return err
	case info.Size() == 0:
		return errors.New("the file is empty, so it may be a ledger that was wiped; put back a backup, or remove it to start a new ledger")
	case leftover != "":
		return rehearseRecovery(ctx, path, leftover)
	}
	return nil
}

// checkSQLite reads the whole file, since damage could otherwise hide a key in silence.
func checkSQLite(ctx context.Context, db *sql.DB) (schemaState, error) {
	state, err := readSchema(ctx, transaction{querier: db})
	if err != nil {
		return state, err
	}
	// Not quick_check, which skips the order of the keys.
	var finding string
	err = db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&finding)
	switch {
	case ctx.Err() != nil:
		return state, ctx.Err()
	case err != nil:
		return state, fmt.Errorf("it is damaged: %w", err)
	case finding != "ok":
		return state, fmt.Errorf("it is damaged: %s", strings.Join(strings.Fields(finding), " "))
	}
	return state, nil
}

func checkAndUpgrade(ctx context.Context, db *sql.DB) (schemaState, error) {
	state, err := checkSQLite(ctx, db)
	if err != nil {
		return state, err
	}
	// Of the ways to end a journal, blanking its header has the quickest flush, and outlasts a power cut.
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = PERSIST"); err != nil || state.version == schemaVersion {
		return state, err
	}
	err = inTransaction(ctx, db, nil, func(tx *sql.Tx) error {
		state, err = upgrade(ctx, transaction{querier: tx}, sqliteSchema)
		return err
	})
	return state, err
}

// createSQLite leaves a whole ledger at path or none, whenever it is killed.
func createSQLite(ctx context.Context, path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+"-draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(draft.Close(), fillSQLite(ctx, draft.Name())); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		defer folder.Close()
		_ = folder.Sync() // makes the rename outlast a power cut, where the system can
	}
	return nil
}

func fillSQLite(ctx context.Context, path string) error {
	db, err := connectSQLite(path)
	if err != nil {
		return err
	}
	err = inTransaction(ctx, db, nil, func(tx *sql.Tx) error { return createSchema(ctx, transaction{querier: tx}, sqliteSchema) })
	return errors.Join(err, db.Close())
}
