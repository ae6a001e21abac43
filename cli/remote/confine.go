package remote

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// maxAnswerBytes is the most that one cluster may send for one question.
const maxAnswerBytes = 256 << 20

var errTooLarge = fmt.Errorf("its answer exceeds %d MiB; narrow the question with a namespace or a selector", maxAnswerBytes>>20)

// confinement holds all requests of one question to one cluster, one deadline and one size.
type confinement struct {
	// ctx is here because API discovery makes requests without the caller's.
	ctx    context.Context
	server *url.URL
	left   atomic.Int64
}

func newConfinement(ctx context.Context, config *rest.Config) (*confinement, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	c := &confinement{ctx: ctx, server: server}
	c.left.Store(maxAnswerBytes)
	return c, err
}

type confined struct {
	*confinement

	next http.RoundTripper
}

// RoundTrip refuses a request for anything but the cluster. Paths come from what the cluster says, as
// in discovery or a redirect, and must not use the user's credentials on the hub or on another cluster.
func (c confined) RoundTrip(request *http.Request) (*http.Response, error) {
	if to := request.URL; to.Scheme != c.server.Scheme || to.Host != c.server.Host || !strings.HasPrefix(path.Clean(to.Path), path.Clean(c.server.Path)+"/") {
		return nil, fmt.Errorf("the cluster's answer leads outside its own API, to %s", to.Path)
	}
	response, err := c.next.RoundTrip(request.WithContext(c.ctx))
	if err == nil {
		response.Body = countedBody{response.Body, &c.left}
	}
	return response, err
}

type countedBody struct {
	io.ReadCloser

	left *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.left.Add(-int64(n)) < 0 {
		return 0, errTooLarge
	}
	return n, err
}
