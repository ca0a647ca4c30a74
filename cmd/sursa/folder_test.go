package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestFrontMatterAndTitles(t *testing.T) {
	const whole = "the whole page"
	cases := []struct{ name, page, title, body string }{
		{"crlf.md", "\uFEFF---\r\ntitle: 'Refunds: 14 days'\r\n--- \r\n# Heading\r\n", "Refunds: 14 days", "# Heading\n"},
		{"utf16.md", "\xff\xfe#\x00 \x00\xe9\x00", "é", "# é"},
		{"dots.md", "---\ntitle: Returns\n...\n\nFirst part.\n\n---\n\nSecond part.", "Returns", "\nFirst part.\n\n---\n\nSecond part."},
		{"rule.md", "---\n\n# Outage\n\nNote: do not restart.\n\n---\n\nRest.", "Outage", whole},
		{"spaced.md", "\n---\n\ntitle: Spaced\n---\nText", "Spaced", "Text"},
		{"prose.md", "---\nJust words.\n\nMore.\n---\nText", "prose", whole},
		{"list.md", "---\n- a\n- b\n---\nText", "list", whole},
		{"heading.md", "---\n# Heading\n---\nText", "Heading", whole},
		{"unclosed.md", "---\nNote: a rule above.\n\nText", "unclosed", whole},
		{"empty.md", "---\n---\nText", "empty", "Text"},
		{"capital.md", "---\nTitle: Capital\ntags: [a]\ntags: [b]\ncreated: {{date}}\n---\n", "Capital", ""},
		{"version.md", "---\ntitle: 1.10\npublished: 2020-01-01\ndraft: false\nseo:\n  draft: true\n---\n", "1.10", ""},
		{"null.md", "---\ntitle: ~\n---\n# Heading", "Heading", "# Heading"},
		{"toml.markdown", "+++\ntitle = 404\n[params]\ndraft = true\n+++\nText", "404", "Text"},
		{"hugo.md", `{"title": "Fees", "owner": "internal"}` + "\n\nText.", "Fees", "Text."},
		{"sample.md", `{"status": "ok"} is the answer.`, "sample", whole},
		{"shortcode.md", "{{< note >}}\ntitle: a\n{{< /note >}}", "shortcode", whole},
		{"remark.md", "--- # settings\ntitle: Remark\n---\nText", "Remark", "Text"},
		{"jekyll/remark.md", "---\n# So that Jekyll reads it\n---\nText", "remark", "Text"},
		{"letter.md", "Title: The Hobbit\n\nText", "letter", whole},
		{"mkdocs/docs/meta.md", "Title: Two\n    lines\nOwner: a\n\nText", "Two lines", "Text"},
		{"mkdocs/docs/note.md", "Note: do not restart.\n\nText", "note", whole},
		{"billing/_index.MD", "Intro.\n\n## See also", "billing", whole},
		{"README.md", "Intro.", "docs", whole},
		{"page.mdx", "---\nid: a\n---\nimport A from 'a'\n\n# MDX\n{/* private */}", "MDX", "# MDX\n"},
		{"vault/note.md", "a %%private%% b", "note", "a  b"},
		{"outside.md", "a %%shown%% b <!-- private -->", "outside", "a %%shown%% b "},
	}
	inWorld(t, func(w *world) {
		w.write("docs/mkdocs/mkdocs.yml", "")
		w.write("docs/jekyll/_config.yml", "")
		w.write("docs/vault/.obsidian/app.json", "")
		for _, c := range cases {
			w.write("docs/"+c.name, c.page)
		}
		w.run("upsert docs", exitDone, "sent as they are written: 1")
		w.wantCards(len(cases))
		for _, c := range cases {
			expect.Equal(w, c.name, w.card(c.name).Title, c.title)
			expect.Equal(w, c.name, w.card(c.name).BodyMarkdown, strings.Replace(c.body, whole, c.page, 1))
		}

		w.write("docs/vault/sub/deep.md", "a%%private%%")
		w.run("upsert docs/vault/sub", exitDone)
		expect.Equal(w, "in a vault's folder", w.card("deep.md").BodyMarkdown, "a")
	})
}

func TestWhatIsSkipped(t *testing.T) {
	inWorld(t, func(w *world) {
		drafts := []string{"---\ntitle: Price rise\ndraft: true\n---\n", "---\nDraft: 'true'\n---\n", "---\n\npublished: no\n---\n", "---\npublish: false\n---\n", "+++\ndraft = true\n+++\n", `{"draft": true}`}
		for i, draft := range drafts {
			w.write(fmt.Sprintf("docs/draft%d.md", i), draft)
		}
		for _, name := range []string{
			"kept.md", "cafe\u0301.md", "_drafts/a/b.md", ".git/a.md", "._a.md", "a/node_modules/pad/README.md", "lost+found/a.md", "a.png", "b.PNG", "c.rst",
			"private.md", "a/private.md", "build/a.md", "notes/a.md", "notes/shared.md", "a/local.md", "local.md", "old/a.md", "a/CHANGELOG.md", "a/old/b.md",
		} {
			w.write("docs/"+name, "Text")
		}
		w.write(".gitignore", "kept.md")
		w.write("docs/.gitignore", "\uFEFFprivate.md\r\n# a comment\r\n/build/\r\nnotes/**\r\n!notes/shared.md\r\n")
		w.write("docs/a/.gitignore", "local.md")
		const job = "upsert docs --exclude ./old/ --exclude CHANGE*.md --exclude docs/kept.md"
		w.run(job, exitDone, "7 in draft, 2 named by --exclude, 4 hidden, 5 named by a .gitignore, 2 called node_modules or lost+found, 3 with another extension (2 .png, 1 .rst)",
			`--exclude "docs/kept.md" named nothing`)
		w.wantIDs("a/old/b.md café.md kept.md local.md notes/shared.md")
		w.run(job+" --no-ignore", exitDone, "10 done")
	})
}

