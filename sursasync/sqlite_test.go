//go:build unix

package sursasync_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return content
}

func doneKeys(t *testing.T, ledger *sursasync.Ledger, n int) (done int) {
	t.Helper()
	for i := range n {
		entry, err := ledger.Load(t.Context(), "article:"+strconv.Itoa(i))
		expect.NoError(t, err)
		if entry.State == sursa.LedgerDone {
			done++
		}
	}
	return done
}

// Each flip is in a key of the table's root page, where it sends lookups down the wrong branch.
func TestAFlippedBitHidesNoKey(t *testing.T) {
	const keys = 2000
	path := filepath.Join(t.TempDir(), "sursa.db")
	ledger := open(t, path)
	_, _, err := importAll(t.Context(), sursatest.New(t).Client(t, sursa.WithLedger(ledger)), keys)
	expect.NoError(t, err)
	expect.NoError(t, ledger.Close())
	var root, size int
	expect.NoError(t, direct(t, path).QueryRowContext(t.Context(), "SELECT rootpage, (SELECT page_size FROM pragma_page_size) FROM sqlite_schema WHERE name = 'sursa_keys'").Scan(&root, &size))

	whole := readFile(t, path)
	page := whole[(root-1)*size : root*size]
	page[bytes.LastIndex(page, []byte("article:"))] ^= 0x10
	expect.NoError(t, os.WriteFile(path, whole, 0o600))
	_, err = sursasync.OpenLedger(t.Context(), path)
	expect.Mentions(t, err, "damaged")
	expect.Equal(t, "it is as it was", bytes.Equal(readFile(t, path), whole), true)
}

// copyOverAndOver reads every file of a folder, which costs this process any POSIX lock that it has on them.
func copyOverAndOver(folder string) {
	for range time.Tick(time.Millisecond) {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			_, _ = os.ReadFile(filepath.Join(folder, file.Name()))
		}
	}
}

func TestAProgramThatCopiesItsLedgerLosesNoKey(t *testing.T) {
	sim, path := loopback(t), filepath.Join(t.TempDir(), "sursa.db")
	job := child{Job: "import", Place: path, URL: sim.URL, Records: 2000, CopiesFolder: true}
	job.killWhen(t, sim, func(cards int) bool {
		if cards > 0 { // another process opens and closes it
			expect.NoError(t, open(t, path).Close())
		}
		return cards >= 600
	})
	expect.Equal(t, "all but those in flight", doneKeys(t, open(t, path), job.Records) >= len(sim.Cards())-16, true)
}

func TestTheFileAloneAfterAKillIsWholeOrRefused(t *testing.T) {
	for _, moment := range []int{100, 200, 300} {
		sim, path, kept := loopback(t), filepath.Join(t.TempDir(), "sursa.db"), filepath.Join(t.TempDir(), "sursa.db")
		child{Job: "import", Place: path, URL: sim.URL, Records: 400}.killWhen(t, sim, func(cards int) bool { return cards >= moment })
		expect.NoError(t, os.WriteFile(kept, readFile(t, path), 0o600))
		if ledger, err := sursasync.OpenLedger(t.Context(), kept); err != nil {
			expect.Mentions(t, err, "damaged")
		} else {
			wantAllRecorded(t, sim, dump(t, kept))
			expect.NoError(t, ledger.Close())
		}
	}
}

// SQLite writes a commit's pages in order, so a kill leaves the first few of them new.
func TestAFileTornByAKillHidesNoKey(t *testing.T) {
	const pageSize, first = 4096, 200
	ctx, path, kept := t.Context(), newFile(t), newFile(t)
	ledger := open(t, path)
	_, _, err := importAll(ctx, sursatest.New(t).Client(t, sursa.WithLedger(ledger)), first)
	expect.NoError(t, err)
	done, err := ledger.Load(ctx, "article:0")
	expect.NoError(t, err)

	refused := 0
	for keys := first; keys < first+60; keys++ {
		torn := readFile(t, path)
		_, err := ledger.Swap(ctx, "article:"+strconv.Itoa(keys), 0, done)
		expect.NoError(t, err)
		committed := readFile(t, path)
		for at := 0; at < len(torn); at += pageSize {
			if bytes.Equal(torn[at:at+pageSize], committed[at:at+pageSize]) {
				continue
			}
			copy(torn[at:], committed[at:at+pageSize])
			expect.NoError(t, os.WriteFile(kept, torn, 0o600))
			opened, err := sursasync.OpenLedger(ctx, kept)
			if err != nil {
				expect.Mentions(t, err, "damaged")
				refused++
				continue
			}
			var found int
			expect.NoError(t, direct(t, kept).QueryRowContext(ctx, "SELECT count(*) FROM sursa_keys WHERE state = 'done'").Scan(&found))
			expect.Equal(t, "every earlier key is there", found >= keys, true)
			expect.NoError(t, opened.Close())
		}
	}
	expect.Equal(t, "some were refused", refused > 0, true)
}

