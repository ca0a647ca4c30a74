package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	formats    = "it must be JSON Lines, with one whole object on each line, or one JSON array of objects"
	chunkBytes = 64 << 10
)

// readJSON goes by the first character that is not white space.
func readJSON(raw io.Reader, submit submitter) error {
	under := bufio.NewReaderSize(raw, chunkBytes)
	in := bufio.NewReaderSize(gathering{asText(under), under}, chunkBytes)
	line := 1
	first, err := in.ReadByte()
	for ; err == nil && strings.IndexByte(" \t\r\n", first) >= 0; first, err = in.ReadByte() {
		if first == '\n' {
			line++
		}
	}
	_ = in.UnreadByte()
	start, _ := in.Peek(in.Buffered())
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case bytes.IndexByte(start[:min(len(start), 4)], 0) >= 0:
		return errNotUTF8
	case first == '[':
		return readArray(in, submit)
	case first != '{':
		return fmt.Errorf("the file is not JSON, but perhaps CSV or other text: line %d starts with %q; %s; for Markdown, name its folder", line, start[:min(len(start), 20)], formats)
	case bytes.HasPrefix(start, []byte("{\n")), bytes.HasPrefix(start, []byte("{\r\n")):
		return errors.New("the file has an object that is spread over several lines; " + formats)
	}
	return readLines(in, line, submit)
}

// gathering returns all the text that has arrived, which asText gives 4 KiB at a time. It waits for no more than that.
type gathering struct {
	text  io.Reader
	under *bufio.Reader
}

func (g gathering) Read(p []byte) (total int, err error) {
	for {
		n, err := g.text.Read(p[total:])
		total += n
		if err != nil || total == len(p) || g.under.Buffered() == 0 {
			return total, err
		}
	}
}

var chunks = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func copyOf(text []byte) *bytes.Buffer {
	chunk, _ := chunks.Get().(*bytes.Buffer)
	chunk.Reset()
	chunk.Write(text)
	return chunk
}

func readLines(text io.Reader, number int, submit submitter) error {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 2*chunkBytes), MaxBytes)
	scanner.Split(wholeLines())
	for scanner.Scan() {
		chunk, first := copyOf(scanner.Bytes()), number
		number += bytes.Count(chunk.Bytes(), []byte("\n"))
		if !submit(func() []finding { return parseLines(chunk, first) }) {
			return nil
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d MiB", number, MaxBytes>>20)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// wholeLines splits off all the lines that have ended, and searches no byte twice.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		last := bytes.LastIndexByte(data[searched:], '\n')
		end := searched + last + 1
		if atEOF {
			end = len(data)
		} else if last < 0 {
			end = 0
		}
		searched = len(data) - end
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	}
}

func parseLines(chunk *bytes.Buffer, number int) (found []finding) {
	defer chunks.Put(chunk)
	parser := newObjectParser()
	defer parser.release()
	for line := range bytes.Lines(chunk.Bytes()) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			found = append(found, finding{Record: parser.parse(line, "line "+strconv.Itoa(number))})
		}
		number++
	}
	return found
}

func readArray(text io.Reader, submit submitter) error {
	limited := &io.LimitedReader{R: text, N: MaxBytes}
	dec := jsontext.NewDecoder(limited, tolerant...)
	_, _ = dec.ReadToken() // the "[" that has been seen
	for number := 1; dec.PeekKind() != ']'; {
		chunk, first := copyOf(nil), number
		var lengths []int
		var err error
		for chunk.Len() < chunkBytes && dec.PeekKind() != ']' {
			var item jsontext.Value
			if item, err = dec.ReadValue(); err != nil {
				break
			}
			chunk.Write(item)
			lengths = append(lengths, len(item))
			limited.N = MaxBytes
			number++
		}
		switch {
		case !submit(func() []finding { return parseItems(chunk, lengths, first) }):
			return nil
		case err != nil && limited.N == 0:
			return fmt.Errorf("item %d is over the limit of %d MiB", number, MaxBytes>>20)
		case err != nil:
			return fmt.Errorf("the array is broken or cut short at item %d: %w", number, err)
		}
	}
	_, _ = dec.ReadToken()
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("the file goes on after its array; " + formats)
	}
	return nil
}

func parseItems(chunk *bytes.Buffer, lengths []int, first int) (found []finding) {
	defer chunks.Put(chunk)
	parser := newObjectParser()
	defer parser.release()
	for i, length := range lengths {
		found = append(found, finding{Record: parser.parse(chunk.Next(length), "item "+strconv.Itoa(first+i))})
	}
	return found
}
