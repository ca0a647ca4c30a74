package once

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sursa-go/sursa/internal/call"
	"github.com/sursa-go/sursa/internal/keys"
)

// UnderAPIKey is the step that sends a request under the API key of the moment. If
// Sursa refuses that and the ring has another by then, the request goes again
// where that cannot make a duplicate.
func UnderAPIKey(ring *keys.Ring, next call.Step) call.Step {
	send := func(ctx context.Context, r call.Request, key *keys.APIKey) call.Result {
		r.APIKey = key
		res := next(ctx, &r)
		if res.Reason == call.OK {
			ring.NoteAccepted(key)
		}
		return res
	}
	return func(ctx context.Context, r *call.Request) call.Result {
		first, err := ring.Current(ctx)
		if errors.Is(err, keys.ErrBadAPIKey) {
			return call.Unsent(r, call.InvalidRequest, err)
		} else if err != nil {
			return call.Unsent(r, call.NoAPIKey, err)
		}
		res := send(ctx, *r, first)
		if res.Reason != call.Unauthorized || res.Last.Status() != http.StatusUnauthorized {
			return res
		}
		second, err := ring.Current(ctx)
		if err != nil || second.Credential == first.Credential {
			return res
		}

		res.Verdict = res.AfterRotation(res.Request)
		if res.Reason == call.KeyUnsafe {
			res.Cause = fmt.Errorf("the API key has been replaced, but this write cannot move to the new one: %w", keys.ErrCredentialChanged)
			return res
		}
		if r.Policy.MaxAttempts == 1 {
			return res
		}
		again := *r
		again.EarlierAttempts = res.Attempts
		again.Key.Known = max(r.Key.Known, res.Known)
		last := send(ctx, again, second)
		last.LateUntil = call.Latest(last.LateUntil, res.LateUntil)
		return last
	}
}
