package provider

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"
)

// Controller watches every engaged cluster.
//
// It stands in for multicluster-runtime's builder. As of v0.24.1, that leaves one
// goroutine behind for each watch of each cluster that is disengaged.
type Controller struct {
	controller.TypedController[mcreconcile.Request]

	sources []mcsource.Source
}

// NewController adds a controller to the manager. Requests for a cluster that has
// gone are dropped.
func NewController(mgr mcmanager.Manager, name string, opts controller.TypedOptions[mcreconcile.Request], sources ...mcsource.Source) (*Controller, error) {
	opts.Reconciler, opts.Logger = mcreconcile.NewClusterNotFoundWrapper(opts.Reconciler), mgr.GetLogger()
	typed, err := controller.NewTypedUnmanaged(name, opts)
	if err != nil {
		return nil, fmt.Errorf("making the controller %s: %w", name, err)
	}
	c := &Controller{TypedController: typed, sources: sources}
	return c, mgr.Add(c)
}

// Engage watches a cluster until ctx ends.
func (c *Controller) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	return c.Watch(source.TypedFunc[mcreconcile.Request](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[mcreconcile.Request]) error {
		for _, each := range c.sources {
			src, _, err := each.ForCluster(name, cl)
			if err == nil {
				err = src.Start(ctx, queue)
			}
			// Returned while the controller starts, an error would stop it for all clusters.
			if err != nil {
				cl.(*Cluster).Restart(fmt.Errorf("starting a watch: %w", err))
				break
			}
		}
		return nil
	}))
}
