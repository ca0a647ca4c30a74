package sursa

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	tolerantSyntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	// Sursa's answers are only inferred, so a field of another type must not
	// turn a finished write into an error. What does not fit stays in Body.
	resourceFormat = json.JoinOptions(tolerantSyntax, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(decodeText),
		json.UnmarshalFromFunc(decodeTexts),
	)))

	callersFormat = json.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, n *stdjson.Number) error {
			return asNumber(n).UnmarshalJSONFrom(dec)
		})),
	)
)

// decodeResource accepts any JSON object, or no content.
func decodeResource[T Card | Webhook](resource *T) func(*operation, *answer) error {
	return func(_ *operation, a *answer) error {
		body := bytes.TrimSpace(a.body)
		if len(body) > 0 && (body[0] != '{' || json.Unmarshal(body, resource, resourceFormat) != nil) {
			// The decoder's own error could quote a webhook's secret.
			return fmt.Errorf("%w: the body is not a JSON object", errUnusable)
		}
		return nil
	}
}

// decodeCallers decodes into the caller's own type. No content leaves it as it is.
func decodeCallers(out any) (func(*operation, *answer) error, error) {
	if out == nil {
		return nil, nil
	}
	if v := reflect.ValueOf(out); v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, fmt.Errorf("out must be nil or a pointer to decode into, and is a %T that is not", out)
	}
	return func(_ *operation, a *answer) error {
		if len(bytes.TrimSpace(a.body)) == 0 {
			return nil
		}
		if err := json.Unmarshal(a.body, out, callersFormat); err != nil {
			return fmt.Errorf("%w: %w", errUnusable, err)
		}
		return nil
	}, nil
}

// decodeText takes a string, or a number as it is written.
func decodeText(dec *jsontext.Decoder, text *string) error {
	value, err := dec.ReadValue()
	if value.Kind() == '0' {
		*text = string(value)
	} else {
		*text = stringIn(value)
	}
	return err
}

func decodeTexts(dec *jsontext.Decoder, texts *[]string) error {
	value, err := dec.ReadValue()
	if err == nil && json.Unmarshal(value, texts, tolerantSyntax) != nil {
		*texts = nil
	}
	return err
}
