package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// OpenSQLite opens the ledger in a file, which it makes or upgrades if need be.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	db, err := openSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	return newStore(db, fmt.Sprintf("the ledger %q", path), sqliteReaders, 1), nil // SQLite has one writer at a time
}

const sqliteReaders = 3

type sqlite struct {
	db   *sql.DB
	path string

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

// accessCodes are failures that say nothing against the file's content.
var accessCodes = []int{codes.SQLITE_CANTOPEN, codes.SQLITE_READONLY, codes.SQLITE_PERM, codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_BUSY}

func openSQLite(ctx context.Context, path string) (_ *sqlite, err error) {
	if path == "" || path == ":memory:" || strings.Contains(path, "://") {
		return nil, errors.New("it must be the path of a file")
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createSQLite(ctx, path); err != nil {
			return nil, err
		}
	}
	if path, err = filepath.EvalSymlinks(path); err != nil { // so that all its names share their locks
		return nil, err
	}
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, errors.New("it is a folder; name a file in it")
	} else if info.Size() == 0 {
		return nil, errors.New("the file is empty, so it may be a ledger that was wiped; restore it, or remove it to start a new ledger")
	}
	db, err := connectSQLite(path)
	if err != nil {
		return nil, err
	}
	version, err := readVersion(ctx, db)
	if err == nil {
		err = checkSQLite(ctx, db)
	}
	if err == nil && version < schemaVersion {
		err = inTransaction(ctx, db, nil, func(tx *sql.Tx) error { return upgrade(ctx, tx, sqliteSchema) })
	}
	if cause, ok := errors.AsType[*driver.Error](err); ok && slices.Contains(accessCodes, cause.Code()&0xff) {
		err = fmt.Errorf("it or its folder cannot be written: %w", cause)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &sqlite{db: db, path: path, prepared: map[string]*sql.Stmt{}}, nil
}

func connectSQLite(path string) (*sql.DB, error) {
	const connections = sqliteReaders + 1
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"mode":    {"rw"},
		"_txlock": {"immediate"},
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", statementTimeout.Milliseconds()), "synchronous(FULL)", "fullfsync(1)"},
	}.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

// checkSQLite reads the whole file, since damage could otherwise hide a key in silence.
func checkSQLite(ctx context.Context, db *sql.DB) error {
	var finding string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&finding); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	} else if finding != "ok" {
		return fmt.Errorf("it is damaged: %s", strings.Join(strings.Fields(finding), " "))
	}
	// A copy made with VACUUM INTO has lost this mode, which lets processes share the file.
	_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
	return err
}

// createSQLite leaves a whole ledger at path or none, whenever it is killed.
func createSQLite(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creating := flock.New(path + "-lock")
	if _, err := creating.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer creating.Close()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err // another process has made it
	}
	if _, err := os.Stat(path + "-wal"); err == nil {
		return errors.New("the file is gone but its -wal file is there; restore it, or remove that too to start a new ledger")
	}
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
	err = inTransaction(ctx, db, nil, func(tx *sql.Tx) error { return createSchema(ctx, tx, sqliteSchema) })
	if err == nil {
		err = checkSQLite(ctx, db)
	}
	return errors.Join(err, db.Close())
}

func (s *sqlite) query(ctx context.Context, statement string, args []any) (*sql.Rows, error) {
	prepared, err := s.prepare(ctx, statement)
	if err != nil {
		return nil, err
	}
	return prepared.QueryContext(ctx, args...)
}

// prepare keeps every statement. There are only a few dozen.
func (s *sqlite) prepare(ctx context.Context, statement string) (prepared *sql.Stmt, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if prepared = s.prepared[statement]; prepared == nil {
		if prepared, err = s.db.PrepareContext(ctx, statement); err == nil {
			s.prepared[statement] = prepared
		}
	}
	return prepared, err
}

func (*sqlite) given() string { return "json_each(?) AS given" }

func (*sqlite) join(table, condition string) string {
	return " LEFT JOIN " + table + " ON " + condition
}

func (s *sqlite) lockFile(name string) (unlock func(), sure bool, err error) {
	file := flock.New(s.path + "-lock-" + name)
	if locked, err := file.TryLock(); err != nil {
		return nil, false, err
	} else if !locked {
		return nil, false, ErrLocked
	}
	return func() { _ = file.Close() }, true, nil
}

func (s *sqlite) release() error { return s.db.Close() }
