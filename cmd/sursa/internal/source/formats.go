package source

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// parseYAML expands no alias, keeps "1.10" as it is written, and allows a key twice, as Jekyll and MkDocs do.
func parseYAML(block []byte) (entries []entry, err error) {
	var document yaml.Node
	// The line feed stands for the opening line, so that errors count lines as the file does.
	if err := yaml.Unmarshal(append([]byte("\n"), block...), &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, errNoKeys
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		value := pair[1]
		if value.Alias != nil {
			value = value.Alias
		}
		e := entry{key: pair[0].Value, isList: value.Kind != yaml.ScalarNode, isNull: value.ShortTag() == "!!null"}
		if !e.isNull {
			e.value = value.Value
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func parseTOML(block []byte) (entries []entry, err error) {
	var values map[string]any // the page's own
	if err := toml.Unmarshal(block, &values); err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, errNoKeys
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values[key].(type) {
		case []any, map[string]any:
			entries = append(entries, entry{key: key, isList: true})
		default:
			entries = append(entries, entry{key: key, value: fmt.Sprint(value)})
		}
	}
	return entries, nil
}

func parseJSON(block []byte) ([]entry, error) {
	entries, end, err := leadingObject(block)
	if err == nil && !isBlank(block[end:]) {
		err = errors.New("it goes on after its JSON object")
	}
	return entries, err
}

func leadingObject(text []byte) (entries []entry, end int, err error) {
	if jsontext.Value(text).Kind() != '{' {
		return nil, 0, errNoKeys
	}
	parser := newObjectParser()
	defer parser.release()
	end, err = parser.eachMember(text, func(name string, value jsontext.Value) {
		e := entry{key: name, isNull: value.Kind() == 'n', isList: value.Kind() == '{' || value.Kind() == '['}
		if value.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, value) // half of a character is replaced
		}
		if !e.isNull && !e.isList {
			e.value = string(value)
		}
		entries = append(entries, e)
	})
	return entries, end, err
}

// bareJSON is Hugo's form, which has no fence.
func bareJSON(text []byte) candidate {
	c := candidate{parse: parseJSON, isClosed: true, mayBeText: true}
	_, end, err := leadingObject(text[:min(len(text), maxMatterBytes)])
	if err != nil {
		c.block, _, _ = cutAtLine(text, "")
		return c
	}
	c.block, c.body = text[:end], bytes.TrimPrefix(bytes.TrimLeft(text[end:], " \t"), []byte("\n"))
	c.body = bytes.TrimPrefix(c.body, []byte("\n"))
	return c
}

var metaLine = regexp.MustCompile(`^ {0,3}([\w-]+):(.*)`)

// parseMeta reads MkDocs' form with no fence: lines of "Key: value", each of which may go on in indented lines.
// If any line is neither, all of them are text.
func parseMeta(block []byte) (entries []entry, err error) {
	for line := range strings.Lines(string(block)) {
		if match := metaLine.FindStringSubmatch(line); match != nil {
			entries = append(entries, entry{key: match[1], value: match[2]})
		} else if strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t") {
			entries[len(entries)-1].value += " " + strings.TrimSpace(line)
		} else {
			return nil, errors.New("a blank line must follow it")
		}
	}
	return entries, nil
}
