package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sursa-go/sursa"
)

// loadOrSaveTicket returns the ticket of an import, if it is still safe to send
// under. By default it is found by the import's name, so that moving or
// exporting the file again does not lose it.
func loadOrSaveTicket(client *sursa.Client, importName, path string) (ticket sursa.Ticket, err error) {
	key, err := sursa.DeriveKey(importName)
	if err != nil {
		return ticket, err
	}
	if path == "" {
		folder, err := os.UserConfigDir()
		if err != nil {
			return ticket, fmt.Errorf("name a file for the ticket with -ticket: %w", err)
		}
		path = filepath.Join(folder, "sursa-sync", key+".ticket")
	}

	saved, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		ticket = client.NewTicket(key)
		return ticket, saveTicket(path, ticket)
	case err != nil:
		return ticket, err
	case json.Unmarshal(saved, &ticket) != nil || ticket.FirstAttemptAt.IsZero() || ticket.Credential == "":
		err = errors.New("the ticket is damaged")
	case ticket.Key != key:
		err = fmt.Errorf("the ticket is for the import %q", ticket.Key)
	default:
		err = client.CheckTicket(ticket)
	}
	if err != nil {
		return ticket, fmt.Errorf("refusing to restart the import %q, which could make duplicates: %w. "+
			"Check in Sursa which cards exist, and import the rest under a new name. The ticket is %s", importName, err, path)
	}
	return ticket, nil
}

// saveTicket leaves a whole ticket on disk or none, whenever it is killed.
func saveTicket(path string, ticket sursa.Ticket) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, ".ticket-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(ticket), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(folder); err == nil {
		defer dir.Close()
		_ = dir.Sync() // makes the rename outlast a power cut, where the system can
	}
	return nil
}
