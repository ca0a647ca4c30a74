package store

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is a field of a row, as a column holds it. A null, as from a join that found nothing, is its zero.
type value interface {
	sql.Scanner
	appendJSON([]byte) []byte
	sqlType() string
}

// A text is stored as it is, or in Go's quoted form if it starts with a quote or
// holds what PostgreSQL refuses. One bad value would fail a whole group of writes.
type text string

func (t text) stored() string {
	s := string(t)
	if strings.HasPrefix(s, `"`) || strings.Contains(s, "\x00") || !utf8.ValidString(s) {
		return strconv.QuoteToASCII(s)
	}
	return s
}

func (*text) sqlType() string { return "TEXT" }

func (t *text) appendJSON(b []byte) []byte {
	b, _ = jsontext.AppendQuote(b, t.stored()) // it is valid UTF-8
	return b
}

func (t *text) Scan(column any) (err error) {
	s, ok := column.(string)
	if !ok {
		var other sql.NullString
		err = other.Scan(column)
		s = other.String
	}
	if strings.HasPrefix(s, `"`) {
		s, err = strconv.Unquote(s)
	}
	*t = text(s)
	return err
}

// MaxKeyBytes leaves room for the account in a row of a PostgreSQL index.
const MaxKeyBytes = 2000

// KeyFits reports whether a record's id can be stored.
func KeyFits(key string) bool { return len(text(key).stored()) <= MaxKeyBytes }

// An account's long name is stored as its hash, and shown with this before it.
const longName = "a long name with "

// AccountOf returns how an account's name is stored. It undoes [NameOf].
func AccountOf(name string) string {
	if hash, ok := strings.CutPrefix(name, longName); ok && len(hash) > 64 && strings.HasPrefix(hash, "sha256:") {
		return hash
	}
	if len(name) > 64 {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(name)))
	}
	return name
}

// NameOf returns a name for a stored account.
func NameOf(account string) string {
	if len(account) > 64 {
		return longName + account
	}
	return account
}

type number int64

func (*number) sqlType() string              { return "BIGINT" }
func (n *number) appendJSON(b []byte) []byte { return strconv.AppendInt(b, int64(*n), 10) }

func (n *number) Scan(column any) error {
	whole, ok := column.(int64)
	if !ok && column != nil {
		return fmt.Errorf("a number is stored as a %T", column)
	}
	*n = number(whole)
	return nil
}

type count int

func (*count) sqlType() string              { return "BIGINT" }
func (c *count) appendJSON(b []byte) []byte { return strconv.AppendInt(b, int64(*c), 10) }

func (c *count) Scan(column any) error {
	var n number
	err := n.Scan(column)
	*c = count(n)
	return err
}

type flag bool

func (*flag) sqlType() string              { return "BOOLEAN" }
func (f *flag) appendJSON(b []byte) []byte { return strconv.AppendBool(b, bool(*f)) }

func (f *flag) Scan(column any) error {
	set, ok := column.(bool)
	if !ok { // SQLite has only numbers
		var n number
		if err := n.Scan(column); err != nil {
			return err
		}
		set = n != 0
	}
	*f = flag(set)
	return nil
}

// A moment is stored as Unix microseconds, or 0.
type moment time.Time

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func (*moment) sqlType() string              { return "BIGINT" }
func (m *moment) appendJSON(b []byte) []byte { return strconv.AppendInt(b, micros(time.Time(*m)), 10) }

func (m *moment) Scan(column any) error {
	var n number
	err := n.Scan(column)
	*m = moment{}
	if n != 0 {
		*m = moment(time.UnixMicro(int64(n)).UTC())
	}
	return err
}
