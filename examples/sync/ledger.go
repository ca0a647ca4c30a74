package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// useLedger opens the job's ledger and gives it a client that uses it.
func (j *job) useLedger(ctx context.Context) (closeLedger func(), err error) {
	if closeLedger, err = j.openLedger(ctx); err != nil {
		return nil, err
	}
	empty, err := j.ledger.IsEmpty(ctx)
	if empty && !j.rehearsal {
		fmt.Fprintf(j.stderr, "Starting a new ledger in %s. If this job has run before, its ledger is missing, and an import makes every card again.\n", j.ledgerName())
	}
	if err == nil {
		j.client, err = sursa.NewClient(append(j.clientOptions, sursa.WithLedger(j.ledger))...)
	}
	if err == nil && j.adopt {
		err = j.ledger.Adopt(ctx, j.client)
	}
	if err != nil {
		closeLedger()
	}
	return closeLedger, err
}

func (j *job) openLedger(ctx context.Context) (closeLedger func(), err error) {
	var store *sursasync.Ledger
	if j.onPostgres() {
		db, openErr := sql.Open("pgx", j.ledgerPlace)
		if openErr != nil {
			return nil, openErr
		}
		db.SetMaxIdleConns(4)
		closeLedger = func() { _ = db.Close() }
		store, err = sursasync.OpenPostgresLedger(ctx, db)
	} else {
		store, closeLedger, err = j.openLedgerFile(ctx)
	}
	if err != nil {
		closeLedger()
		return nil, err
	}
	j.ledger = store.Account(trialPrefix(j.baseURL) + j.account)
	return closeLedger, nil
}

func (j *job) openLedgerFile(ctx context.Context) (store *sursasync.Ledger, closeLedger func(), err error) {
	closeLedger = func() {}
	if strings.HasPrefix(j.ledgerPlace, "~") || strings.Contains(j.ledgerPlace, "://") || strings.Contains(j.ledgerPlace, "host=") {
		return nil, closeLedger, errors.New(`-ledger must be a path without "~", or a URL that starts with postgres://`)
	}
	if j.ledgerPlace == "" {
		ticket, err := j.ticketFile()
		if err != nil {
			return nil, closeLedger, fmt.Errorf("name a place for the ledger with -ledger: %w", err)
		}
		j.ledgerPlace = filepath.Join(filepath.Dir(ticket), "sursa.db")
	}
	if j.ledgerPlace, err = filepath.Abs(j.ledgerPlace); err != nil {
		return nil, closeLedger, err
	}
	path, scratch := j.ledgerPlace, ""
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && (j.mirror.DryRun || j.path == "") { // which must start no ledger
		if scratch, err = os.MkdirTemp("", "sursa-sync-"); err != nil {
			return nil, closeLedger, err
		}
		path = filepath.Join(scratch, "sursa.db")
	}
	store, err = sursasync.OpenLedger(ctx, path)
	return store, func() {
		if store != nil {
			_ = store.Close()
		}
		_ = os.RemoveAll(scratch)
	}, err
}

func (j *job) onPostgres() bool {
	return strings.HasPrefix(j.ledgerPlace, "postgres://") || strings.HasPrefix(j.ledgerPlace, "postgresql://")
}

func (j *job) ledgerName() string {
	if j.onPostgres() {
		return "PostgreSQL" // its URL may hold a password
	}
	return fmt.Sprintf("%q", j.ledgerPlace)
}

// trialPrefix gives each server on loopback an account of its own, so that a trial
// can neither block a later run against Sursa nor make it skip records.
func trialPrefix(baseURL string) string {
	u, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil {
		return ""
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost") {
		return "trial on " + strings.ToLower(u.Host) + "/"
	}
	return ""
}

func (j *job) ticketFile() (string, error) {
	if j.ticketPath != "" {
		return j.ticketPath, nil
	}
	folder, err := os.UserConfigDir()
	key, _ := sursa.DeriveKey(j.importName) // a mirror has none, and needs only the folder
	return filepath.Join(folder, "sursa-sync", key+".ticket"), err
}

// loadTicket returns the ticket of an import that began without a ledger, or nil.
// Any of its records may have been sent since the ticket's date.
func (j *job) loadTicket() (*sursa.Ticket, error) {
	path, err := j.ticketFile()
	if err != nil {
		return nil, nil // with no config folder, it cannot have saved one there
	}
	saved, err := os.ReadFile(path)
	var ticket sursa.Ticket
	switch key, _ := sursa.DeriveKey(j.importName); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
	case json.Unmarshal(saved, &ticket) != nil || ticket.FirstAttemptAt.IsZero() || ticket.Credential == "":
		err = errors.New("it is damaged")
	case ticket.Key != key:
		err = fmt.Errorf("it is for the import %q", ticket.Key)
	}
	if err != nil {
		return nil, fmt.Errorf("refusing to run the import %q without its ticket %q, since that could make duplicates: %w", j.importName, path, err)
	}
	if err := j.client.CheckTicket(ticket); err != nil {
		fmt.Fprintf(j.stderr, "The import has the ticket %q, so it is refusing to send records that the ledger has no verdict on: %v.\n", path, err)
	}
	return &ticket, nil
}

func (j *job) listUnknown(ctx context.Context) error {
	command := "go run -C examples ./sync"
	if !strings.Contains(os.Args[0], "go-build") {
		command = quote(os.Args[0])
	}
	command += " -base-url " + quote(j.baseURL) + " -ledger " + map[bool]string{true: `"$POSTGRES_URL"`, false: quote(j.ledgerPlace)}[j.onPostgres()]
	if j.account != "" {
		command += " -account " + quote(j.account)
	}
	prefix, _ := sursa.DeriveKey(j.importName, "record")
	heading := "\nThe outcome of these writes is unknown. Running the import again within 24 hours, under the same API key, finds out.\n" +
		"After that, look for each card in Sursa, run one of its two commands, and run the import again.\n"
	for entry, err := range j.ledger.Unknown(ctx) {
		if err != nil {
			return err
		}
		if strings.HasPrefix(entry.Key, prefix[:min(len(prefix), 190)]) { // a long key keeps that much
			fmt.Fprintf(j.stdout, "%s%s, first sent %s\n  if it is there: %s -mark-done %s\n  if it is not:   %[4]s -mark-not-done %[6]s\n",
				heading, entry.Key, entry.FirstAttemptAt.Format("2006-01-02 15:04 MST"), command, quote(entry.Key+"=CARD_ID"), quote(entry.Key))
			heading = ""
		}
	}
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (j *job) mark(ctx context.Context) error {
	key, cardID, _ := strings.Cut(j.markDone, "=") // a derived key has no "="
	if j.markDone != "" && (cardID == "" || cardID == "CARD_ID" || j.markNotDone != "") {
		return errors.New("give either -mark-not-done KEY or -mark-done KEY=CARD_ID, with the card's own id in place of CARD_ID")
	}
	closeLedger, err := j.openLedger(ctx)
	if err != nil {
		return err
	}
	defer closeLedger()
	if j.markDone != "" {
		err = j.ledger.MarkDone(ctx, key, cardID)
	} else {
		err = j.ledger.MarkNotDone(ctx, j.markNotDone)
	}
	if err == nil {
		fmt.Fprintf(j.stdout, "Marked %q. Run the import again to finish it.\n", cmp.Or(key, j.markNotDone))
	}
	return err
}
