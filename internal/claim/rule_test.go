package claim

import (
	"errors"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/expect"
)

var (
	now, soon     = time.Unix(1000, 0), time.Unix(1060, 0)
	x, y, removal = Write{Content, "x"}, Write{Content, "y"}, Write{Kind: Removal}

	settled = Row{Stamp: 1, Wanted: x, Claimed: x, Written: true, Version: 5, Exists: true, ID: "card"}
	claimed = settled.claimedFor(x, 7, soon)
	late    = claimed.released(x, Outcome{LateUntil: soon})
	removed = Row{Stamp: 1, Wanted: removal, Claimed: removal, Written: true, Version: 5}
)

func TestPlan(t *testing.T) {
	touched := settled
	touched.TouchedIn = 3
	for name, c := range map[string]struct {
		row    Row
		intent Intent
		want   move
	}{
		"a new record":                   {Row{}, Intent{Write: x}, send},
		"the removal of none":            {Row{}, Intent{Write: removal}, keep},
		"no change":                      {settled, Intent{Write: x}, keep},
		"a refresh":                      {settled, Intent{Write: x, Version: 1, Refresh: true}, send},
		"an edit":                        {settled, Intent{Write: y, Version: 5}, send},
		"a lower version":                {settled, Intent{Write: y, Version: 4}, skip},
		"the same, claimed":              {claimed, Intent{Write: x}, send},
		"an edit, claimed":               {claimed, Intent{Write: y}, wait},
		"the same, late":                 {late, Intent{Write: x}, keep},
		"a removal, late":                {late, Intent{Write: removal}, wait},
		"a live tie with a removal":      {removed, Intent{Write: x, Version: 5}, skip},
		"a run's tie with a removal":     {removed, Intent{Write: x, Version: 5, Run: 1}, send},
		"touched during the run":         {touched, Intent{Write: y, Version: 5, Run: 3}, skip},
		"touched, and the run is higher": {touched, Intent{Write: y, Version: 6, Run: 3}, send},
		"touched during an earlier run":  {touched, Intent{Write: removal, Run: 4}, send},
	} {
		_, got := c.row.plan(c.intent, false, now)
		expect.Equal(t, name, got, c.want)
	}
	_, got := settled.plan(Intent{Write: y}, true, now)
	expect.Equal(t, "a waiter after a later call", got, skip)
}

func TestHowAClaimEnds(t *testing.T) {
	type ending struct {
		pending, unsure bool
		quietAt         time.Time
	}
	newer := settled.wanting(Intent{Write: y}).claimedFor(y, 8, soon)
	for name, c := range map[string]struct {
		row  Row
		want ending
	}{
		"done":                   {claimed.released(x, Outcome{}), ending{}},
		"done, with a late copy": {late, ending{quietAt: soon}},
		"done, by one of two":    {claimed.claimedFor(x, 8, soon).released(x, Outcome{}), ending{quietAt: soon}},
		"not done":               {claimed.released(x, Outcome{Err: errors.New("no")}), ending{pending: true}},
		"unknown":                {claimed.released(x, Outcome{Err: call.ErrOutcomeUnknown, LateUntil: soon}), ending{true, true, soon}},
		"killed":                 {claimed.at(soon), ending{pending: true, unsure: true}},
		"overrun":                {settled.overrun(Intent{}, y, Outcome{}), ending{pending: true, unsure: true}},
		"overrun, then done":     {newer.overrun(Intent{}, x, Outcome{}).released(y, Outcome{}), ending{pending: true, unsure: true}},
		"overrun and forgotten":  {Row{}.overrun(Intent{}, x, Outcome{}), ending{pending: true, unsure: true}},
	} {
		expect.Equal(t, name, ending{c.row.Pending(), c.row.Unsure, c.row.quietAt()}, c.want)
	}
}
