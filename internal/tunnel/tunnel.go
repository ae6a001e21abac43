// Package tunnel carries connections between a hub and clusters that it cannot dial. Each hop is an
// HTTP request that upgrades to a plain stream of bytes, and a refusal is a Kubernetes Status, which
// travels back to the user as it is.
package tunnel

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

// Protocol is what a request upgrades to. In ALPN, it tells the gateway that a connection is not gRPC.
const Protocol = "hubward-tunnel"

// The paths that the gateway and a spoke serve.
const (
	// SessionPath is where a spoke opens its tunnel. From then on, the hub makes the requests.
	SessionPath = "/session"

	// ProxyPath is followed by a path of the cluster's API server.
	ProxyPath = "/proxy"

	// RelayPath is followed by a contract's name, and leads to its provider's API server.
	RelayPath = "/relay/"
)

const (
	maxRefusalBytes = 4 << 10

	switching = "101 Switching Protocols"
)

// Open asks the server at url for a connection. ctx bounds only the asking.
func Open(ctx context.Context, transport http.RoundTripper, url string) (net.Conn, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = upgradeHeader()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if body, ok := response.Body.(duplex); ok {
		return upgraded{body}, nil
	}
	defer response.Body.Close()
	var refusal apierrors.StatusError
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&refusal.ErrStatus) != nil || response.StatusCode < http.StatusBadRequest {
		return nil, fmt.Errorf("%s answered with the status %d", request.Host, response.StatusCode)
	}
	return nil, Errorf(response.StatusCode, "%s", text.Line(refusal.Error(), wire.MaxMessageBytes))
}

// upgraded is the body of a 101 as a net.Conn. It has no deadlines, so its users close it to give up.
type upgraded struct{ duplex }

func (upgraded) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (upgraded) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (upgraded) SetDeadline(time.Time) error      { return nil }
func (upgraded) SetReadDeadline(time.Time) error  { return nil }
func (upgraded) SetWriteDeadline(time.Time) error { return nil }

// Accept answers a request from Open, or an HTTP CONNECT, and returns its connection.
func Accept(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	if r.Method == http.MethodConnect {
		return hijack(w, "200 OK", nil)
	}
	return hijack(w, switching, upgradeHeader())
}

func upgradeHeader() http.Header {
	return http.Header{"Connection": {"Upgrade"}, "Upgrade": {Protocol}}
}

func hijack(w http.ResponseWriter, status string, header http.Header) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	// The buffer keeps the first error for Flush.
	fmt.Fprint(buffered, "HTTP/1.1 ", status, "\r\n")
	_ = header.Write(buffered)
	fmt.Fprint(buffered, "\r\n")
	if err := buffered.Flush(); err != nil {
		conn.Close()
		return nil, err
	}
	return hijacked{Conn: conn, reader: buffered}, nil
}

// hijacked is a connection of which net/http may have read ahead.
type hijacked struct {
	net.Conn

	reader io.Reader
}

func (c hijacked) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c hijacked) CloseWrite() error { return closeWrite(c.Conn) }
