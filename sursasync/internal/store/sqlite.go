package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// A sqlite is a ledger in a file. It has a rollback journal and no write-ahead log, so
// the file itself holds every commit, and no lock outlasts a statement.
type sqlite struct {
	db *sql.DB
	gate
	prepared map[string]*sql.Stmt // used only inside the gate
	// snapshot is the folder of the copy that a read-only store works on.
	snapshot string
}

func connectSQLite(path string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"mode":    {"rw"},
		"_txlock": {"immediate"},
		// The timeout is for other programs, which do not use the gate.
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", statementTimeout.Milliseconds()), "synchronous(FULL)", "fullfsync(1)", "journal_size_limit(4194304)"},
	}.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func (s *sqlite) run(ctx context.Context, statement string, args []any, read func(*sql.Rows) error) error {
	return s.pass(ctx, func() (err error) {
		prepared := s.prepared[statement]
		if prepared == nil {
			if prepared, err = s.db.PrepareContext(ctx, statement); err != nil {
				return err
			}
			s.prepared[statement] = prepared
		}
		// A statement is short, and the driver drops a connection that is interrupted, with its settings.
		rows, err := prepared.QueryContext(context.WithoutCancel(ctx), args...)
		if err != nil {
			return err
		}
		return read(rows)
	})
}

func (*sqlite) given() string { return "json_each(?) AS given" }

func (*sqlite) join(table, condition string) string {
	return " LEFT JOIN " + table + " ON " + condition
}

func (*sqlite) longestPage() int { return firstPage }

func (*sqlite) skipLocked() string { return "" }

func (s *sqlite) lockFile(name string) (unlock func(), sure bool, err error) {
	lock, err := newFileLock(s.path + "-lock-" + name)
	if err != nil {
		return nil, false, err
	}
	if locked, err := lock.TryLock(); err != nil {
		return nil, false, err
	} else if !locked {
		return nil, false, ErrLocked
	}
	return func() { _ = lock.Close() }, true, nil
}

func (s *sqlite) release() error { return errors.Join(s.db.Close(), s.removeSnapshot()) }
