package wire

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/mail"
	"strconv"
	"strings"
	"time"
)

// CheckHeader refuses what HTTP cannot carry. It never quotes the value, which may be a secret.
func CheckHeader(name, value string) error {
	if name == "" || strings.ContainsFunc(name, NeedsEscaping) || strings.ContainsAny(name, `"(),/:;<=>?@[\]{}`) {
		return fmt.Errorf("%.40q is not a valid header name", name)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }) {
		return fmt.Errorf("the header %q holds a line break or another control character", name)
	}
	return nil
}

// RetryAfter reads that header as seconds or a date. Zero, the past and garbage give 0.
func RetryAfter(h http.Header) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if strings.Trim(value, "0123456789.") == "" {
		seconds, _ := strconv.ParseFloat(value, 64) // 0 for garbage, +Inf on overflow
		if nanos := math.Ceil(seconds * float64(time.Second)); nanos < math.MaxInt64 {
			return time.Duration(nanos)
		}
		return math.MaxInt64
	}
	until, err := parseDate(value)
	if err != nil {
		return 0
	}
	now, err := parseDate(h.Get("Date")) // the server's clock, which made the date
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

// parseDate also takes the numeric zones of mail dates, which servers send though HTTP forbids them.
func parseDate(value string) (time.Time, error) {
	date, err := http.ParseTime(value)
	if _, invalid := errors.AsType[*time.ParseError](err); invalid {
		return mail.ParseDate(value)
	}
	return date, err
}
