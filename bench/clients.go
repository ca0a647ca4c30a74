package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stripe/stripe-go/v85"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/sursatest"
)

const cardsPath = "/v1/cards/text"

type content struct {
	Title        string `json:"title"`
	BodyMarkdown string `json:"body_markdown"`
}

type card struct {
	ID string `json:"id"`
	content
}

// A creator makes one card under a key derived from the record's id.
type creator func(ctx context.Context, id string, c content) (card, error)

func keyFor(id string) string { return "bench:" + id }

type contender struct {
	name string
	make func(url string) creator
}

// Only logging is turned off in the stock peers.
var (
	ours, floor = contender{"sursa", newOurs}, contender{"net/http", newFloor}
	stockPeers  = []contender{{"stripe-go", newStripe}, {"openai-go", newOpenAI}, {"go-retryablehttp", newRetryableHTTP}}
	contenders  = slices.Concat([]contender{ours}, stockPeers, []contender{{"failsafe-go, tuned", newFailsafe}, floor})
)

func newClient(url string, opts ...sursa.Option) *sursa.Client {
	return must(sursa.NewClient(append(opts, sursa.WithBaseURL(url), sursa.WithAPIKey(sursatest.APIKey))...))
}

func (c content) params() sursa.TextCardParams {
	return sursa.TextCardParams{Title: c.Title, BodyMarkdown: c.BodyMarkdown}
}

func newOurs(url string) creator { return creatorOf(newClient(url)) }

func creatorOf(client *sursa.Client) creator {
	return func(ctx context.Context, id string, c content) (card, error) {
		made, err := client.Cards.CreateText(ctx, c.params(), sursa.WithDerivedKey("bench", id))
		if err != nil {
			return card{}, err
		}
		return card{made.ID, content{made.Title, made.BodyMarkdown}}, nil
	}
}

func newFloor(url string) creator { return newByHand(url).create }

func (h byHand) create(ctx context.Context, id string, c content) (made card, err error) {
	err = h.do(ctx, http.MethodPost, cardsPath, keyFor(id), c, &made)
	return made, err
}

func newStripe(url string) creator {
	backend := stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL: &url, LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})
	return func(ctx context.Context, id string, c content) (card, error) {
		body, err := json.Marshal(c)
		if err != nil {
			return card{}, err
		}
		var made struct {
			stripe.APIResource
			card
		}
		params := &stripe.Params{Context: ctx, IdempotencyKey: new(keyFor(id)), Headers: http.Header{"Content-Type": {"application/json"}}}
		err = backend.CallRaw(http.MethodPost, cardsPath, sursatest.APIKey, body, params, &made)
		return made.card, err
	}
}

func newOpenAI(url string) creator {
	client := openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(sursatest.APIKey))
	return func(ctx context.Context, id string, c content) (made card, err error) {
		err = client.Post(ctx, cardsPath, c, &made, option.WithHeader("Idempotency-Key", keyFor(id)))
		return made, err
	}
}

func newRetryableHTTP(url string) creator {
	client := retryablehttp.NewClient()
	client.Logger = nil
	return byHand{url, client.StandardClient()}.create
}

// newFailsafe is what a careful user could build for this contract: it retries
// 409s and cut bodies, obeys Retry-After, backs off from 50 ms and hedges at 250 ms.
//
//nolint:bodyclose // it takes the builders' type arguments for responses
func newFailsafe(url string) creator {
	retry := retrypolicy.NewBuilder[*http.Response]().
		HandleIf(func(resp *http.Response, err error) bool {
			return err != nil || resp.StatusCode >= 500 || resp.StatusCode == 429 || resp.StatusCode == 409
		}).
		AbortOnErrors(context.Canceled, context.DeadlineExceeded).
		WithMaxAttempts(12).WithBackoff(50*time.Millisecond, 2*time.Second).WithJitterFactor(0.1).
		WithDelayFunc(func(attempt failsafe.ExecutionAttempt[*http.Response]) time.Duration {
			if resp := attempt.LastResult(); resp != nil {
				if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
					return time.Duration(seconds) * time.Second
				}
			}
			return -1 // the backoff
		}).Build()
	hedge := hedgepolicy.NewBuilderWithDelay[*http.Response](250 * time.Millisecond).WithMaxHedges(3).
		CancelIf(func(resp *http.Response, err error) bool { return err != nil || resp.StatusCode != 409 }).Build()
	executor, h := failsafe.With(retry, hedge), newByHand(url)

	return func(ctx context.Context, id string, c content) (made card, err error) {
		body, err := json.Marshal(c)
		if err != nil {
			return made, err
		}
		resp, err := executor.WithContext(ctx).GetWithExecution(func(attempt failsafe.Execution[*http.Response]) (*http.Response, error) {
			resp, err := h.send(attempt.Context(), http.MethodPost, cardsPath, keyFor(id), body)
			if err != nil {
				return nil, err
			}
			defer resp.Body.Close()
			whole, err := io.ReadAll(resp.Body)
			resp.Body = io.NopCloser(bytes.NewReader(whole))
			return resp, err
		})
		if err == nil {
			err = decodeAnswer(resp, &made)
		}
		return made, err
	}
}
