package sursasync_test

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursasync"
	"github.com/sursa-go/sursa/sursatest"
)

func all[T any](t *testing.T, values iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for value, err := range values {
		expect.NoError(t, err)
		list = append(list, value)
	}
	return list
}

func TestMirrorsAndRecordsShowHowAJobStands(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger := t.Context(), open(t, place)
		m := sursasync.Mirror{Client: sim.Client(t, oneAttempt), Ledger: ledger, Name: "help", Prefix: "h-", Delete: true, Workers: 1}
		for _, id := range []string{"fine", "rejected", "lost", "stuck", "removed"} {
			put(t, m, record(id, "A"))
		}
		remove(t, m, "removed", 7)
		live := m
		live.Name, live.Prefix = "blog", ""
		put(t, live, record("post", "A"))
		run(t, m, source{"fine": "A", "rejected": "A", "lost": "A", "stuck": "A"})
		succeeded := time.Now().UTC()
		time.Sleep(time.Hour)
		sim.Always(upsertOf("h-lost"), sursatest.DropAfterCommit())
		sim.Always(sursatest.Match{Method: "DELETE"}, sursatest.Status(503))
		_, _ = m.Run(ctx, source{"fine": "A", "rejected": "", "lost": "B"}.records())

		stored := dump(t, place)
		expect.Equal(t, "mirrors", fmt.Sprint(all(t, ledger.Mirrors(ctx))), fmt.Sprint([]sursasync.MirrorStatus{
			{Name: "blog", Records: 1},
			{Name: "help", Prefix: "h-", Records: 4, Pending: 3, LastRun: succeeded.Add(time.Hour), LastSuccess: succeeded},
		}))
		expect.Equal(t, "records", fmt.Sprint(all(t, ledger.Records(ctx, "help"))),
			"[{fine card_1 false  0} {lost card_3 true connection_lost 0} {rejected card_2 true rejected 422} {stuck card_4 true server_error 503}]")
		other := ledger.Account("other")
		expect.Equal(t, "elsewhere", len(all(t, other.Mirrors(ctx)))+len(all(t, other.Records(ctx, "help")))+len(all(t, ledger.Records(ctx, "none"))), 0)
		expect.Equal(t, "accounts", fmt.Sprintf("%q", all(t, other.Accounts(ctx))), `[""]`)
		expect.Equal(t, "looking has changed nothing", dump(t, place), stored)
		expect.Equal(t, "the server's text is stored", strings.Contains(stored, "title is required"), false)
	})
}

// fill gives an account one of everything.
func fill(t *testing.T, sim *sursatest.Server, ledger *sursasync.Ledger, prefix string) {
	sim.Advance(25 * time.Hour)
	sim.Script(sursatest.Match{IdempotencyKey: "article:1"}, sursatest.CutBody())
	client := sim.Client(t, sursa.WithLedger(ledger), oneAttempt)
	_, _, _ = importAll(t.Context(), client, 3)
	_, err := client.Webhooks.Ensure(t.Context(), "orders", sursa.WebhookParams{URL: "https://example.com"})
	expect.NoError(t, err)
	m := mirrorOf(client, ledger)
	m.Prefix = prefix
	run(t, m, sourceOf(3))
	remove(t, m, "removed", 5)
	put(t, documentsOf(client, ledger, true), document("a", "A"))
}

func TestDropAccountLeavesNoRowAndTouchesNoOther(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger := t.Context(), open(t, place)
		for i, name := range []string{"", "leaving ", "leavin", "\"\x00"} {
			fill(t, sim, ledger.Account(name), fmt.Sprint(i))
		}
		others := dump(t, place)
		for _, name := range []string{"leaving", strings.Repeat("long", 100)} {
			fill(t, sim, ledger.Account(name), "l")
		}
		accounts := all(t, ledger.Accounts(ctx))
		expect.Equal(t, "accounts", fmt.Sprintf("%.16q", accounts), `["" "\"\x00" "leavin" "leaving" "leaving " "a long name with"]`)
		for _, name := range []string{"leaving", accounts[5], "never there"} {
			expect.NoError(t, ledger.Account(name).DropAccount(ctx))
		}
		expect.Equal(t, "what is left", dump(t, place), others)
		run(t, mirrorOf(sim.Client(t, sandbox), ledger.Account("leaving")), sourceOf(2))
		expect.Equal(t, "another organisation can use the name", len(sim.CardsOf("sandbox")), 2)
	})
}

