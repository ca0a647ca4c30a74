package sursasync_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func newFile(t *testing.T) string { return filepath.Join(t.TempDir(), "sursa.db") }

func TestAJobIsMovedToPostgreSQLAndBack(t *testing.T) {
	places := []string{newFile(t), pgtest.NewDatabase(t), newFile(t)}
	synctest.Test(t, func(t *testing.T) {
		ctx, sim, ledger := t.Context(), sursatest.New(t, sursatest.WithOrganisation("sandbox")), open(t, places[0])
		names, large := []string{"", "é\x00"}, sourceOf(2100) // more than a page
		for i, name := range names {
			fill(t, sim, ledger.Account(name), fmt.Sprint(i, "/"))
		}
		run(t, sursasync.Mirror{Client: sim.Client(t), Ledger: ledger, Name: "large"}, large)
		requests, mirrors := sim.Stats().Requests, fmt.Sprint(all(t, ledger.Mirrors(ctx)))
		for _, place := range places[1:] {
			next := open(t, place)
			expect.NoError(t, ledger.Account("any account copies all").CopyTo(ctx, next))
			ledger = next
			expect.Equal(t, "mirrors", fmt.Sprint(all(t, ledger.Mirrors(ctx))), mirrors)
		}

		time.Sleep(25 * time.Hour)
		for _, place := range places[1:] {
			ledger := open(t, place)
			for i, name := range names {
				account := ledger.Account(name)
				client := sim.Client(t, sursa.WithLedger(account))
				_, got, _ := importAll(ctx, client, 3)
				expect.Equal(t, "import", fmt.Sprint(got.Done, unknownKeys(t, account)), "2 [article:1]")
				_, err := client.Webhooks.Ensure(ctx, "orders", sursa.WebhookParams{URL: "https://example.com"})
				expect.NoError(t, err)
				m := mirrorOf(client, account)
				m.Prefix = fmt.Sprint(i, "/")
				expect.Equal(t, "mirror", run(t, m, sourceOf(3)), summary{Unchanged: 3})
				expect.Equal(t, "a removed version", put(t, m, version("removed", "Old", 4)).Action, sursasync.Skip)
				expect.Equal(t, "a document", put(t, documentsOf(client, account, true), document("a", "A")).Action, sursasync.Keep)
				_, _, err = importAll(ctx, sim.Client(t, sursa.WithLedger(account), sandbox), 1)
				expect.Matches(t, err, sursa.ErrCredentialChanged)
			}
			expect.Equal(t, "large", run(t, sursasync.Mirror{Client: sim.Client(t), Ledger: ledger, Name: "large"}, large), summary{Unchanged: 2100})
		}
		expect.Equal(t, "requests", sim.Stats().Requests, requests)
	})
}

func TestACopyIntoAStoreThatIsNotEmptyIsRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		source, target := open(t, newFile(t)), open(t, place)
		fill(t, sim, source, "a")
		fill(t, sim, target.Account("another"), "b")
		stored := dump(t, place)
		expect.Mentions(t, source.CopyTo(t.Context(), target), "not empty")
		expect.Mentions(t, target.CopyTo(t.Context(), open(t, place)), "not empty")
		expect.Mentions(t, target.CopyTo(t.Context(), target.Account("x")), "itself")
		expect.Mentions(t, target.CopyTo(t.Context(), nil), "needs a ledger")
		expect.Equal(t, "it is as it was", dump(t, place), stored)
		expect.Equal(t, "and can be used", len(unknownKeys(t, target.Account("another"))), 1)
	})
}

