package sursa

import (
	"context"
	"net/http"

	"github.com/sursa-go/sursa/internal/call"
)

// CatalogService is the calls on the catalog.
type CatalogService struct{ client *Client }

var resolveCatalog = call.Endpoint{
	Name: "catalog.resolve", Method: http.MethodPost, Path: "/v1/catalog/resolve",
	Safety: call.OnlyReads, Gives: call.CallersJSON,
}

// Resolve calls POST /v1/catalog/resolve, which only reads: a retry runs it
// again, and its outcome is never unknown. Its body and answer are not documented,
// so in and out are the caller's, as for [Client.Do].
func (s *CatalogService) Resolve(ctx context.Context, in, out any, opts ...CallOption) (*Response, error) {
	return s.client.invokeInto(ctx, resolveCatalog, input{body: in, opts: opts}, out)
}
