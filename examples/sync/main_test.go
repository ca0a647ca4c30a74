package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func fileOf(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "articles.jsonl")
	expect.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func articles(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"id":%d,"title":"Article %d","body_markdown":"Text"}`+"\n", i, i)
	}
	return lines.String()
}

// wantRun runs the command and checks its status and that its output has each phrase.
func wantRun(t *testing.T, args []string, status int, phrases ...string) (output string) {
	t.Helper()
	var out bytes.Buffer
	if got := run(t.Context(), args, &out, &out); got != status {
		t.Errorf("%q: exit status %d, want %d:\n%s", args, got, status, &out)
	}
	printed := strings.Join(strings.Fields(out.String()), " ")
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			t.Errorf("%q: no %q in:\n%s", args, phrase, &out)
		}
	}
	if strings.ContainsAny(out.String(), "\x1b\r") {
		t.Errorf("terminal codes in %q", &out)
	}
	return out.String()
}

func newServer(t *testing.T) *sursatest.Server {
	t.Setenv("SURSA_API_KEY", sursatest.APIKey)
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	return sursatest.New(t, sursatest.OnLoopback(), sursatest.WithAPIKeys("rotated"))
}

func wantCards(t *testing.T, sim *sursatest.Server, n int) {
	t.Helper()
	if got := len(sim.Cards()); got != n {
		t.Fatalf("%d cards, want %d", got, n)
	}
}

func TestWithoutABaseURLItStaysInTheSimulator(t *testing.T) {
	outside := newServer(t)
	t.Setenv("SURSA_BASE_URL", outside.URL)
	wantRun(t, nil, 0, "Interrupted with", "That took 0 requests", "records done 300", "cards on the server 300", "duplicates 0", "lost 0")
	file, ticket := fileOf(t, articles(40)), filepath.Join(t.TempDir(), "ticket")
	wantRun(t, []string{"-file", file}, 0, "cards on the server 40")
	wantRun(t, []string{"-file", file, "-import", "a", "-ticket", ticket}, 0, "cards on the server 40")
	wantRun(t, []string{"-file", file, "-mirror", "a", "-ledger", ticket}, 0, "40 created", "cards on the server 40")
	if left, _ := os.ReadDir(filepath.Dir(ticket)); len(left) > 0 || len(outside.Requests()) > 0 {
		t.Error("a rehearsal touched a ledger or left the simulator")
	}
}

func TestTheAuditCatchesADuplicate(t *testing.T) {
	a := &audit{sim: sursatest.New(t)}
	a.sim.Script(sursatest.Match{}, sursatest.CommitThen500())
	expect.NoError(t, a.run(t.Context(), job{
		path: fileOf(t, articles(5)), importName: "a", ticketPath: filepath.Join(t.TempDir(), "ticket"), stdout: io.Discard, stderr: io.Discard,
		clientOptions: a.sim.ClientOptions(),
	}))
	if a.report(io.Discard) == nil {
		t.Errorf("%d cards for 5 records passed", len(a.sim.Cards()))
	}
}

func TestUpsertsAreSafeOnAnyDayUnderAnyAPIKey(t *testing.T) {
	sim := newServer(t)
	wantRun(t, []string{"-base-url", sim.URL, "-file", fileOf(t, articles(20))}, 0, "20 done")
	sim.Advance(48 * time.Hour)
	t.Setenv("SURSA_API_KEY", "rotated")
	wantRun(t, []string{"-base-url", sim.URL, "-file", fileOf(t, articles(30))}, 0, "30 done")
	wantCards(t, sim, 30)
}

func TestFilesAsPeopleExportThem(t *testing.T) {
	long := strings.Repeat("é", 1<<20)
	clean := `{"id":123456789012345678901234567890,"title":"日本 😀","body_markdown":"` + long + `"}` + "\n" +
		`{"ID":123456789012345678901234567891,"Title":"b","bodyMarkdown":"","author":null}` + "\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		expect.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"clean": clean, "byte-order mark": "\uFEFF" + clean, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no last newline": strings.TrimSpace(clean), "an array": "\uFEFF [\r\n" + strings.Replace(clean, "\n", ",\n", 1) + "]\n",
	} {
		t.Run(name, func(t *testing.T) {
			sim := newServer(t)
			wantRun(t, []string{"-base-url", sim.URL, "-workers", "1", "-file", fileOf(t, content)}, 0, "2 done")
			wantCards(t, sim, 2)
			if card := sim.Cards()[0]; card.ExternalID != "123456789012345678901234567890" || card.Title != "日本 😀" || card.BodyMarkdown != long {
				t.Errorf("got %q, %q and %d bytes", card.ExternalID, card.Title, len(card.BodyMarkdown))
			}
		})
	}
}

func TestRecordsThatAreNotDoneAreListed(t *testing.T) {
	sim := newServer(t)
	lines := [][2]string{
		{`{"id":"a","title":`, `id "a": not one whole JSON object`},
		{`{"title":"t","body_markdown":""}`, `id "": "id" is missing`},
		{`{"id":1.2e18,"title":"t","body_markdown":""}`, `id "1.2e18": "id" is a number with a fraction`},
		{`{"id":"b ","title":"t","body_markdown":""}`, `id "b ": "id" starts or ends with white space`},
		{`{"id":[],"title":"t","body_markdown":""}`, `id "": "id" must be a string or a whole number`},
		{`{"id":"1.23457E+17","title":"t","body_markdown":""}`, `id "1.23457E+17": "id" is a number with an exponent`},
		{`{"id":"n","title":"t","body_markdown":null}`, `id "n": "body_markdown" is null`},
		{`{"id":"c","title":7,"body_markdown":""}`, `id "c": "title" must be a string`},
		{`{"id":"d","title":"t","body":"misnamed"}`, `id "d": "body_markdown" is missing`},
		{`{"id":"\u001b[2J","title":"","body_markdown":""}`, `id "\x1b[2J": sursa: cards.upsert: 422`},
		{"{\"id\":\"e\",\"title\":\"caf\xe9\"}", `id "": the text is not UTF-8`},
		{"{\"id\":\"g\"}\r{\"id\":\"h\"}", `id "g": lines end in a bare CR`},
		{`[{"id":"f"}]`, `id "": not a JSON object`},
	}
	content, phrases := "\n", []string{"1 done, 13 not done"}
	for i, line := range lines {
		content += line[0] + "\n"
		phrases = append(phrases, fmt.Sprintf("line %d, %s", i+2, line[1]))
	}
	wantRun(t, []string{"-base-url", sim.URL, "-file", fileOf(t, content+articles(1))}, 1, phrases...)
	wantCards(t, sim, 1)
	wantRun(t, []string{"-base-url", sim.URL, "-file", fileOf(t, articles(2)+strings.Repeat("x", maxRecordBytes+1))}, 1, "2 done", "line 3 is over the limit")
}

func TestBadFlags(t *testing.T) {
	wantRun(t, []string{"articles.jsonl"}, 2, "-file")
	wantRun(t, []string{"-base-url", "http://127.0.0.1:0"}, 2, "goes with -file")
	wantRun(t, []string{"-file", "a", "-base-url", ""}, 2, "-base-url is empty")
	wantRun(t, []string{"-file", "a", "-ticket", "t"}, 2, "goes with -import")
	wantRun(t, []string{"-file", "a", "-delete"}, 2, "goes with -mirror")
	wantRun(t, []string{"-file", "a", "-ledger", "l"}, 2, "goes with -import or -mirror")
	wantRun(t, []string{"-file", "a", "-mirror", "m", "-import", "i"}, 2, "choose")
	wantRun(t, []string{"-file", "a", "-mirror", "m", "-delete", "-max-deletes", "0"}, 2, "leave out -delete")
	wantRun(t, []string{"-workers", "0"}, 2, "-workers")
	wantRun(t, []string{"-file", "missing.jsonl"}, 1, filepath.Join("sync", "missing.jsonl"))
}

func TestAnInterruptEndsCleanly(t *testing.T) {
	sim := newServer(t)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var out bytes.Buffer
	status := run(ctx, []string{"-base-url", sim.URL, "-file", fileOf(t, articles(100))}, &out, &out)
	if status != 1 || !strings.Contains(out.String(), "run the same command again") {
		t.Errorf("exit status %d:\n%s", status, &out)
	}
	wantCards(t, sim, 0)
}

func TestAFileOfTheWrongKindGetsOneMessage(t *testing.T) {
	sim := newServer(t)
	for content, message := range map[string]string{
		"id,title,body_markdown\n1,a,b\n2,c,d\n":   "perhaps CSV",
		"{\n  \"id\": 1,\n  \"title\": \"a\"\n}\n": "spread over several lines",
		"{\x00\"\x00i\x00\n\x00":                   "byte-order mark",
		`[{"id":1,`:                                "cut short at item 1",
		`[] []`:                                    "goes on after its array",
		`["` + strings.Repeat("x", maxRecordBytes): "item 1 is over the limit",
	} {
		if out := wantRun(t, []string{"-base-url", sim.URL, "-file", fileOf(t, content)}, 1, message); strings.Count(out, "\n") != 2 {
			t.Errorf("more than a summary and a message:\n%s", out)
		}
	}
	for _, empty := range []string{fileOf(t, ""), fileOf(t, "\n \n"), fileOf(t, "[]"), t.TempDir()} {
		wantRun(t, []string{"-base-url", sim.URL, "-file", empty}, 0, "There were no records")
	}
	wantCards(t, sim, 0)
}
