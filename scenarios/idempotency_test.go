package scenarios_test

import (
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func TestEachCallGetsItsOwnRandomKey(t *testing.T) {
	uuid.SetRand(endless{}) // as another package in the program might
	defer uuid.SetRand(nil)
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		createConcurrently(t, sim.Client(t), 1, 3)
		expect.Equal(t, "cards", len(sim.Cards()), 3)
		expect.Equal(t, "UUID version", uuid.MustParse(sim.Requests()[0].IdempotencyKey).Version(), 4)
	})
}

func TestADerivedKeySurvivesARestart(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		for _, replayed := range []bool{false, true} {
			card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithDerivedKey("import", "record", "é 1"))
			expect.NoError(t, err)
			expect.Equal(t, "replayed", card.Response.Replayed, replayed)
		}
		expect.Equal(t, "executions", sim.Executions("import:record:%C3%A9+1"), 1)
	})
}

func TestAKeyIsSentExactlyOrRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, key := sim.Client(t), sursa.WithIdempotencyKey
		for _, bad := range []sursa.CallOption{
			key(""), key(strings.Repeat("k", 256)), key("é"), key("a\tb"), key("a\r\nb"), key("\x7f"), key(" k"), key("k "),
			sursa.WithDerivedKey(), sursa.WithDerivedKey("a", ""),
			sursa.WithTicket(sursa.Ticket{}), sursa.WithTicket(client.NewTicket("")), sursa.WithTicket(client.NewTicket("é")),
		} {
			_, err := client.Cards.CreateText(t.Context(), refunds, bad)
			expect.Matches(t, err, sursa.ErrInvalidKey)
			expect.Equal(t, "result", result(err), notDone)
		}
		expect.Equal(t, "requests", len(sim.Requests()), 0)
		for _, good := range []string{strings.Repeat("k", 255), `a  "b",~`} {
			_, err := client.Cards.CreateText(t.Context(), refunds, key(good))
			expect.NoError(t, err)
			expect.Equal(t, "executions", sim.Executions(good), 1)
		}
	})
}

func TestAMismatchIsOneRequestAndNoNewKey(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		client, key := sim.Client(t), sursa.WithIdempotencyKey("k")
		_, err := client.Cards.CreateText(t.Context(), refunds, key)
		expect.NoError(t, err)
		_, err = client.Cards.CreateText(t.Context(), sursa.TextCardParams{Title: "Edited"}, key)
		expect.Matches(t, err, sursa.ErrIdempotencyMismatch)
		expect.Equal(t, "result", result(err), notDone)
		expect.Equal(t, "retryable", sursa.Retryable(err), false)
		expect.Equal(t, "requests", len(sim.Requests()), 2)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	})
}

// storedTicket makes a card whose answer is lost, and keeps its ticket as a job would.
func storedTicket(t *testing.T, sim *sursatest.Server) (ticket sursa.Ticket) {
	t.Helper()
	sim.Script(anyRequest, sursatest.DropAfterCommit())
	_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, oneAttempt)
	expect.Matches(t, err, sursa.ErrOutcomeUnknown)
	stored, err := json.Marshal(asError(t, err).Ticket())
	expect.NoError(t, err)
	expect.NoError(t, json.Unmarshal(stored, &ticket))
	return ticket
}

func TestATicketSettlesAnUnknownWrite(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		ticket := storedTicket(t, sim)
		time.Sleep(23*time.Hour + 49*time.Minute)
		card, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithTicket(ticket))
		expect.NoError(t, err)
		expect.Equal(t, "replayed", card.Response.Replayed, true)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	})
}