func TestAForgottenCardIsMadeAgainOnce(t *testing.T) {
	for _, later := range []time.Duration{time.Minute, year} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
			ctx, ledger := t.Context(), open(t, place)
			client := sim.Client(t, sursa.WithLedger(ledger))
			for range 3 {
				sim.Script(everything, sursatest.CutBody())
				ids, _, err := importAll(ctx, client, 1)
				expect.NoError(t, err)
				time.Sleep(later)
				_, _, err = importAll(ctx, client, 1)
				expect.NoError(t, err)
				wantOneCardEach(t, sim.Cards(), 1)
				expect.NoError(t, client.Cards.Delete(ctx, ids[0]))
				for range 2 {
					expect.NoError(t, ledger.Forget(ctx, "article:0"))
				}
			}
		})
	}
}

func TestWhatCannotBeForgotten(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger := t.Context(), open(t, place)
		client, exact := sim.Client(t, sursa.WithLedger(ledger), oneAttempt), sursa.WithIdempotencyKey("exact")
		card, err := client.Cards.CreateText(ctx, article(0), exact)
		expect.NoError(t, err)
		expect.NoError(t, client.Cards.Delete(ctx, card.ID))
		expect.NoError(t, ledger.Forget(ctx, "exact"))
		for range 2 { // Sursa may have first met the key a day after the ledger did
			_, err = client.Cards.CreateText(ctx, article(0), exact)
			expect.Mentions(t, err, "give this request a new key")
			time.Sleep(25 * time.Hour)
		}
		_, err = client.Cards.CreateText(ctx, article(0), exact)
		expect.NoError(t, err)
		wantOneCardEach(t, sim.Cards(), 1)

		sim.Script(everything, sursatest.CutBody())
		_, _ = client.Cards.CreateText(ctx, article(1), keyOf(1))
		for key, cause := range map[string]string{"article:1": "no outcome to forget", "article:2": "no key"} {
			expect.Mentions(t, ledger.Forget(ctx, key), cause)
		}
	})
}

func TestLookingMakesNoLedgerAndChangesNone(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx := t.Context()
		for _, option := range []sursasync.OpenOption{sursasync.ReadOnly(), sursasync.MustExist(), sursasync.ReadOnly()} {
			_, _, err := openAt(ctx, place, option)
			expect.Matches(t, err, sursasync.ErrNoLedger)
		}
		restore(t, place, "schema1-in-flight")
		if isPostgres(place) {
			_, _, err := openAt(ctx, place, sursasync.ReadOnly())
			expect.Mentions(t, err, "from an earlier release")
			open(t, place)
		}
		state := func() string {
			if isPostgres(place) {
				return dump(t, place)
			}
			files, _ := filepath.Glob(filepath.Join(filepath.Dir(filepath.Dir(place)), "*", "*"))
			content, _ := os.ReadFile(place)
			return fmt.Sprint(files, sha256.Sum256(content))
		}
		before := state()
		view, closeAll, err := openAt(ctx, place, sursasync.ReadOnly())
		expect.NoError(t, err)
		defer closeAll()
		entry, err := view.Load(ctx, "article:0")
		expect.Equal(t, "a key", fmt.Sprint(entry.State == sursa.LedgerDone, err), "true <nil>")
		expect.Mentions(t, view.DropAccount(ctx), "read-only")
		_, err = mirrorOf(sim.Client(t), view).Put(ctx, record("new", "New"))
		expect.Mentions(t, err, "read-only")
		expect.Equal(t, "cards", len(sim.Cards()), 0)
		expect.Equal(t, "the store", state(), before)
	})
}

func TestKeysAreThoseOfOneJob(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server, place string) {
		ctx, ledger, long := t.Context(), open(t, place), strings.Repeat("n", 300)
		client := sim.Client(t, sursa.WithLedger(ledger))
		for _, parts := range [][]string{{"a"}, {"a", "1"}, {"a", "~"}, {"ab", "1"}, {"a:b", "1"}, {long, "1"}} {
			_, err := client.Cards.CreateText(ctx, article(0), sursa.WithDerivedKey(parts...))
			expect.NoError(t, err)
		}
		expect.Equal(t, "of a", fmt.Sprint(all(t, ledger.Keys(ctx, "a"))), "[a:1 a:~]")
		expect.Equal(t, "of a long name", len(all(t, ledger.Keys(ctx, long))), 1)
		expect.Equal(t, "of another account", len(all(t, ledger.Account("other").Keys(ctx, "a"))), 0)
	})
}
