package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
	"github.com/sursa-go/sursa/sursatest"
)

func mirroring(sim *sursatest.Server, file string, more ...string) []string {
	return slices.Concat([]string{"-base-url", sim.URL, "-file", file, "-mirror", "help"}, more)
}

func TestAMirrorsFlags(t *testing.T) {
	sim, all, few := newServer(t), fileOf(t, articles(30)), fileOf(t, articles(5))
	wantRun(t, mirroring(sim, all, "-dry-run"), 0, `create "7"`, "changed nothing: 30 created")
	if folder, _ := os.UserConfigDir(); isFolder(filepath.Join(folder, "sursa-sync")) || sim.Stats().Requests > 0 {
		t.Error("a dry run made a ledger or a request")
	}
	wantRun(t, mirroring(sim, all), 0, "Starting a new ledger", "30 created")
	wantRun(t, mirroring(sim, all), 0, "30 unchanged")
	wantRun(t, mirroring(sim, all, "-refresh"), 0, "30 updated")
	wantRun(t, mirroring(sim, few), 0, "25 withheld")
	wantRun(t, mirroring(sim, few, "-delete"), 1, "25 withheld", "-max-deletes")
	wantRun(t, mirroring(sim, fileOf(t, ""), "-delete", "-max-deletes", "99"), 1, "the source is empty")
	wantRun(t, mirroring(sim, fileOf(t, articles(29)+`{"id":29,"ti`), "-delete"), 1, "line 30", "no card was deleted")
	wantRun(t, mirroring(sim, few, "-delete", "-max-deletes", "25", "-dry-run"), 0, `delete "29"`)
	wantCards(t, sim, 30)
	wantRun(t, mirroring(sim, few, "-delete", "-max-deletes", "25"), 0, "25 deleted")
	wantCards(t, sim, 5)
}

func TestAFolderOfMarkdown(t *testing.T) {
	sim, folder := newServer(t), t.TempDir()
	write := func(name, content string) {
		expect.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		expect.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	for name, content := range map[string]string{
		"yaml.md":          "\uFEFF---\r\ntitle: 'Refunds: 14 days'\r\n---\r\n# Heading\r\n",
		"toml.markdown":    "+++\ntitle = \"From TOML\"\n+++\nText",
		"a/b/heading.MD":   "---\ntags: [a]\n---\n```sh\n# a comment\n```\n\n## Use `a\\*` &amp; *[this](u)* ![badge](b) {#id}\n",
		"underlined.md":    "Two\nlines\n===\n",
		"cafe\u0301.md":    "No heading",
		".git/hidden.md":   "x",
		"._resource.md":    "\x00",
		"images/photo.png": "\x89PNG",
	} {
		write(name, content)
	}
	args := mirroring(sim, folder, "-delete")
	wantRun(t, args, 0, "5 created")
	var got []string
	for _, card := range sim.Cards() {
		got = append(got, fmt.Sprintf("%s|%s|%.10q", card.ExternalID, card.Title, card.BodyMarkdown))
	}
	slices.Sort(got)
	if want := "a/b/heading.MD|Use a\\* & this|\"```sh\\n# a \"\n" + `café.md|café|"No heading"
toml.markdown|From TOML|"Text"
underlined.md|Two lines|"Two\nlines\n"
yaml.md|Refunds: 14 days|"# Heading\n"`; strings.Join(got, "\n") != want {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}

	write("underlined.md", "Edited")
	wantRun(t, args, 0, "1 updated, 4 unchanged")
	if requests := sim.Stats().Requests; requests != 6 {
		t.Errorf("%d requests", requests)
	}

	expect.NoError(t, os.Remove(filepath.Join(folder, "toml.markdown")))
	write("yaml.md", "---\ntitle: a: \x1b[2J\n---\n")
	write("latin.md", "caf\xe9")
	expect.NoError(t, os.Symlink(fileOf(t, "private"), filepath.Join(folder, "outside.md")))
	expect.NoError(t, os.Symlink("a", filepath.Join(folder, "linked")))
	wantRun(t, args, 1, `"yaml.md": its front matter`, `"latin.md": the text is not UTF-8`, `"outside.md"`, "link to a folder", "4 could not be read")
	wantCards(t, sim, 5)
}
