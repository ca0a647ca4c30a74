package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/internal/pgtest"
	"github.com/sursa-go/sursa/sursatest"
)

func importing(sim *sursatest.Server, file string, more ...string) []string {
	return slices.Concat([]string{"-base-url", sim.URL, "-file", file, "-import", "a/b"}, more)
}

func TestAnImportIsRunAgainOnAnyDay(t *testing.T) {
	for name, ledger := range map[string]func(*testing.T) []string{
		"by default":    func(*testing.T) []string { return nil },
		"on PostgreSQL": func(t *testing.T) []string { return []string{"-ledger", pgtest.NewDatabase(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			sim := newServer(t)
			args := importing(sim, fileOf(t, articles(20)), ledger(t)...)
			t.Setenv("SURSA_API_KEY", "mistyped")
			wantRun(t, args, 1, "Starting a new ledger", "401")
			t.Setenv("SURSA_API_KEY", sursatest.APIKey)
			wantRun(t, args, 0, "20 done")
			sim.Advance(25 * time.Hour)
			if out := wantRun(t, args, 0, "The ledger had 20"); strings.Contains(out, "new ledger") {
				t.Error(out)
			}
			t.Setenv("SURSA_API_KEY", "rotated")
			wantRun(t, args, 1, "-adopt")
			wantRun(t, append(args, "-adopt"), 0, "The ledger had 20")
			wantCards(t, sim, 20)
			if sim.Executions("a%2Fb:record:0") != 1 { // a stored format
				t.Errorf("the key is %s", sim.Requests()[0].IdempotencyKey)
			}
		})
	}
}

func TestACorrectedRecordIsImported(t *testing.T) {
	sim := newServer(t)
	wantRun(t, importing(sim, fileOf(t, strings.Replace(articles(3), "Article 1", "", 1))), 1, "2 done, 1 not done")
	wantRun(t, importing(sim, fileOf(t, articles(3))), 0, "3 done")
	wantCards(t, sim, 3)
}

func TestEachRunUnderAQuotaGoesOnWhereTheLastStopped(t *testing.T) {
	sim, file := newServer(t), fileOf(t, articles(300))
	for hour := 1; hour <= 5; hour++ {
		sim.Script(sursatest.Match{}, make([]sursatest.Fault, 60)...)
		nextHour := sim.Always(sursatest.Match{}, sursatest.Status(429).WithRetryAfter("3600"))
		wantRun(t, importing(sim, file), min(5-hour, 1))
		nextHour()
		wantCards(t, sim, 60*hour)
	}
}

func TestTwoFirstRunsUnderTwoAPIKeys(t *testing.T) {
	sim, file := newServer(t), fileOf(t, articles(20))
	sim.SetLatency(50 * time.Millisecond)
	var runs sync.WaitGroup
	for _, apiKey := range []string{sursatest.APIKey, "rotated"} {
		j := job{path: file, importName: "a", stdout: io.Discard, stderr: io.Discard, clientOptions: append(sim.ClientOptions(), sursa.WithAPIKey(apiKey))}
		runs.Go(func() { _ = j.run(t.Context()) })
	}
	runs.Wait()
	wantCards(t, sim, 20)
}

func TestATrialNeitherBlocksNorPollutesTheRealImport(t *testing.T) {
	trial, file := newServer(t), fileOf(t, articles(20))
	wantRun(t, importing(trial, file), 0, "20 done")
	other := sursatest.New(t) // in memory, whatever the URL says
	const url = "https://sursa.test"
	j := job{path: file, baseURL: url, importName: "a/b", stdout: io.Discard, stderr: io.Discard, clientOptions: []sursa.Option{
		sursa.WithBaseURL(strings.Replace(url, "https", "http", 1)), sursa.WithInsecureHTTP(), sursa.WithHTTPClient(&http.Client{Transport: other.Transport()}),
	}}
	expect.NoError(t, j.run(t.Context()))
	wantCards(t, other, 20)
}

// Ticket files are a stored format: this is what the first release saved, and where.
func TestAnImportWithATicketIsHeldToIt(t *testing.T) {
	sim := newServer(t)
	folder, err := os.UserConfigDir()
	expect.NoError(t, err)
	path := filepath.Join(folder, "sursa-sync", "a%2Fb.ticket")
	expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	save := func(key string, age time.Duration) {
		date, err := json.Marshal(time.Now().Add(-age))
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(path, []byte(`{"Key":"`+key+`","FirstAttemptAt":`+string(date)+`,"Credential":"f02a9101fff6d01c55264b7928353766"}`+"\n"), 0o600))
	}
	for _, id := range []string{"0", "2"} { // as that release sent them
		_, err := sim.Client(t).Cards.CreateText(t.Context(), sursa.TextCardParams{Title: "Article " + id, BodyMarkdown: "Text"}, sursa.WithDerivedKey("a/b", "record", id))
		expect.NoError(t, err)
	}
	two, four := importing(sim, fileOf(t, articles(2))), importing(sim, fileOf(t, articles(4)))

	expect.NoError(t, os.WriteFile(path, nil, 0o600))
	wantRun(t, two, 1, "refusing", "damaged")
	save("other", 0)
	wantRun(t, two, 1, "refusing", `"other"`)
	save("a%2Fb", time.Hour)
	t.Setenv("SURSA_API_KEY", "rotated")
	wantRun(t, two, 1, "refusing", "another API key")
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)
	wantRun(t, two, 0, "2 done")
	wantCards(t, sim, 3)

	save("a%2Fb", 25*time.Hour)
	sim.Advance(25 * time.Hour)
	listed := wantRun(t, four, 1, "refusing", "24 hours", "2 done, 0 not done, 2 unknown")
	wantCards(t, sim, 3)

	// Run the commands as they are printed.
	command := func(pattern string) (args []string) {
		for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(regexp.MustCompile(`-base-url .*`+pattern).FindString(listed), -1) {
			args = append(args, strings.Trim(word, "'"))
		}
		return args
	}
	found := command(`-mark-done 'a%2Fb:record:2=CARD_ID'`)
	wantRun(t, found, 1, "in place of CARD_ID")
	found[len(found)-1] = strings.Replace(found[len(found)-1], "CARD_ID", "card_2", 1)
	wantRun(t, found, 0, "Marked")
	wantRun(t, command(`-mark-not-done 'a%2Fb:record:3'`), 0, "Marked")
	wantRun(t, four, 0, "4 done")
	wantCards(t, sim, 4)
}

func TestTheLedgerIsBesideTheTicket(t *testing.T) {
	sim, folder, file := newServer(t), t.TempDir(), fileOf(t, articles(1))
	wantRun(t, importing(sim, file, "-ticket", filepath.Join(folder, "ticket")), 0, filepath.Join(folder, "sursa.db"))
	for _, place := range []string{"~/sursa.db", "mysql://me:hunter2@127.0.0.1:0", "host=127.0.0.1 password=hunter2", "postgres://me:hunter2@127.0.0.1:1/db"} {
		if out := wantRun(t, importing(sim, file, "-ledger", place), 1, "ledger"); strings.Contains(out, "hunter2") {
			t.Error(out)
		}
	}
}
