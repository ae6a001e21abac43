package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/hubward/hubward/node/host"
)

// Socket is the Unix socket on which a runtime answers.
type Socket struct {
	Root host.Root
	Path string
}

// Client returns an HTTP client whose every request goes to the socket.
// protocols is nil for HTTP/1.
func (s Socket) Client(protocols *http.Protocols) *http.Client {
	return &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{
		Protocols:         protocols,
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			name, err := s.Root.Path(s.Path)
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, "unix", name)
		},
	}}
}

// Info decodes the runtime's answer to GET /info, which Docker and CRI-O serve.
func Info[T any](ctx context.Context, s Socket) (T, error) {
	var info T
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/info", nil)
	if err != nil {
		return info, err
	}
	response, err := s.Client(nil).Do(request)
	if err != nil {
		return info, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return info, fmt.Errorf("GET /info: %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&info)
	return info, err
}
