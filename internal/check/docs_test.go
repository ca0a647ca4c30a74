package check

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

func TestTheDocsListTheSameRules(t *testing.T) {
	page, err := os.ReadFile("../../docs/api-coverage.md")
	expect.NoError(t, err)
	summary := func(id, text string, inferred, tried bool) string {
		return fmt.Sprintf("%s: %s (inferred: %t, tried: %t)", id, text, inferred, tried)
	}

	var listed []string
	var heading string
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "## ") {
			heading = strings.TrimSpace(line)
		}
		if strings.HasSuffix(heading, " rules") && strings.HasPrefix(line, "| `") {
			cells := strings.Split(strings.ReplaceAll(line[len("| "):], "`", ""), " | ")
			listed = append(listed, summary(cells[0], cells[1], heading == "## Inferred rules", !strings.HasPrefix(cells[2], "No:")))
		}
	}

	if len(listed) != len(rules) {
		t.Fatalf("the page has %d rules, and the check %d", len(listed), len(rules))
	}
	for i, r := range rules {
		expect.Equal(t, "the page's row", listed[i], summary(r.id, r.text, r.inferred, r.try != nil))
	}
	if !strings.Contains(string(page), fmt.Sprintf("about %d cards", usualCards)) {
		t.Errorf("the page does not say that a run makes about %d cards", usualCards)
	}
}
