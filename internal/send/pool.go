package send

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/sursa-go/sursa/internal/wire"
)

const maxHeaderBytes = 256 << 10

// NewPool returns the connection pool that a client uses by default.
func NewPool() *http.Transport {
	t := cleanhttp.DefaultPooledTransport()
	// A job keeps a connection busy for each worker; a smaller pool redials all day.
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 1024
	// Sends a long card in one write, with no buffer allocated for the copy, at
	// the cost of this much memory for each HTTP/1 connection.
	t.WriteBufferSize = 128 << 10
	t.MaxResponseHeaderBytes = maxHeaderBytes
	// Without pings, every retry goes down the same dead HTTP/2 connection.
	t.HTTP2 = &http.HTTP2Config{SendPingTimeout: 9 * time.Second, PingTimeout: 5 * time.Second}
	t.OnProxyConnectResponse = checkProxyAnswer
	return t
}

func checkProxyAnswer(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	status := resp.StatusCode
	if status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
		return fmt.Errorf("%w: %d %s", wire.ErrProxyRefused, status, http.StatusText(status))
	}
	return nil
}

// DefaultTransport looks http.DefaultTransport up for each request, as
// http.Client does, since mocks replace it at any time.
type DefaultTransport struct{}

// RoundTrip implements [http.RoundTripper].
func (DefaultTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(req)
}

// CloseIdleConnections closes those of http.DefaultTransport.
func (DefaultTransport) CloseIdleConnections() { new(http.Client).CloseIdleConnections() }
