package keys

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sursa-go/sursa/internal/expect"
)

func TestWhichTicketsAreSafe(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		ticket Ticket
		want   error
	}{
		{Ticket{}, nil},
		{Ticket{Credential: "ours", FirstAttemptAt: now.Add(-23 * time.Hour)}, nil},
		{Ticket{FirstAttemptAt: now.Add(time.Minute)}, nil},
		{Ticket{FirstAttemptAt: Backdate(now)}, nil},
		{Ticket{FirstAttemptAt: Backdate(now).Add(-undatedLife)}, ErrExpired},
		{Ticket{FirstAttemptAt: Backdate(now.Add(-Lifetime))}, ErrExpired},
		{Ticket{FirstAttemptAt: now.Add(time.Hour)}, ErrExpired},
		{Ticket{Credential: "theirs"}, ErrCredentialChanged},
		{Ticket{Credential: NoCredential}, ErrCredentialChanged},
	} {
		expect.Matches(t, c.ticket.Check("ours"), c.want)
	}
}

func TestGenerations(t *testing.T) {
	for generation, want := range []string{"a:1", "a:1#g2", "a:1#g3"} {
		expect.Equal(t, "key", AtGeneration("a:1", generation), want)
		first, later := FirstGeneration(want)
		expect.Equal(t, "back", first == "a:1" && later == (generation > 0), true)
	}
	expect.NoError(t, Check(AtGeneration(strings.Repeat("x", maxKeyBytes), 1)))
}

func TestARingTellsUsedFromAccepted(t *testing.T) {
	var text string
	ring := FromSource(func(context.Context) (string, error) { return text, nil })
	for _, text = range []string{"one", "two", "one", "three"} {
		key, err := ring.Current(t.Context())
		expect.NoError(t, err)
		if text == "one" {
			ring.NoteAccepted(key)
		}
	}
	expect.Equal(t, "used and accepted", fmt.Sprint(len(ring.Used()), len(ring.Accepted())), "3 1")
}