func TestATicketRefusesWhatCouldDuplicate(t *testing.T) {
	for _, c := range []struct {
		after  time.Duration
		apiKey string
		want   error
	}{
		{23*time.Hour + 50*time.Minute, sursatest.APIKey, sursa.ErrKeyExpired},
		{0, "rotated", sursa.ErrCredentialChanged},
	} {
		inMemory(t, func(t *testing.T, sim *sursatest.Server) {
			ticket := storedTicket(t, sim)
			time.Sleep(c.after)
			client := sim.Client(t, sursa.WithAPIKey(c.apiKey))
			expect.Matches(t, client.CheckTicket(ticket), c.want)
			_, err := client.Cards.CreateText(t.Context(), refunds, sursa.WithTicket(ticket))
			expect.Matches(t, err, c.want, sursa.ErrOutcomeUnknown)
			expect.Equal(t, "retryable", sursa.Retryable(err), false)
			expect.Equal(t, "the error's ticket", asError(t, err).Ticket(), ticket)
			expect.Equal(t, "requests", len(sim.Requests()), 1)

			_, err = client.Cards.Upsert(t.Context(), "a", refunds, sursa.WithTicket(ticket))
			expect.NoError(t, err) // a PUT does not rest on its key
		}, sursatest.WithAPIKeys("rotated"))
	}
}

func TestZeroTicketFieldsGoUnchecked(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithTicket(sursa.Ticket{Key: "k"}))
		expect.NoError(t, err)
		expect.Equal(t, "executions", sim.Executions("k"), 1)
		expect.NoError(t, sim.Client(t).CheckTicket(sursa.Ticket{}))
	})
}

func TestTheTicketOfAnErrorIsNeverYoungerThanItsCall(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		start := time.Now()
		sim.Always(anyRequest, sursatest.Status(503).WithRetryAfter("90000"))
		_, err := sim.Client(t).Do(t.Context(), "PUT", "/x", nil, nil, sursa.WithTicket(sursa.Ticket{Key: "k"}))
		expect.Equal(t, "a PUT's", asError(t, err).Ticket().FirstAttemptAt.Equal(start), true)
		_, err = create(t, sim.Client(t), "a", derived, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: year}))
		expect.Equal(t, "a long call's", asError(t, err).Ticket().FirstAttemptAt.Equal(start), true)
	})
}

func TestNoAttemptStartsOnceTheKeyMayHaveExpired(t *testing.T) {
	inMemory(t, func(t *testing.T, sim *sursatest.Server) {
		sim.Script(anyRequest, sursatest.DropAfterCommit(), sursatest.Status(503).WithRetryAfter("90000"))
		_, err := sim.Client(t).Cards.CreateText(t.Context(), refunds, sursa.WithCallPolicy(sursa.RetryPolicy{MaxElapsed: 48 * time.Hour}))
		expect.Matches(t, err, sursa.ErrKeyExpired, sursa.ErrOutcomeUnknown)
		expect.Equal(t, "cards", len(sim.Cards()), 1)
	})
}

func FuzzDeriveKey(f *testing.F) {
	if _, err := (sursa.Ticket{}).Derive(); !errors.Is(err, sursa.ErrInvalidKey) {
		f.Errorf("no parts gave %v", err)
	}
	f.Add("a:b|c", "a|b:c")
	f.Add("a b", "a+b")
	f.Add("\xff|é", "|")
	f.Add(strings.Repeat("x", 300)+"1", strings.Repeat("x", 300)+"2")
	f.Fuzz(func(t *testing.T, a, b string) {
		parts := strings.Split(a, "|")
		key, err := sursa.DeriveKey(parts...)
		if slices.Contains(parts, "") {
			expect.Matches(t, err, sursa.ErrInvalidKey)
			return
		}
		expect.NoError(t, err)
		_, err = stubClient(t, answering(200, "{}")).Cards.CreateText(t.Context(), refunds, sursa.WithIdempotencyKey(key))
		expect.NoError(t, err)
		other, _ := sursa.DeriveKey(strings.Split(b, "|")...)
		expect.Equal(t, "the same key", key == other, a == b)
		if !strings.Contains(key, "#") {
			back, err := url.QueryUnescape(strings.ReplaceAll(key, ":", "|"))
			expect.NoError(t, err)
			expect.Equal(t, "parts read back", back, a)
		}
	})
}
