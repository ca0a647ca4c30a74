package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursasync"
)

// takeOverImport gives a mirror the cards of the import with its name.
func (m *mirroring) takeOverImport(ctx context.Context, known bool) error {
	for key, err := range m.mirror.Ledger.Keys(ctx, keyParts(m.name)...) {
		if err != nil {
			return err
		}
		m.mirror.ImportedAs = keyParts(m.name)
		if known {
			break
		}
		m.importKeys[key] = true
	}
	if m.mirror.ImportedAs != nil || known || m.simulate {
		return nil
	}
	ticket, err := loadTicket(m.name, "")
	if ticket != nil {
		return fmt.Errorf(`the import %q began with a ticket file, and the ledger does not have its cards, so the mirror would make them again; run "sursa import" first`, m.name)
	}
	return err
}

func (m *mirroring) crossOffImported(id string) {
	if len(m.importKeys) > 0 {
		key, _ := sursa.DeriveKey(append(keyParts(m.name), id)...) // an empty id has none
		delete(m.importKeys, key)
	}
}

// listLeftOfImport names the cards that no run of the mirror will meet, such as those of drafts.
func (m *mirroring) listLeftOfImport(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(m.importKeys)) {
		entry, err := m.mirror.Ledger.Load(ctx, key)
		if err != nil {
			return err
		}
		if entry.State == sursa.LedgerDone {
			m.summary.advise(fmt.Sprintf("The import made the card %s for %s, which the source does not have now. The mirror leaves it alone, so delete it in Sursa if it should go.", entry.ID, key), "")
		}
	}
	return nil
}

func hasImport(ctx context.Context, ledger *sursasync.Ledger, name string) (bool, error) {
	for _, err := range ledger.Keys(ctx, keyParts(name)...) {
		return err == nil, err
	}
	return false, nil
}

// adviseOnTakeOver gives the whole command, since with another ledger the mirror would make every card again.
func (i *importing) adviseOnTakeOver(path string) {
	var flags []string
	if i.successor == nil {
		flags = append(flags, "--new")
	}
	for _, pattern := range i.sourceOptions.Exclude {
		flags = append(flags, "--exclude", quote(pattern))
	}
	if i.sourceOptions.NoIgnore {
		flags = append(flags, "--no-ignore")
	}
	i.summary.advise("Some records have been edited since they were imported. To send edits, change to this, which takes over the import's cards:",
		i.commandLine(i.accountName(), []string{"mirror", i.name, path}, flags...))
}
