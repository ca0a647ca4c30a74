package sursa

import (
	"context"
	"net/http"
)

// CatalogService is the calls on the catalog.
type CatalogService struct{ client *Client }

var resolveCatalog = endpoint{name: "catalog.resolve", method: http.MethodPost, path: "/v1/catalog/resolve", safety: onlyReads, gives: callersJSON}

// Resolve calls POST /v1/catalog/resolve, which only reads: a retry runs it
// again, and its outcome is never unknown. Its body and answer are not documented,
// so in and out are the caller's, as for [Client.Do].
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) (*Response, error) {
	return s.client.invokeInto(ctx, resolveCatalog, call{in: in, opts: opts}, out)
}
