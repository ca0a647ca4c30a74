package wire

import (
	"net/url"
	"strconv"
	"strings"
)

// Printable keeps text from the network short, on one line and free of terminal escapes.
func Printable(text string) string {
	const limit = 500
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Redact removes secrets, and a query with each of its values, from text, since
// servers and base transports quote them back.
func Redact(text, query string, secrets []string) string {
	secrets = append([]string{query}, secrets...)
	for pair := range strings.SplitSeq(query, "&") {
		_, escaped, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(escaped)
		secrets = append(secrets, escaped, plain)
	}
	for _, secret := range secrets {
		if len(secret) >= 6 { // anything shorter would blot out ordinary words
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
