package seller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/provider"
)

// survey measures the cluster, with the Allocations that reader shows.
func survey(ctx context.Context, cluster *provider.Cluster, reader client.Reader) (*capacity, error) {
	var allocations spokev1.AllocationList
	if err := reader.List(ctx, &allocations); err != nil {
		return nil, fmt.Errorf("listing the Allocations: %w", err)
	}
	nodes, err := cached(ctx, cluster, &corev1.Node{})
	if err != nil {
		return nil, err
	}
	pods, err := cached(ctx, cluster, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	return measure(nodes, pods, allocations.Items), nil
}

// cached returns the cache's own objects, where List would copy every one.
func cached[T client.Object](ctx context.Context, cluster *provider.Cluster, example T) ([]T, error) {
	informer, err := cluster.GetCache().GetInformer(ctx, example)
	if err != nil {
		return nil, fmt.Errorf("listing %T: %w", example, err)
	}
	items := informer.(toolscache.SharedIndexInformer).GetStore().List()
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects, nil
}
