package hub

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hubward/hubward/hub/deletion"
	"github.com/hubward/hubward/hub/discovery"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/inventory"
	"github.com/hubward/hubward/hub/metrics"
	"github.com/hubward/hubward/hub/status"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// setupLeader adds the controllers that need nothing of the gateway.
func setupLeader(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed, namespace string, brake rollout.Brake) error {
	return errors.Join(
		status.SetupPolicies(mgr, catalog, catalogFeed, namespace, brake),
		deletion.Setup(mgr, namespace),
		discovery.SetupKeeper(mgr),
		inventory.Setup(mgr, namespace),
		metrics.Setup(mgr, catalog, catalogFeed),
	)
}
