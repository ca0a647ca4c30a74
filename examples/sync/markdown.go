package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/adrg/frontmatter"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/text/unicode/norm"
)

// readMarkdown makes a record of each Markdown file under folder that is not hidden.
func readMarkdown(folder string, emit func(record) bool) error {
	root, err := os.OpenRoot(folder) // so that no link can send a file from outside it
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		r := record{place: "file", id: norm.NFC.String(name), problem: err} // macOS may spell a name in another form
		switch {
		case err != nil:
		case name != "." && strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."):
			return nil
		case slices.Contains([]string{".md", ".markdown"}, strings.ToLower(path.Ext(name))):
			r.problem = r.readFile(root, name)
		case entry.Type() == fs.ModeSymlink && isFolder(path.Join(folder, name)):
			r.problem = errors.New("it is a link to a folder, which is not followed; copy the folder in or remove the link")
		default:
			return nil
		}
		if !emit(r) {
			return fs.SkipAll
		}
		return nil
	})
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *record) readFile(root *os.Root, name string) error {
	if info, err := root.Stat(name); err != nil {
		return err
	} else if !info.Mode().IsRegular() || info.Size() > maxRecordBytes {
		return fmt.Errorf("it is not a plain file of at most %d MiB", maxRecordBytes>>20)
	}
	raw, err := root.ReadFile(name)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(asText(bytes.NewReader(raw)))
	if err != nil || !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return errors.New(notUTF8)
	}
	// A checkout on Windows must give the same cards.
	content = bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	var matter struct{ Title string }
	body, err := frontmatter.Parse(bytes.NewReader(content), &matter)
	if err != nil {
		return fmt.Errorf("its front matter cannot be read: %w", err)
	}
	if r.params.Title, r.params.BodyMarkdown = strings.TrimSpace(matter.Title), string(body); r.params.Title == "" {
		r.params.Title = cmp.Or(firstHeading(body), strings.TrimSuffix(path.Base(r.id), path.Ext(r.id)))
	}
	return nil
}

var markdown = goldmark.New(goldmark.WithParserOptions(parser.WithAttribute())).Parser()

func firstHeading(body []byte) string {
	for block := markdown.Parse(text.NewReader(body)).FirstChild(); block != nil; block = block.NextSibling() {
		if block.Kind() == ast.KindHeading {
			return strings.Join(strings.Fields(plainText(block, body)), " ")
		}
	}
	return ""
}

func plainText(node ast.Node, body []byte) (plain string) {
	if words, ok := node.(*ast.Text); ok {
		if plain = string(words.Value(body)); !words.IsRaw() {
			plain = html.UnescapeString(string(util.UnescapePunctuations([]byte(plain))))
		}
		if words.SoftLineBreak() {
			plain += " "
		}
	} else if link, ok := node.(*ast.AutoLink); ok {
		plain = string(link.Label(body))
	}
	for child := node.FirstChild(); child != nil && node.Kind() != ast.KindImage; child = child.NextSibling() {
		plain += plainText(child, body)
	}
	return plain
}
