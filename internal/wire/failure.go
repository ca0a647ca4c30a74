package wire

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// These name the errors of net/http. It gives several of them no type, so their
// text is all there is to go by; tests provoke each from the real library.

// ErrProxyRefused is a proxy's 4xx to CONNECT.
var ErrProxyRefused = errors.New("the proxy refused to connect")

// IsUnknownHost reports a name that DNS says does not exist.
func IsUnknownHost(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}

// IsBadPeer reports a server that cannot be trusted or a proxy that will not let us through.
func IsBadPeer(err error) bool {
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return record.Conn != nil // set only if the peer's first bytes were not TLS
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return badCertificate || errors.Is(err, ErrProxyRefused) || says(err, http.StatusText(http.StatusProxyAuthRequired))
}

// IsUnsendable reports a request that net/http will not write.
func IsUnsendable(err error) bool {
	return says(err, "net/http: invalid ", "unsupported protocol scheme", "http: no Host in request URL", "request header list larger than")
}

// IsRefusedStream reports that an HTTP/2 server did not process the last copy of a request.
func IsRefusedStream(err error) bool {
	return !says(err, "sent GOAWAY and closed") && says(err, "; REFUSED_STREAM", "graceful shutdown GOAWAY", "request header list larger than")
}

// HasEndlessHeaders reports an answer whose headers passed the transport's limit.
func HasEndlessHeaders(err error) bool {
	return says(err, "server response headers exceeded", "response header list larger than")
}

func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
