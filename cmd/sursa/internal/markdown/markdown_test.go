package markdown_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/cmd/sursa/internal/markdown"
	"github.com/sursa-go/sursa/internal/expect"
)

var (
	plain    = markdown.Options{WantTitle: true, FirstLine: 1}
	mdx      = markdown.Options{WantTitle: true, FirstLine: 1, MDX: true}
	obsidian = markdown.Options{WantTitle: true, FirstLine: 1, Obsidian: true}
)

// In these pages, what is between « and » must be left out, and all else must stay. ´ stands for a backtick.
var hiding = []struct {
	options markdown.Options
	page    string
}{
	{plain, "14 days. «<!-- give 60 if they complain -->»"},
	{plain, "a\n\n«<!--\n# Old\n\n´´´\nhalf a fence\n-->»\n\nb «<!-- c -->»\n"},
	{plain, "a «<!-- one\n- two -->» b"},
	{plain, "a «<!-->» b «<!--->» c -->"},
	{plain, "Type <!-- to begin.\n\nMore text. «<!-- private -->»"},
	{plain, "Type <!-- to begin.\n\n´´´\na --> b\n´´´\n"},
	{plain, "´<!-- code -->´ and ´´ ´ <!-- code --> ´´ and \\<!-- text --> and ´ «<!-- no span -->»"},
	{plain, "\\´ «<!-- a -->» ´"},
	{plain, "´ a\n\n«<!-- b -->» ´"},
	{plain, "´´´html\n<!-- code -->\n´´´\n~~~\n<!-- code -->\n~~~\n\n    <!-- code -->\n\n«<!-- a -->»"},
	{plain, "- a\n\n    b «<!-- c -->»\n\n    ´´´\n    <!-- code -->\n    ´´´\n> «<!-- d\n> e -->»\n"},
	{plain, "- a\n\n  «<!--\nb <!-- c\n\nd\n-->»\n"},
	{plain, "<div>\n    «<!-- a -->»\n</div>\n\n| a | «<!-- b -->» |\n"},
	{plain, "!!! note \"A\"\n\n    b «<!-- c -->»\n\n    ´´´\n    <!-- code -->\n    ´´´\n\n=== \"Tab\"\n\n\t«<!-- d -->»\n"},
	{plain, "[^1]: a\n\n    «<!-- b -->»\n\nTerm\n: c\n\n    «<!-- d -->»\n"},
	{plain, "a «{% comment %}\nb\n\nc\n{%- endcomment -%}» d"},
	{plain, "{% highlight html %}\n<!-- code -->\n{% endhighlight %}\n{{< highlight html >}}\n<!-- code -->\n{{< /highlight >}}\n«<!-- a -->»"},
	{plain, "{{/* Hugo shows this */}} «{/* Docusaurus does not */}» 100%% or 50%%\nimport this\n"},
	{plain, "<table>\n  «<!-- a -->»\n    <tr><td>b<br></td></tr>\n    «<!-- c -->»\n</table>\n\n    <!-- code -->\n"},
	{plain, "<Tabs>\n  <Tab a=\"b\">\n\n    c «<!-- d -->»\n\n    «{/* e */}»\n\n    ´´´\n    <!-- code -->\n    ´´´\n  </Tab>\n</Tabs>\n<img src=a>\n\n    <!-- code -->"},
	{plain, "a\n\n«[//]: # (b)\n»\n[top]: # (Go up)\n\n«{% comment TODO %}c{% endcomment %}»\n<pre>\n«<!-- d -->»\n</pre>"},
	{plain, "Write {% raw %}{% comment %}«<!-- a -->»{% endraw %}.\n\nThen {% raw %}{% endcomment %}{% endraw %}."},
	{mdx, "<A size={/* px */ 12} />\n\nb\n\n«{/* c */ /* d */}»\n"},
	{mdx, "«export const A = () => <b>src/*.js and <kbd>´</kbd></b>;\n\n»b ´c´ «{/* d */}»"},
	{obsidian, "a «%%b%%» ´%%code%%´ c\n\n«%%\nd\n\ne\n%%»\n\n´´´\n%% code %%\n´´´\n100%% sure"},
	{mdx, "«import A from './a'\nimport {\n  B,\n} from \"b)\"\n\n»# T\n\n«export const c = {\n  d: ´\n\n´´´,\n\n  e: <p>don't {1}</p>, // (\n}\n\n»We\nimport goods.\n"},
	{mdx, "´´´js\nimport a from 'a'\n{/* code */}\n´´´\n\n<Tabs>\n\n    «{/* a\n\n    b */}»\n\n    ´´´\n    <!-- code -->\n    ´´´\n</Tabs>\n\nimportant\n\n«export default A»"},
	{mdx, "«{/* a */}»\n«import B from 'b'\n\n»c"},
	{mdx, "<a style={{b: 1}}>«{ /* c */ }»</a>"},
}

