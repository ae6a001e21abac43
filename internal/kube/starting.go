package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
)

var errStarting = errors.New("the API server refused the request, but is not ready, and may not have read its rules yet")

// DoubtEarlyRefusals has a config's clients take Forbidden for an outage unless the API server is ready.
// One that has just started refuses everybody until it has read RBAC, and that must roll nothing back.
func DoubtEarlyRefusals(config *rest.Config) error {
	probe, err := rest.HTTPClientFor(config)
	if err != nil {
		return fmt.Errorf("building the API server's client: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return fmt.Errorf("reading the API server's address: %w", err)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return doubter{next: next, probe: probe, readyz: server.JoinPath("readyz").String()}
	})
	return nil
}

type doubter struct {
	next   http.RoundTripper
	probe  *http.Client
	readyz string
}

func (d doubter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusForbidden {
		return resp, err
	}
	if err := d.checkReady(req.Context()); err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp, nil
}

// WrappedRoundTripper lets client-go find the transport beneath, to close its connections.
func (d doubter) WrappedRoundTripper() http.RoundTripper { return d.next }

// checkReady takes Forbidden for a no, since the default roles let everybody ask. A proxy may not know the path.
func (d doubter) checkReady(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.readyz, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := d.probe.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusForbidden || resp.StatusCode >= http.StatusInternalServerError {
		return errStarting
	}
	return nil
}
