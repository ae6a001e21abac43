package seller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/provider"
)

// survey measures the cluster, with the Allocations that reader shows.
func survey(ctx context.Context, cluster *provider.Cluster, reader client.Reader) (*capacity, error) {
	var allocations spokev1.AllocationList
	if err := reader.List(ctx, &allocations); err != nil {
		return nil, fmt.Errorf("listing the Allocations: %w", err)
	}
	nodes, err := kube.Cached(ctx, cluster.GetCache(), &corev1.Node{})
	if err != nil {
		return nil, err
	}
	pods, err := kube.Cached(ctx, cluster.GetCache(), &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	return measure(nodes, pods, allocations.Items), nil
}
