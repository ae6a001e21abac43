// Package starting tells the refusals of an API server that has just started from real ones.
package starting

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

const (
	// longestStart is how long refusals are doubted. A server may serve without ever being ready.
	longestStart = 2 * time.Minute

	// readyzInterval is how often a server that was not ready is asked again, and how long it has to answer.
	readyzInterval = 5 * time.Second
)

var errStarting = errors.New("the API server refused the request, but is not ready, and may not have read its rules yet")

// DoubtRefusals has a config's clients take Forbidden for an outage while the API server starts.
// It refuses everybody until it has read RBAC, and that must roll nothing back.
func DoubtRefusals(config *rest.Config) {
	server := &readiness{config: rest.CopyConfig(config), recheck: rate.Sometimes{Interval: readyzInterval}}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return doubter{next, server} })
}

type doubter struct {
	next   http.RoundTripper
	server *readiness
}

func (d doubter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	switch {
	case err != nil:
	case resp.StatusCode == http.StatusForbidden && d.server.isStarting(req.Context()):
		return nil, errors.Join(errStarting, resp.Body.Close())
	case d.server.unreadySince.Load() != nil:
		// The next start must not count as part of this one.
		d.server.recheck.Do(func() { d.server.isStarting(req.Context()) })
	}
	return resp, err
}

// WrappedRoundTripper lets client-go find the transport beneath, to close its connections.
func (d doubter) WrappedRoundTripper() http.RoundTripper { return d.next }

// readiness is what is known of one API server's /readyz.
type readiness struct {
	config       *rest.Config
	recheck      rate.Sometimes
	unreadySince atomic.Pointer[time.Time]
}

// isStarting takes Forbidden for a yes, since the default roles let everybody ask. A proxy may not know the path.
func (r *readiness) isStarting(ctx context.Context) bool {
	if code, err := r.ask(ctx); err == nil && code != http.StatusForbidden && code < http.StatusInternalServerError {
		r.unreadySince.Store(nil)
		return false
	}
	r.unreadySince.CompareAndSwap(nil, new(time.Now()))
	since := r.unreadySince.Load()
	return since == nil || time.Since(*since) < longestStart
}

func (r *readiness) ask(ctx context.Context) (code int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, readyzInterval)
	defer cancel()
	server, _, err := rest.DefaultServerUrlFor(r.config)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("readyz").String(), http.NoBody)
	if err != nil {
		return 0, err
	}
	client, err := rest.HTTPClientFor(r.config)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
