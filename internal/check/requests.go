package check

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/sursa-go/sursa/internal/keys"
)

const (
	createPath = "/v1/cards/text"
	upsertPath = "/v1/cards-by-external-id/"
	jsonType   = "application/json"

	titlePrefix = "sursa check"
	firstText   = "Made by sursa check and safe to delete"
	secondText  = "Edited by sursa check and safe to delete"
)

// A kind is a sort of thing that a run makes.
type kind struct{ name, pathByID string }

var (
	cards    = kind{"card", "/v1/cards/"}
	webhooks = kind{"webhook", "/v1/webhooks/"}
)

// A request is sent exactly as it stands. A copy of it is a repeat.
type request struct {
	kind   kind
	method string
	// id follows a path that ends in "/".
	path, id    string
	key         string
	contentType string
	body        string
	title, text string // what the body asks for, if it makes something
}

// makes reports a request that can bring a card or a webhook into being.
func (r request) makes() bool { return r.method == http.MethodPost || r.method == http.MethodPut }

// String leaves out the id, which may be the server's text.
func (r request) String() string {
	if r.id != "" {
		return r.method + " " + r.path + "{id}"
	}
	return r.method + " " + r.path
}

func (r request) withKey(key string) request {
	r.key = key
	return r
}

// withBody takes a JSON object.
func (r request) withBody(object map[string]any) request {
	body, _ := json.Marshal(object, json.Deterministic(true)) // it holds only our own valid text
	r.body, r.contentType = string(body), jsonType
	return r
}

// withText gives a card's request its title and this text.
func (r request) withText(text string) request {
	r.text = text
	return r.withBody(map[string]any{"title": r.title, "body_markdown": text})
}

func (s *session) title(purpose string) string { return titlePrefix + " " + s.tag + ": " + purpose }

// create has a new key.
func (s *session) create(purpose string) request {
	r := request{kind: cards, method: http.MethodPost, path: createPath, key: keys.New(), title: s.title(purpose)}
	return r.withText(firstText)
}

// upsert needs an external id that starts with the run's tag.
func (s *session) upsert(externalID, purpose string) request {
	r := request{kind: cards, method: http.MethodPut, path: upsertPath, id: externalID, title: s.title(purpose)}
	return r.withText(firstText)
}

func (k kind) get(id string) request {
	return request{kind: k, method: http.MethodGet, path: k.pathByID, id: id}
}

// patch has a new key.
func (k kind) patch(id string, change map[string]any) request {
	return request{kind: k, method: http.MethodPatch, path: k.pathByID, id: id, key: keys.New()}.withBody(change)
}

func (k kind) delete(id string) request {
	return request{kind: k, method: http.MethodDelete, path: k.pathByID, id: id}
}
