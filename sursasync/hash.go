package sursasync

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/sursa-go/sursa"
	"github.com/sursa-go/sursa/internal/inner"
)

// The hash of a record's content is a stored format. Its JSON comes from the
// client's own encoder, so whatever changes a request changes the hash.

// If this stops compiling, a card has a new field. Add it to hashCard, and to the update in sendToCards.
var _ = struct {
	Title, BodyMarkdown string
	Extra               map[string]any
}(sursa.TextCardParams{})

// A hasher keeps its buffer from one card to the next.
type hasher struct{ buffer []byte }

func (h *hasher) hashCard(client *inner.Parts, params sursa.TextCardParams) (string, error) {
	var extra bytes.Buffer
	if len(params.Extra) > 0 {
		encoded, err := client.Encode(params.Extra, false)
		if err != nil {
			return "", fmt.Errorf("sursasync: Extra: %w", err)
		}
		json.HTMLEscape(&extra, encoded)
	}
	h.buffer = h.buffer[:0]
	for _, field := range []string{params.Title, params.BodyMarkdown, extra.String()} {
		h.buffer = binary.BigEndian.AppendUint64(h.buffer, uint64(len(field)))
		h.buffer = append(h.buffer, field...)
	}
	return hashOf(h.buffer), nil
}

func hashDocument(client *inner.Parts, document any) (string, error) {
	encoded, err := client.Encode(document, false)
	if err != nil {
		return "", fmt.Errorf("sursasync: Document: %w", err)
	}
	return hashOf(encoded), nil
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}
