// Package liveness finds out whether a replica of the hub is running. Only the hub
// writes its statuses, so without one they all stay as they were.
package liveness

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

// Interval is how often a command that follows the hub checks it. It must poll, because no
// event says that a Lease has expired.
const Interval = 2 * time.Second

// Checker checks one hub. Several goroutines may use it.
type Checker struct {
	Reader client.Reader

	// Namespace is the hub's if the user has named it, and otherwise "". It is used only
	// if the chart's ClusterRoleBinding does not tell.
	Namespace string

	// Own is the user's namespace. A tenant can read only the Lease of its view.
	Own string

	// Now returns the API server's time.
	Now func() time.Time
}

// NewChecker returns a Checker that takes the time from the API server.
func NewChecker(config *rest.Config, namespace string) (*Checker, error) {
	clock := &serverClock{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		clock.next = next
		return clock
	})
	hub, err := client.New(config, client.Options{})
	return &Checker{Reader: hub, Namespace: namespace, Now: clock.now}, err
}

// Check reads the hub's Deployment and Leases. It skips what the user may not read, and
// fails for any other error.
func (c *Checker) Check(ctx context.Context) (Status, error) {
	bound, err := kube.ChartNamespace(ctx, c.Reader, names.Hub)
	if err != nil && !apierrors.IsForbidden(err) {
		return Status{}, err
	}
	seen := observation{namespace: cmp.Or(bound, c.Namespace, names.HubNamespace), guessed: err != nil && c.Namespace == ""}

	deployment := &appsv1.Deployment{}
	switch err := c.Reader.Get(ctx, client.ObjectKey{Namespace: seen.namespace, Name: names.Hub}, deployment); {
	case err == nil:
		seen.deployment = deployment
	case apierrors.IsNotFound(err):
		seen.noDeployment = true
	case !apierrors.IsForbidden(err):
		return Status{}, fmt.Errorf("reading the hub's Deployment: %w", err)
	}

	var leases coordinationv1.LeaseList
	err = c.Reader.List(ctx, &leases, client.InNamespace(seen.namespace), client.MatchingLabels(names.ReplicaLabels))
	if err != nil && !apierrors.IsForbidden(err) {
		return Status{}, fmt.Errorf("listing the hub's Leases: %w", err)
	}
	seen.leases, seen.leasesListed = leases.Items, err == nil
	if !seen.leasesListed && seen.deployment == nil && c.Own != "" {
		lease := &coordinationv1.Lease{}
		if err := c.Reader.Get(ctx, client.ObjectKey{Namespace: c.Own, Name: view.LeaseName}, lease); err == nil {
			seen.viewLease = lease
		}
	}
	seen.now = c.Now()
	return seen.status(), nil
}

// serverClock reads the API server's time from its answers, so that a wrong clock
// on this machine does no harm.
type serverClock struct {
	next http.RoundTripper
	date atomic.Pointer[time.Time]
}

func (c *serverClock) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.date.Store(&date)
		}
	}
	return response, err
}

func (c *serverClock) now() time.Time { return *cmp.Or(c.date.Load(), new(time.Now())) }
