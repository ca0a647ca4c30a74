package sursa

import (
	"context"
	"net/http"
)

// CatalogService is the calls on the catalog.
type CatalogService struct{ client *Client }

// Resolve calls POST /v1/catalog/resolve, which only reads: a retry runs it
// again, and it is never in doubt. Its body and answer are not documented, so in
// and out are the caller's, as for [Client.Do].
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) (*Response, error) {
	return s.client.do(ctx, call{name: "catalog.resolve", method: http.MethodPost, target: at("/v1/catalog/resolve"), in: in, readOnly: true}, out, opts)
}
