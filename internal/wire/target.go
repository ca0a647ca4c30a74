package wire

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"
)

// A Target is a path and query under the base URL.
type Target struct {
	Path, EscapedPath, Query string
}

// NewTarget puts id, as one segment, after a path that ends in "/". Any other
// path is whole. url.JoinPath would resolve dots and drop "100%".
func NewTarget(path, id string) (Target, error) {
	switch {
	case !strings.HasSuffix(path, "/"):
		return Target{Path: path, EscapedPath: path}, nil
	case id == "":
		return Target{}, errors.New("the id is empty")
	case isDotSegment(id):
		return Target{}, fmt.Errorf("the id %q cannot be a path segment", id)
	case !utf8.ValidString(id):
		return Target{}, errors.New("the id is not valid UTF-8")
	}
	return Target{Path: path + id, EscapedPath: path + url.PathEscape(id)}, nil
}

// ParseTarget reads a path of the caller's. Its errors never quote it, since the
// query may hold a secret.
func ParseTarget(pathAndQuery string) (Target, error) {
	refuse := func(why string) (Target, error) { return Target{}, errors.New("invalid path: " + why) }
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
	case strings.ContainsFunc(query, NeedsEscaping):
		return refuse("its query has a space or a character outside ASCII; build it with url.Values")
	}
	for segment := range strings.SplitSeq(written, "/") {
		if plain, _ := url.PathUnescape(segment); isDotSegment(plain) {
			return refuse(`it has a "." or ".." segment`)
		}
	}
	return Target{Path: u.Path, EscapedPath: u.EscapedPath(), Query: query}, nil
}

// Under returns the target's whole URL.
func (t Target) Under(base url.URL) *url.URL {
	base.Path += t.Path
	base.RawPath += t.EscapedPath
	base.RawQuery = t.Query
	if base.RawPath == base.Path {
		base.RawPath = "" // spares net/url from checking it
	}
	return &base
}

// ParseBaseURL never quotes the URL, which may hold a password.
func ParseBaseURL(raw string, insecureHTTP bool) (url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil, u.Scheme != "https" && u.Scheme != "http", u.Hostname() == "":
		return url.URL{}, errors.New("it needs a scheme and a host, without quotes, as in https://api.sursa.com")
	case u.User != nil:
		return url.URL{}, errors.New("it cannot hold a user name or password; use WithAPIKey")
	case u.RawQuery != "" || u.Fragment != "":
		return url.URL{}, errors.New("it cannot have a query or a fragment")
	case u.Scheme == "http" && !insecureHTTP && !isLoopback(u.Hostname()):
		return url.URL{}, errors.New("http:// would send the API key in the clear, so it is for loopback only; use https:// or WithInsecureHTTP")
	}
	prefix := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/v1")
	plain, err := url.PathUnescape(prefix)
	return url.URL{Scheme: u.Scheme, Host: u.Host, Path: plain, RawPath: prefix}, err
}

// HostOf spells a base URL in one way, however it was typed. Ledgers store it.
func HostOf(base url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[base.Scheme]
	return strings.TrimSuffix(strings.ToLower(base.Host), defaultPort) + base.RawPath
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func isDotSegment(segment string) bool { return segment == "." || segment == ".." }

// NeedsEscaping reports a space, a control character or one outside ASCII.
func NeedsEscaping(r rune) bool { return r <= ' ' || r > '~' }
