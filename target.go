package sursa

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// A target is a path and query under the base URL, or the reason that there is none.
type target struct {
	path, escapedPath, query string
	err                      error
}

func at(path string) target { return target{path: path, escapedPath: path} }

// atID appends id as one segment. url.JoinPath would resolve dots and drop "100%".
func atID(prefix, id string) target {
	switch {
	case id == "":
		return target{err: errors.New("the id is empty")}
	case isDotSegment(id):
		return target{err: fmt.Errorf("the id %q cannot be a path segment", id)}
	case !utf8.ValidString(id):
		return target{err: errors.New("the id is not valid UTF-8")}
	}
	return target{path: prefix + id, escapedPath: prefix + url.PathEscape(id)}
}

// parseTarget reads the path given to Do. Its errors never quote it, since the
// query may hold a secret.
func parseTarget(pathAndQuery string) target {
	refuse := func(why string) target { return target{err: errors.New("invalid path: " + why)} }
	if !strings.HasPrefix(pathAndQuery, "/") || strings.HasPrefix(pathAndQuery, "//") {
		return refuse(`it must start with one "/", as in /v1/cards/text, and cannot name a host`)
	}
	written, query, _ := strings.Cut(pathAndQuery, "?")
	u, err := url.ParseRequestURI(pathAndQuery)
	switch {
	case err != nil, strings.Contains(pathAndQuery, "#"):
		return refuse(`it has a stray "%", a "#" or a control character; escape each segment with url.PathEscape`)
	case strings.Contains(written, "%") && u.EscapedPath() != written: // net/url would undo its escapes
		return refuse("it is only partly escaped; escape each segment with url.PathEscape")
	case strings.ContainsFunc(query, needsEscaping):
		return refuse("its query has a space or a character outside ASCII; build it with url.Values")
	}
	for segment := range strings.SplitSeq(written, "/") {
		if plain, _ := url.PathUnescape(segment); isDotSegment(plain) {
			return refuse(`it has a "." or ".." segment`)
		}
	}
	return target{path: u.Path, escapedPath: u.EscapedPath(), query: query}
}

func (t target) under(base url.URL) *url.URL {
	base.Path += t.path
	base.RawPath += t.escapedPath
	base.RawQuery = t.query
	if base.RawPath == base.Path {
		base.RawPath = "" // spares net/url from checking it
	}
	return &base
}

func isDotSegment(segment string) bool { return segment == "." || segment == ".." }

func needsEscaping(r rune) bool { return r <= ' ' || r > '~' }
