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

// loadTicket returns the ticket of an import that began without a ledger, or nil. Any of its
// records may have been sent since the ticket's date. The file and its default path are stored formats.
func loadTicket(importName, path string) (*sursa.Ticket, error) {
	key, err := sursa.DeriveKey(importName)
	if err != nil {
		return nil, err
	}
	if path == "" {
		folder, err := configFolder()
		if err != nil {
			return nil, nil // so no ticket can have been saved there
		}
		path = filepath.Join(folder, key+".ticket")
	}
	saved, err := os.ReadFile(path)
	var ticket sursa.Ticket
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
	case json.Unmarshal(saved, &ticket) != nil || ticket.FirstAttemptAt.IsZero() || ticket.Credential == "":
		err = errors.New("it is damaged")
	case ticket.Key != key:
		err = fmt.Errorf("it is for the import %q", ticket.Key)
	default:
		return &ticket, nil
	}
	return nil, fmt.Errorf("refusing to run without the ticket %q of the import %q, since that could make duplicates: %w", path, importName, err)
}
