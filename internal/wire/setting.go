package wire

import (
	"strings"
	"unicode"
)

// DefaultBaseURL is Sursa's own.
const DefaultBaseURL = "https://api.sursa.com"

// TrimSetting removes what files and terminals leave around a value.
func TrimSetting(value string) string {
	return strings.TrimFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}
