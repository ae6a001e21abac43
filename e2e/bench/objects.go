package bench

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

// registries returns a spec of about 1 KiB, which conflicts with none of another
// name. No host in it is ever contacted.
func registries(name string) spokev1.RegistryConfigSpec {
	var spec spokev1.RegistryConfigSpec
	for i := range 4 {
		registry := spokev1.Registry{Name: fmt.Sprintf("registry-%d.%s.example.com", i, name)}
		for _, site := range []string{"primary", "standby"} {
			registry.Mirrors = append(registry.Mirrors, spokev1.Mirror{
				URL:          fmt.Sprintf("https://%s.mirrors.example.com/%s/%d", site, name, i),
				Capabilities: []spokev1.Capability{spokev1.CapabilityPull, spokev1.CapabilityResolve},
			})
		}
		spec.Registries = append(spec.Registries, registry)
	}
	return spec
}

// place creates policies for every cluster, at most limit at a time.
func place(ctx context.Context, hub *lab.Cluster, limit int, names ...string) error {
	return parallel(ctx, len(names), limit, func(ctx context.Context, i int) error {
		policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: names[i]}}
		policy.Spec.Placement.ClusterSelector, policy.Spec.Template = &metav1.LabelSelector{}, registries(names[i])
		return hub.Client.Create(ctx, policy)
	})
}

// readyOn returns a test for a policy that is Ready on so many clusters.
func readyOn(clusters int) func(*hubv1.RegistryPolicy) bool {
	return func(policy *hubv1.RegistryPolicy) bool {
		return meta.IsStatusConditionTrue(policy.Status.Conditions, "Ready") && int(policy.Status.Clusters.Ready) == clusters
	}
}

// readyOnNodes returns a test for a config whose present generation is in effect
// on so many nodes.
func readyOnNodes[T spokev1.NodeConfig](nodes int) func(T) bool {
	return func(config T) bool {
		status, ready := config.GetNodeConfigStatus(), 0
		for _, count := range status.Nodes {
			ready += int(count.Ready)
		}
		return status.ObservedGeneration == config.GetGeneration() && ready == nodes
	}
}
