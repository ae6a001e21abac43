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
	"net/http/httptrace"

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

const maxRefusalBytes = 4 << 10

// Open asks the server at url for a connection. ctx bounds only the asking.
func Open(ctx context.Context, transport http.RoundTripper, url string) (net.Conn, error) {
	var conn net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn = got.Conn }})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {Protocol}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if _, upgraded := response.Body.(io.Writer); upgraded {
		return bufferedConn{Conn: conn, reader: response.Body}, nil
	}
	defer response.Body.Close()
	var refusal apierrors.StatusError
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&refusal.ErrStatus) != nil || response.StatusCode < http.StatusBadRequest {
		return nil, fmt.Errorf("%s answered with the status %d", request.Host, response.StatusCode)
	}
	return nil, Errorf(response.StatusCode, "%s", text.Line(refusal.Error(), wire.MaxMessageBytes))
}

// Accept answers a request from Open, or an HTTP CONNECT, and returns its connection.
func Accept(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	answer := "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: " + Protocol + "\r\n\r\n"
	if r.Method == http.MethodConnect {
		answer = "HTTP/1.1 200 OK\r\n\r\n"
	}
	if _, err := io.WriteString(conn, answer); err != nil {
		conn.Close()
		return nil, err
	}
	return bufferedConn{Conn: conn, reader: buffered}, nil
}

// Splice accepts a request, and copies between it and backend until either ends, or the request's
// context does. It closes both.
func Splice(w http.ResponseWriter, r *http.Request, backend net.Conn) {
	defer backend.Close()
	front, err := Accept(w, r)
	if err != nil {
		return
	}
	defer front.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	for _, ends := range [][2]net.Conn{{front, backend}, {backend, front}} {
		go func() {
			defer cancel()
			_, _ = io.Copy(ends[0], ends[1]) // Closing passes any failure on.
		}()
	}
	<-ctx.Done()
}

// bufferedConn is a connection of which net/http may have read ahead.
type bufferedConn struct {
	net.Conn

	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
