package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/wire"
	"github.com/sursa-go/sursa/sursasync"
)

// rewordings are pairs: a phrase of the libraries, whose advice names Go calls, and the same in commands and flags.
var rewordings = []string{
	"sursasync: ", "", "sursa: ", "", "\n", "; ",
	call.AdviceOnAdopting, `if this API key and host belong to the ledger's organisation, run "sursa ledger adopt", and otherwise give another --account`,
	"call the ledger's MarkDone or MarkNotDone with", `run "sursa ledger mark-done" or "mark-not-done" with`,
	"call MarkDone or MarkNotDone", `run "sursa ledger mark-done" or "mark-not-done"`,
	"as DeriveKey gives it", `as "sursa status" shows it: NAME:record:ID, with each part escaped as in a URL's query`,
	"set MaxDeletes to exactly ", "give --max-deletes ",
	"if these are only some of the records, call Apply, and if they are all, set MaxDeletes to ", "if they are meant to go, give --max-deletes ",
	"batch ended with", "the job ended with", "batch stopped with", "the job stopped with",
	"has the Prefix", "has the prefix",
	"a record's ExternalID is empty,", "a record's id is unknown,",
	"it is safe to repeat with this error's Ticket", "run it again",
	"repeat the call", "run it again",
	"correct the request and send it with the same derived key", "correct the record and run it again",
	"send the earlier request again to get its id, and then ", "import the record as it was; ",
	"to edit what the earlier request made, ", "",
	"call Update with that id", "an import sends no edits",
	" or give WithAPIKey one that is not empty", "",
}

var ourWords = strings.NewReplacer(rewordings...)

func inOurWords(err error) string {
	return strings.Replace(ourWords.Replace(err.Error()), `the first record to fail was "": `, "", 1) // one with no id
}

// commandLine is a command for an account of this ledger, ready to be pasted into a shell.
func (a *app) commandLine(account string, words []string, flags ...string) string {
	if place := a.placeToShow(); place != "" {
		flags = append(flags, "--ledger", place)
	}
	flags = append(flags, a.flagsFor(account)...)
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	// A word that would pass for a flag goes after "--", with all that follow it.
	if at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); at >= 0 {
		return "sursa " + strings.Join(slices.Concat(quoted[:at], flags, []string{"--"}, quoted[at:]), " ")
	}
	return "sursa " + strings.Join(append(quoted, flags...), " ")
}

// flagsFor undoes [settings.accountName].
func (s settings) flagsFor(account string) (flags []string) {
	if s.accountName() != account {
		s.account = account
	}
	if s.accountName() != account { // the server is on loopback, and the account is not a trial
		s.baseURL = wire.DefaultBaseURL
	}
	if s.baseURL != cmp.Or(fromEnvironment("SURSA_BASE_URL"), wire.DefaultBaseURL) {
		flags = append(flags, "--base-url", quote(s.baseURL))
	}
	if s.account != "" {
		flags = append(flags, "--account", quote(s.account))
	}
	return flags
}

func (a *app) placeToShow() string {
	if a.ledgerPlace == fromEnvironment("SURSA_LEDGER") {
		return ""
	}
	if !isPostgres(a.ledgerPlace) {
		return quote(absolute(a.ledgerPlace))
	}
	if !mayHavePassword.MatchString(a.ledgerPlace) {
		return quote(a.ledgerPlace)
	}
	return "LEDGER_URL"
}

var (
	mayHavePassword = regexp.MustCompile(`://.*:.*@|password=`)
	plainWord       = regexp.MustCompile(`^[\w%+,./:=@-]+$`)
)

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
		{lead + " If it is there:", a.commandLine(account, []string{"ledger", "mark-done", entry.Key, cardIDPlaceholder})},
		{"If it is not:", a.commandLine(account, []string{"ledger", "mark-not-done", entry.Key})},
	}
}

func showTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format("2006-01-02 15:04 MST")
}