func TestACopyThatIsCutShortCannotPassForWhole(t *testing.T) {
	onBothStores(t, func(t *testing.T, place string) {
		sim, sourcePath := sursatest.New(t), newFile(t)
		source := open(t, sourcePath)
		for _, name := range []string{"a", "b"} {
			fill(t, sim, source.Account(name), name)
		}
		spoil := func(from, to string) { // so that the copy fails at the second account
			_, err := direct(t, sourcePath).ExecContext(t.Context(), "UPDATE sursa_keys SET generation = "+to+" WHERE account = 'b' AND generation = "+from)
			expect.NoError(t, err)
		}
		spoil("0", "'x'")
		target := open(t, place)
		expect.Mentions(t, source.CopyTo(t.Context(), target), "a number is stored as")

		cards := len(sim.Cards())
		sim.Advance(25 * time.Hour)
		for _, partial := range []*sursasync.Ledger{target, open(t, place)} {
			_, _, importErr := importAll(t.Context(), sim.Client(t, sursa.WithLedger(partial.Account("b"))), 3)
			_, runErr := mirrorOf(sim.Client(t), partial.Account("b")).Run(t.Context(), sourceOf(3).records())
			_, emptyErr := partial.IsEmpty(t.Context())
			neverReached := open(t, newFile(t))
			copyErr := partial.CopyTo(t.Context(), neverReached)
			_, neverReachedErr := neverReached.IsEmpty(t.Context())
			for _, err := range []error{importErr, runErr, emptyErr, copyErr, neverReachedErr} {
				expect.Mentions(t, err, "copy into it again")
			}
		}

		spoil("'x'", "0")
		expect.NoError(t, source.CopyTo(t.Context(), open(t, place)))
		_, got, _ := importAll(t.Context(), sim.Client(t, sursa.WithLedger(open(t, place).Account("b"))), 1)
		expect.Equal(t, "after another copy", fmt.Sprint(got.Done, len(sim.Cards())), fmt.Sprint(1, cards))
	})
}

// This follows the docs on backups: copy while jobs run, and after a loss, go on from the copy within a day.
func TestAdviceOnBackupAndRestore(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger, backup := t.Context(), open(t, place), newFile(t)
		importWith := func(ledger *sursasync.Ledger, n int) {
			_, _, err := importAll(ctx, sim.Client(t, sursa.WithLedger(ledger)), n)
			expect.Equal(t, "import", err, nil)
		}
		importWith(ledger, 100)
		run(t, mirrorOf(sim.Client(t), ledger), source{"a": "1", "b": "1"})
		time.Sleep(year)

		var jobs sync.WaitGroup
		jobs.Go(func() { importWith(ledger, 300) })
		_, err := mirrorOf(sim.Client(t), ledger).Run(ctx, func(yield func(sursasync.Record, error) bool) {
			expect.NoError(t, ledger.CopyTo(ctx, open(t, backup)))
			source{"a": "2", "b": "1", "c": "1", "d": "1"}.records()(yield)
		})
		expect.NoError(t, err)
		jobs.Wait()
		ensure := func(ledger *sursasync.Ledger, name string) string {
			hook, err := sim.Client(t, sursa.WithLedger(ledger)).Webhooks.Ensure(ctx, name, sursa.WebhookParams{URL: "https://example.com/" + name})
			expect.NoError(t, err)
			return hook.ID
		}
		soon, late := ensure(ledger, "soon"), ensure(ledger, "late")
		time.Sleep(23 * time.Hour)

		restored := open(t, backup)
		importWith(restored, 300)
		m := mirrorOf(sim.Client(t), restored)
		m.Refresh = true
		run(t, m, source{"a": "1", "b": "1", "c": "1"})
		put(t, m, record("d", "Gone since the backup"))
		remove(t, m, "d", 0)
		ensure(restored, "soon")
		time.Sleep(year)
		importWith(restored, 300)
		expect.Equal(t, "the webhook that was ensured within a day", ensure(restored, "soon"), soon)
		expect.NoError(t, sim.Client(t).Webhooks.Delete(ctx, late))
		ensure(restored, "late")
		expect.Equal(t, "webhooks", len(sim.Webhooks()), 2)

		mirrored := held(sim)
		delete(mirrored, "")
		expect.Equal(t, "cards", fmt.Sprint(len(sim.Cards()), mirrored), "303 map[a:1 b:1 c:1]")
	})
}