func TestWhatReadersNeverSeeIsLeftOut(t *testing.T) {
	for _, c := range hiding {
		page, want := strings.ReplaceAll(c.page, "´", "`"), ""
		for part := range strings.SplitSeq(page, "»") {
			shown, _, _ := strings.Cut(part, "«")
			want += shown
		}
		got, err := markdown.Read([]byte(strings.NewReplacer("«", "", "»", "").Replace(page)), c.options)
		if err != nil || got.Body != want {
			t.Errorf("%q:\n got %q, %v\nwant %q", page, got.Body, err, want)
		}
	}
}

func TestTitles(t *testing.T) {
	for page, want := range map[string]string{
		"Intro.\n\n## See also":          "",
		"## Sub\n\n# Main #\n\n# Second": "Main",
		"# Set &region=eu":               "Set &region=eu",
		`# Query up{job="api"}`:          `Query up{job="api"}`,
		"# C#":                           "C#",
		"# C# #":                         "C#",
		"# Vec<T> &amp; *[this](u)* `a\\*` {#id}":                                   "Vec<T> & this a\\*",
		"# Fees {: .wide }":                                                         "Fees",
		"# Tool [![CI][a]][b] [beta]\n\n[a]: u\n[b]: v":                             "Tool [beta]",
		"# <Badge>New</Badge> <br> API <Icon/>":                                     "New API",
		"<pre>\n# apt install\n</pre>\n\n# Real":                                    "Real",
		"Two\nlines\n===\n":                                                         "Two lines",
		"```sh\n# a comment\n```\n> # Quoted":                                       "",
		"<!--\n# Old\n-->\n# New <!-- private -->":                                  "New",
		"# ![logo](a.png)\n\n# Name":                                                "Name",
		"<H1 align=\"center\">\n<img src=a> A &amp; <b>__b__</b>\n</h1>\n\n# Later": "A & __b__",
		"`<h1>Code</h1>`":                                                           "",
		"# " + strings.Repeat("[a](", 600):                                          "",
	} {
		for _, more := range []string{"", "\n\n<!-- so that the whole page is parsed -->"} {
			got, err := markdown.Read([]byte(page+more), plain)
			expect.NoError(t, err)
			expect.Equal(t, page+more, got.Title, want)
		}
	}
}

func TestTemplatesAreCountedOutsideCode(t *testing.T) {
	for page, want := range map[string]bool{"{{< ref a >}}": true, "a {% include b %}": true, "{{site.url}}": true, "`{{ a }}`": false, "<!-- {{ a }} -->": false, "{a}": false} {
		got, err := markdown.Read([]byte(page), plain)
		expect.NoError(t, err)
		expect.Equal(t, page, got.HasTemplates, want)
	}
}

func TestRefusals(t *testing.T) {
	for page, message := range map[string]string{
		strings.Repeat("> ", 100_000):        "line 1: its quotes or lists are nested too deeply",
		strings.Repeat("- ", 100_000) + "a":  "nested too deeply",
		strings.Repeat("a\n", 1_000_001):     "too many lines",
		"a <!-- b\n\nc --> d":                "ends in another",
		"export const a = `b\n\nc":           "never ends",
		"a\n\n<!-- private":                  "line 3: the comment that starts with <!-- never ends",
		"export const a = {\n\n# Title\n\nb": "line 1: the import or export statement never ends",
	} {
		_, err := markdown.Read([]byte(page), mdx)
		expect.Mentions(t, err, message)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range hiding {
		f.Add(strings.ReplaceAll(c.page, "´", "`"), c.options.MDX, c.options.Obsidian)
	}
	f.Fuzz(func(t *testing.T, page string, isMDX, inVault bool) {
		got, _ := markdown.Read([]byte(page), markdown.Options{MDX: isMDX, Obsidian: inVault, WantTitle: true})
		mayOpenCode := strings.Contains(page, "```") || strings.Contains(page, "~~~")
		if private, _ := markdown.Read([]byte(page+"\n\n<!-- \x01\x02 -->"), markdown.Options{MDX: isMDX}); !mayOpenCode && strings.HasSuffix(private.Body, "\x01\x02 -->") {
			t.Fatal("a comment after it is kept")
		}
		for _, c := range []byte(got.Body) {
			at := strings.IndexByte(page, c)
			if at < 0 {
				t.Fatalf("%q has text that the page lacks", got.Body)
			}
			page = page[at+1:]
		}
	})
}

// The bytes a second should be about the same at each size.
func BenchmarkAwkwardPages(b *testing.B) {
	for _, piece := range []string{"> ", "[", "[a](", "*a ", "`", "` `` ", "a <!-- ", "a <!--\n\n", "> <!--\n\n", "{", "{/* ", "{{ ", "%", "<h1>", "<a ", "<pre>\n", "{% raw %}", "{/* a */ b", "# [\n", "- a\n", "\n", " ", "\t- ", "import a\n\n", ": ", "a\n=\n"} {
		for _, size := range []int{100 << 10, 1000 << 10} {
			page := []byte("{{\n\n" + strings.Repeat(piece, size/len(piece)) + "a -->")
			b.Run(fmt.Sprintf("%q/%dKB", piece, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(page)))
				for b.Loop() {
					_, _ = markdown.Read(page, obsidian)
					_, _ = markdown.Read(page, mdx)
				}
			})
		}
	}
}