func TestAPageThatBecomesADraftIsMissing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a.md", "A")
		w.write("docs/b.md", "B")
		w.run("mirror m docs --new", exitDone, "2 created")
		w.write("docs/b.md", "---\ndraft: true\n---\nB")
		w.run("mirror m docs", exitDone, `withhold "b.md"`, "give --delete")
		w.run("mirror m docs --delete", exitDone, `delete "b.md"`)
		w.wantIDs("m/a.md")
	})
}

func TestASursaIDKeepsTheCardOfAPageThatMoves(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a.md", "# A")
		w.run("mirror m docs --new", exitDone)
		before := w.card("m/a.md").ID
		w.remove("docs/a.md")
		w.write("docs/new/b.md", "---\nsursa_id: a.md\n---\n# B")
		w.run("mirror m docs --delete", exitDone, "0 created, 1 updated, 0 unchanged, 0 deleted")
		w.write("docs/copy.md", "---\nsursa_id: a.md\n---\n# Copy")
		w.run("mirror m docs --delete", exitNeedsHelp, `the same id as "new/b.md"`)
		w.wantIDs("m/a.md")
		expect.Equal(w, "the card", w.card("m/a.md").ID+w.card("m/a.md").Title, before+"B")
	})
}

func TestAFileThatCannotBeReadKeepsItsCardAndHoldsUpNoDelete(t *testing.T) {
	inWorld(t, func(w *world) {
		broken := map[string][2]string{
			"template.md": {"---\ndate created: {{date}}, {{time}}\n---\n", "front matter cannot be read"},
			"named.md":    {"---\nsursa_id: 'named' # its own\ntitle: a: b\n---\n", "line 3"},
			"renamed.md":  {"---\nsursa_id: later\ntitle: [a]\n---\n", "put it in quotes"},
			"unclosed.md": {"---\ndraft: true\n\nNot announced yet.", "no closing line"},
			"latin.md":    {"caf\xe9", "not UTF-8"},
			"nested.md":   {strings.Repeat("> ", 100_000), "nested too deeply"},
			"huge.md":     {"---\nsursa_id: huge\n---\n" + strings.Repeat("x", source.MaxBytes), "over the limit of 32 MiB"},
			"outside.md":  {"", "out of the folder"},
		}
		for name := range broken {
			w.write("docs/"+name, name)
		}
		w.write("docs/named.md", "---\nsursa_id: named\n---\n")
		w.write("docs/huge.md", "---\nsursa_id: huge\n---\n")
		w.write("docs/gone.md", "Gone")
		w.run("mirror m docs --new --prefix ''", exitDone, "9 created")

		phrases := []string{"1 deleted", "11 not done", "link to a folder"}
		for name, c := range broken {
			w.write("docs/"+name, c[0])
			phrases = append(phrases, name, c[1])
		}
		w.remove("docs/gone.md")
		w.remove("docs/outside.md")
		w.write("private.md", "Private")
		for link, target := range map[string]string{"outside.md": "../private.md", "never.md": "../private.md", "folder": ".."} {
			expect.NoError(w, os.Symlink(target, "docs/"+link))
		}
		w.run("mirror m docs --delete", exitNeedsHelp, phrases...)
		w.wantIDs("huge latin.md named nested.md outside.md renamed.md template.md unclosed.md")
		for _, card := range w.sim.Cards() {
			expect.Equal(w, "writes to "+card.ExternalID, card.Revision, 1)
		}
	})
}

func TestAFolderWhoseIgnoreFileCannotBeReadIsNeitherSentNorDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("docs/a/b.md", "B")
		w.write("docs/c.md", "C")
		w.run("mirror m docs --new", exitDone)
		w.write("docs/a/private.md", "Private")
		expect.NoError(w, os.Symlink("nowhere", "docs/a/.gitignore"))
		w.run("mirror m docs --delete", exitNeedsHelp, "a/: its .gitignore cannot be read", "deletes nothing")
		w.wantIDs("m/a/b.md m/c.md")
	})
}

func TestNoCardIsDeletedThatSomethingUnreadableMayOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, name := range []string{"unclosed", "utf16", "linked"} {
			w.write("docs/"+name+".md", "---\nsursa_id: "+name+"\n---\n")
		}
		for _, name := range []string{"api/a.md", "first.md", "second.md", "gone.md"} {
			w.write("docs/"+name, name)
		}
		w.run("mirror m docs --new --prefix=", exitDone)
		w.write("docs/unclosed.md", "---\ntitle: A\n\nsursa_id: unclosed\n--\n")
		w.write("docs/utf16.md", strings.Join(strings.Split("---\nsursa_id: utf16\n---\n", ""), "\x00"))
		w.write("docs/second.md", "---\nsursa_id: first.md\n---\n")
		w.run("mirror m docs --delete", exitNeedsHelp, "0 updated", "0 deleted")

		w.remove("docs/gone.md")
		for _, name := range []string{"api", "linked.md"} {
			expect.NoError(w, os.Rename("docs/"+name, name))
			expect.NoError(w, os.Symlink("../"+name, "docs/"+name))
		}
		w.run("mirror m docs --delete", exitNeedsHelp, "0 updated", "its card is kept")
		w.wantIDs("api/a.md first.md linked second.md unclosed utf16")
	})
}
