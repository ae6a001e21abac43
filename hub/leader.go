package hub

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hubward/hubward/hub/discovery"
	"github.com/hubward/hubward/hub/inventory"
	"github.com/hubward/hubward/hub/metrics"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/hub/status"
	"github.com/hubward/hubward/hub/tombstone"
)

// setupLeader adds the controllers that need nothing of the gateway.
func setupLeader(mgr manager.Manager, catalog *placement.Catalog, feed *placement.Feed, namespace string, brake rollout.Brake) error {
	return errors.Join(
		status.SetupPolicies(mgr, catalog, feed, namespace, brake),
		tombstone.Setup(mgr, namespace),
		discovery.SetupKeeper(mgr),
		inventory.Setup(mgr, namespace),
		metrics.Setup(mgr, catalog, feed),
	)
}
