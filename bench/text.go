package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

const large = 1 << 20

var words = strings.Fields(`the a to of and in your you can is for with when if each this that from on or be will are it not
	refund order invoice account customer payment card settings team report address delivery plan receipt request
	open choose select review change cancel confirm export update send receive within business days before after
	don’t it's "Save" **Settings** _optional_ café & [guide](https://example.com/help?page=2) <br>`)

// englishMarkdown is a megabyte of headings, paragraphs, lists and code.
func englishMarkdown() string {
	if *textFile != "" {
		return string(must(os.ReadFile(*textFile)))
	}
	random := rand.New(rand.NewPCG(1, 1))
	zipf := rand.NewZipf(random, 1.1, 4, uint64(len(words)-1))
	phrase := func(n int) string {
		picked := make([]string, n+random.IntN(n))
		for i := range picked {
			picked[i] = words[zipf.Uint64()]
		}
		return strings.Join(picked, " ")
	}
	var text strings.Builder
	for text.Len() < large {
		fmt.Fprintf(&text, "## %s\n\n%s. %s.\n\n- %s\n- %s\n\n%s.\n\n", phrase(3), phrase(12), phrase(12), phrase(5), phrase(5), phrase(20))
		if random.IntN(4) == 0 {
			fmt.Fprintf(&text, "```json\n{\n\t\"note\": \"%s\"\n}\n```\n\n", phrase(3))
		}
	}
	return text.String()
}

// cjkText is a megabyte of ideographs and kana in paragraphs.
func cjkText() string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < large {
		for range 40 + random.IntN(80) {
			text.WriteRune([]rune{0x4e00 + random.Int32N(3000), 0x3042 + random.Int32N(80)}[random.IntN(2)])
		}
		text.WriteString("。\n\n")
	}
	return text.String()
}

// cut returns about size bytes of text, repeated if need be.
func cut(text string, size int) string {
	return strings.ToValidUTF8(strings.Repeat(text, size/len(text)+1)[:size], "")
}
