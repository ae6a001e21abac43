package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// engaged is the clusters that run, and implements multicluster.Provider.
//
// multicluster-runtime's pkg/clusters does the same, but calls go-cmp, whose
// reflection makes the linker keep every exported method in the program. That
// is 10 MiB more on every spoke.
type engaged struct {
	mu     sync.RWMutex
	byName map[multicluster.ClusterName]*Cluster
}

// Get returns an engaged cluster.
func (e *engaged) Get(_ context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if cl := e.byName[name]; cl != nil {
		return cl, nil
	}
	return nil, fmt.Errorf("the cluster %s: %w", name, multicluster.ErrClusterNotFound)
}

// IndexField refuses: each capability indexes a cluster's cache when it is engaged.
func (*engaged) IndexField(_ context.Context, _ client.Object, field string, _ client.IndexerFunc) error {
	return fmt.Errorf("indexing %s on all clusters: %w; index each cluster's cache instead", field, errors.ErrUnsupported)
}

// Add runs a cluster until ctx ends, and engages it once its
// cache is full. After an error, the caller ends ctx.
func (e *engaged) Add(ctx context.Context, cl *Cluster, aware multicluster.Aware) error {
	go func() { cl.Restart(cl.Start(ctx)) }()
	filling, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if !cl.GetCache().WaitForCacheSync(filling) {
		return fmt.Errorf("the cluster's cache did not fill within %s", syncTimeout)
	}

	e.mu.Lock()
	if e.byName == nil {
		e.byName = map[multicluster.ClusterName]*Cluster{}
	}
	e.byName[cl.Name] = cl
	e.mu.Unlock()
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.byName, cl.Name)
	})
	return aware.Engage(ctx, cl.Name, cl)
}
