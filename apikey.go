package sursa

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/sursa-go/sursa/internal/wire"
)

type apiKey struct {
	authorization func() string // a func, so that no way of printing a Client shows it
	credential    string        // a one-way fingerprint, which tickets store
}

func parseAPIKey(key string) (apiKey, error) {
	switch key = trimSetting(key); {
	case key == "":
		return apiKey{}, errors.New("no API key: set SURSA_API_KEY or give WithAPIKey one that is not empty")
	case strings.HasPrefix(strings.ToLower(key), "bearer "):
		return apiKey{}, errors.New(`invalid API key: leave out "Bearer ", which the client adds`)
	case strings.Trim(key, `"'`) != key:
		return apiKey{}, errors.New("invalid API key: leave out the quotes around it")
	case strings.ContainsFunc(key, wire.NeedsEscaping):
		return apiKey{}, errors.New("invalid API key: it holds a space, a line break or a character outside ASCII")
	}
	authorization, sum := "Bearer "+key, sha256.Sum256([]byte("sursa-go credential:"+key))
	return apiKey{func() string { return authorization }, hex.EncodeToString(sum[:16])}, nil
}
