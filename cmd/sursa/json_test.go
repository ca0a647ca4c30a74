package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/internal/expect"
)

func TestFilesAsPeopleExportThem(t *testing.T) {
	long := strings.Repeat("é", 200_000)
	clean := `{"id":123456789012345678901234567890,"title":"日本 😀","body_markdown":"` + long + `"}` + "\n" +
		`{"_id":{"$oid":"1"},"ID":"b","Title":"b","bodyMarkdown":"","x":"\ud83d","x":{"y":1,"y":2}}` + "\n" +
		`{"_id":"c","title":"c","body_markdown":""}` + "\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		expect.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"clean": clean, "byte-order mark": "\uFEFF" + clean, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no last newline": strings.TrimSpace(clean), "an array": "\uFEFF [\r\n" + strings.Replace(clean, "\n", ",\n", 2) + "]\n",
	} {
		inWorld(t, func(w *world) {
			w.write("a.json", content)
			w.run("upsert a.json", exitDone, "3 done")
			w.wantIDs("123456789012345678901234567890 b c")
			card := w.card("123456789012345678901234567890")
			expect.Equal(w, name, card.Title == "日本 😀" && card.BodyMarkdown == long, true)
		})
	}
}

func TestRecordsThatAreNotDoneAreListed(t *testing.T) {
	inWorld(t, func(w *world) {
		lines := [][2]string{
			{`{"id":"a","title":`, `: not one whole JSON object`},
			{`{"id":"a"} {"id":"b"}`, `: not one whole JSON object`},
			{`{"title":"t","body_markdown":""}`, `: "id" is missing`},
			{`{"id":1.2e18,"title":"t","body_markdown":""}`, `: "id" is 1.2e18, a number with a fraction`},
			{`{"id":"b ","title":"t","body_markdown":""}`, `: "id" is "b ", which starts or ends with white space`},
			{`{"id":[],"title":"t","body_markdown":""}`, `: "id" must be a string or a whole number`},
			{`{"id":1,"ID":2,"title":"t","body_markdown":""}`, `: "id" is there twice`},
			{`{"id":"1.23457E+17","title":"t","body_markdown":""}`, `: "id" is "1.23457E+17", a number with an exponent`},
			{`{"id":"n","title":"t","body_markdown":null}`, `, id "n": "body_markdown" is null`},
			{`{"id":"c","title":7,"body_markdown":""}`, `, id "c": "title" must be a string`},
			{`{"id":"h","title":"\ud83d","body_markdown":""}`, `, id "h": "title" holds half of a character`},
			{`{"id":"d","title":"t","body":"misnamed"}`, `, id "d": "body_markdown" is missing`},
			{`{"id":"\u001b[2J","title":"","body_markdown":""}`, `, id "\x1b[2J": cards.upsert: 422`},
			{"{\"id\":\"e\",\"title\":\"caf\xe9\"}", `, id "e": the text is not UTF-8`},
			{"{\"id\":\"g\"}\r{\"id\":\"h\"}", `: lines end in a bare CR`},
			{`[{"id":"f"}]`, `: not a JSON object`},
		}
		const blanks = 300_000 // so that the numbers are counted across chunks
		content, phrases := articles(1)+strings.Repeat("\n", blanks), []string{"1 done, 16 not done"}
		for i, line := range lines {
			content += line[0] + "\n"
			phrases = append(phrases, fmt.Sprint("line ", blanks+i+2, line[1]))
		}
		w.write("a.jsonl", content)
		w.run("upsert a.jsonl", exitNeedsHelp, phrases...)
		w.wantCards(1)
		w.write("a.jsonl", articles(2)+strings.Repeat("x", source.MaxBytes+1))
		w.run("upsert a.jsonl", exitNeedsHelp, "2 done", "line 3 is over the limit")
	})
}

func TestAFileOfTheWrongKindGetsOneMessage(t *testing.T) {
	inWorld(t, func(w *world) {
		for content, message := range map[string]string{
			"id,title,body_markdown\n1,a,b\n2,c,d\n":    "perhaps CSV",
			"{\n  \"id\": 1,\n  \"title\": \"a\"\n}\n":  "spread over several lines",
			"{\x00\"\x00i\x00\n\x00":                    "byte-order mark",
			`[{"id":1,`:                                 "cut short at item 1",
			`[] []`:                                     "goes on after its array",
			`["` + strings.Repeat("x", source.MaxBytes): "item 1 is over the limit",
		} {
			w.write("a.json", content)
			w.run("upsert a.json", exitNeedsHelp, message, "0 done, 0 not done")
		}
		for _, empty := range []string{"", "\n \n", "[]"} {
			w.write("a.json", empty)
			w.run("upsert a.json", exitDone, "The source has no records")
		}
		w.wantCards(0)
	})
}