func TestABackupBesideALeftoverIsLeftAlone(t *testing.T) {
	for leftover, mode := range map[string]string{"-wal": "WAL", "-journal": "DELETE"} {
		ctx, path, backup := t.Context(), filepath.Join(t.TempDir(), "sursa.db"), filepath.Join(t.TempDir(), "backup.db")
		ledger, client := open(t, path), sursatest.New(t).Client
		for _, keys := range []int{100, 1000} {
			_, _, err := importAll(ctx, client(t, sursa.WithLedger(ledger)), keys)
			expect.NoError(t, err)
			if keys == 100 {
				expect.NoError(t, ledger.CopyTo(ctx, open(t, backup)))
			}
		}
		expect.NoError(t, ledger.Close())

		// What a kill leaves in the middle of a write, or under an earlier release.
		db := direct(t, path)
		db.SetMaxIdleConns(1) // so that the write stays under way
		const write = "UPDATE sursa_keys SET host = host || 'x' WHERE key LIKE '%7'"
		statements := "PRAGMA journal_mode = WAL; " + write
		if mode != "WAL" {
			statements = "PRAGMA cache_size = 1; BEGIN; " + write
		}
		_, err := db.ExecContext(ctx, statements)
		expect.NoError(t, err)
		killed, restored := filepath.Join(t.TempDir(), "sursa.db"), filepath.Join(t.TempDir(), "sursa.db")
		for to, from := range map[string]string{killed: path, killed + leftover: path + leftover, restored: backup, restored + leftover: path + leftover} {
			expect.NoError(t, os.WriteFile(to, readFile(t, from), 0o600))
		}
		expect.Equal(t, "keys beside its own "+leftover, doneKeys(t, open(t, killed), 1000), 1000)

		_, err = sursasync.OpenLedger(ctx, restored)
		expect.Mentions(t, err, "remove the "+leftover+" file")
		expect.Equal(t, "the backup is as it was", bytes.Equal(readFile(t, restored), readFile(t, backup)), true)
		expect.NoError(t, os.Remove(restored+leftover))
		expect.Equal(t, "keys in the backup", doneKeys(t, open(t, restored), 1000), 100)
	}
}

func TestTheLeftoverOfASmallerLedgerDoesNotEmptyABackup(t *testing.T) {
	const write = "PRAGMA user_version = 7; UPDATE sursa_keys SET host = 'x'; UPDATE sursa_members SET account = 'x'"
	for leftover, start := range map[string]string{"-wal": "PRAGMA journal_mode = WAL; VACUUM; ", "-journal": "PRAGMA synchronous = OFF; BEGIN; "} {
		ctx, small, backup := t.Context(), newFile(t), newFile(t)
		for path, keys := range map[string]int{small: 1, backup: 500} {
			ledger := open(t, path)
			_, _, err := importAll(ctx, sursatest.New(t).Client(t, sursa.WithLedger(ledger)), keys)
			expect.NoError(t, errors.Join(err, ledger.Close()))
		}
		db := direct(t, small)
		db.SetMaxIdleConns(1) // so that the write stays under way
		_, err := db.ExecContext(ctx, start+write)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(backup+leftover, readFile(t, small+leftover), 0o600))

		_, err = sursasync.OpenLedger(ctx, backup)
		expect.Mentions(t, err, "remove the "+leftover+" file")
		expect.NoError(t, os.Remove(backup+leftover))
		expect.Equal(t, "keys in the backup", doneKeys(t, open(t, backup), 500), 500)
	}
}

func TestARunAsRootDoesNotShutOutTheOwner(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("it needs root")
	}
	sim, folder := loopback(t), t.TempDir()
	expect.NoError(t, os.Chmod(filepath.Dir(folder), 0o755))
	expect.NoError(t, os.Chown(folder, nobody, nobody))
	job := child{Job: "import", Place: filepath.Join(folder, "sursa.db"), URL: sim.URL, Records: 1, Unprivileged: true}
	expect.NoError(t, job.run(t))
	for _, ending := range []string{"-lock", "-queue", "-journal"} { // as after a backup has been put back
		expect.NoError(t, os.Remove(job.Place+ending))
	}
	job.Job = "mirror"
	for _, job.Unprivileged = range []bool{false, true} {
		job.Records += 5
		expect.NoError(t, job.run(t))
	}
	expect.Equal(t, "cards", len(sim.Cards()), 12)
}
