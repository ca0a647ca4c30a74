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

// OpenSQLite opens the ledger in a file.
func OpenSQLite(ctx context.Context, path string, mode Mode) (*Store, error) {
	name := fmt.Sprintf("the ledger %q", path)
	path, err := locate(path, mode)
	if err != nil {
		return nil, err
	}
	s := &sqlite{gate: gate{path}, prepared: map[string]*sql.Stmt{}}
	if mode == ReadOnly {
		err = s.moveToSnapshot(ctx)
	}
	var state schemaState
	if err == nil {
		state, err = s.open(ctx)
	}
	if err != nil {
		return nil, errors.Join(explainAccess(err), s.removeSnapshot())
	}
	return newStore(mode.guard(s), name, 1, state), nil
}

func (s *sqlite) open(ctx context.Context) (state schemaState, err error) {
	err = s.pass(ctx, func() error {
		if err := prepareFile(ctx, s.path); err != nil {
			return err
		}
		s.db, err = connectSQLite(s.path)
		if err != nil {
			return err
		}
		if state, err = checkAndUpgrade(ctx, s.db); err != nil {
			return errors.Join(err, s.db.Close())
		}
		return nil
	})
	return state, err
}

// locate makes the file's folder, and returns its one true name, so that all its names share their locks.
func locate(path string, mode Mode) (string, error) {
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
		if mode != Create {
			return "", ErrNoLedger
		}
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
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = PERSIST"); err != nil {
		return state, err
	}
	err = inTransaction(ctx, db, nil, func(sqlTx *sql.Tx) error {
		tx := transaction{querier: sqlTx}
		if state, err = upgrade(ctx, tx, sqliteSchema); err != nil {
			return err
		}
		return tx.exec(ctx, witnesses)
	})
	return state, err
}

// witnesses are indexes that no query needs. The integrity check compares each with its table, and so finds
// a row that has been lost, as from a file that was parted from its journal. The other tables have indexes anyway.
const witnesses = `CREATE INDEX IF NOT EXISTS sursa_keys_witness ON sursa_keys (key);
CREATE INDEX IF NOT EXISTS sursa_webhooks_witness ON sursa_webhooks (key);
CREATE INDEX IF NOT EXISTS sursa_members_witness ON sursa_members (position)`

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
