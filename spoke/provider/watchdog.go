package provider

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// unreachableAfter is how long every call to a hosted cluster may fail.
const unreachableAfter = time.Minute

var errUnauthorized = errors.New("the cluster no longer accepts the kubeconfig's credentials")

// watchdog notices, from the calls that are made anyway, that a hosted cluster
// can no longer be served. Its link runs in this process, and would otherwise
// go on reporting it as connected.
type watchdog struct {
	lost func(error)

	mu           sync.Mutex
	failingSince time.Time
}

// wrap is a transport.WrapperFunc.
func (w *watchdog) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusUnauthorized {
			w.lost(errUnauthorized)
		} else {
			w.observe(err, time.Now())
		}
		return resp, err
	})
}

func (w *watchdog) observe(err error, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.failingSince = time.Time{}
	case w.failingSince.IsZero():
		w.failingSince = now
	case now.Sub(w.failingSince) > unreachableAfter:
		w.lost(fmt.Errorf("the cluster has not answered for %s: %w", unreachableAfter, err))
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
