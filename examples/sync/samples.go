package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
)

var (
	sampleTasks = []string{
		"Create", "Rename", "Share", "Export", "Import", "Archive", "Restore", "Delete", "Search", "Sort",
		"Filter", "Print", "Copy", "Move", "Merge", "Lock", "Tag", "Translate", "Review", "Schedule",
	}
	sampleThings = []string{
		"invoices", "orders", "refunds", "reports", "contacts", "projects", "tickets", "templates",
		"dashboards", "receipts", "contracts", "surveys", "calendars", "folders", "price lists",
	}
)

// writeSamples makes up a help article for each task and thing.
func writeSamples(path string) (total int, err error) {
	var lines bytes.Buffer
	for _, task := range sampleTasks {
		for _, thing := range sampleThings {
			total++
			if err := json.NewEncoder(&lines).Encode(map[string]string{
				"id":            fmt.Sprint("kb-", total),
				"title":         task + " " + thing,
				"body_markdown": fmt.Sprintf("1. Open your %s.\n2. Select the ones you want.\n3. Choose **%s**.", thing, task),
			}); err != nil {
				return 0, err
			}
		}
	}
	return total, os.WriteFile(path, lines.Bytes(), 0o600)
}
