package main

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/sursasync"
)

// ourWords turns the libraries' advice, which names Go calls, into commands and flags.
var ourWords = strings.NewReplacer(
	"sursasync: ", "", "sursa: ", "", "\n", "; ",
	call.AdviceOnAdopting, `if this API key and host belong to the ledger's organisation, run "sursa ledger adopt", and otherwise give another --account`,
	"call the ledger's MarkDone or MarkNotDone with", `run "sursa ledger mark-done" or "mark-not-done" with`,
	"call MarkDone or MarkNotDone", `run "sursa ledger mark-done" or "mark-not-done"`,
	"as DeriveKey gives it", `as "sursa status" shows it: NAME:record:ID, with each part escaped as in a URL's query`,
	"set MaxDeletes to exactly ", "give --max-deletes ",
	"if these are only some of the records, call Apply, and if they are all, set MaxDeletes to ", "if they are meant to go, give --max-deletes ",
	`the first record to fail was "": `, "",
	"batch ended with", "the job ended with", "batch stopped with", "the job stopped with",
	"has the Prefix", "has the prefix",
	"a record's ExternalID is empty,", "a record's id is unknown,",
	"it is safe to repeat with this error's Ticket", "run it again",
	"repeat the call", "run it again",
	"correct the request and send it with the same derived key", "correct the record and run it again",
	"send the earlier request again to get its id, and then call Update with that id", `import the record as it was, and then send its edits with "sursa mirror" under the same name`,
	"to edit what the earlier request made, call Update with that id", `to send edits, change to "sursa mirror" under the same name`,
	" or give WithAPIKey one that is not empty", "",
)

func inOurWords(err error) string { return ourWords.Replace(err.Error()) }

// commandLine is a command for an account of this ledger, ready to be pasted into a shell.
func (a *app) commandLine(account string, words ...string) string {
	line, arguments := []string{"sursa"}, []string{}
	for _, word := range words {
		if strings.HasPrefix(word, "-") || len(arguments) > 0 { // it would pass for a flag
			arguments = append(arguments, quote(word))
		} else {
			line = append(line, quote(word))
		}
	}
	if place := a.placeToShow(); place != "" {
		line = append(line, "--ledger", place)
	}
	other := a.settings
	if other.account != account && other.accountName() != account {
		other.account = account
	}
	if other.accountName() != account { // the server is on loopback, and the account is not a trial
		other.baseURL = liveURL
	}
	if other.baseURL != cmp.Or(fromEnvironment("SURSA_BASE_URL"), liveURL) {
		line = append(line, "--base-url", quote(other.baseURL))
	}
	if other.account != "" {
		line = append(line, "--account", quote(other.account))
	}
	if len(arguments) > 0 {
		line = append(append(line, "--"), arguments...)
	}
	return strings.Join(line, " ")
}

func (a *app) placeToShow() string {
	if a.ledgerPlace == fromEnvironment("SURSA_LEDGER") {
		return ""
	}
	if !isPostgres(a.ledgerPlace) {
		return quote(absolute(a.ledgerPlace))
	}
	if u, err := url.Parse(a.ledgerPlace); err == nil && u.Redacted() == a.ledgerPlace && !strings.Contains(a.ledgerPlace, "password=") {
		return quote(a.ledgerPlace)
	}
	return "LEDGER_URL"
}

var plainWord = regexp.MustCompile(`^[\w%+,./:=@-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

const cardIDPlaceholder = "CARD_ID"

func (a *app) stepsForUnknown(account string, entry sursasync.Entry) []step {
	lead := fmt.Sprintf("The write %s has an unknown outcome. Look for it in Sursa.", entry.Key)
	if time.Since(entry.FirstAttemptAt) < 23*time.Hour && a.out.summary == nil {
		lead = fmt.Sprintf("The write %s has an unknown outcome, or is under way. Running its job again before %s settles it. "+
			"If that fails and no job is running, look for it in Sursa.", entry.Key, showTime(entry.FirstAttemptAt.Add(23*time.Hour)))
	}
	return []step{
		{lead + " If it is there:", a.commandLine(account, "ledger", "mark-done", entry.Key, cardIDPlaceholder)},
		{"If it is not:", a.commandLine(account, "ledger", "mark-not-done", entry.Key)},
	}
}

func showTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04 MST")
}
