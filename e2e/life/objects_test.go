package life_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const node = "node-a"

var (
	spokeSettings  = &corev1.ConfigMap{ObjectMeta: In(lab.SpokeNamespace, "hubward-spoke")}
	identity       = &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "hubward-identity")}
	agentNamespace = &corev1.Namespace{ObjectMeta: Named(lab.AgentNamespace)}
)

func spokeOf(cluster *lab.Cluster) *hubv1.Spoke { return &hubv1.Spoke{ObjectMeta: Named(cluster.Name)} }

// mirrorOf mirrors the registry <name>.example.com.
func mirrorOf(name string) spokev1.RegistryConfigSpec {
	return spokev1.RegistryConfigSpec{Registries: []spokev1.Registry{{
		Name: name + ".example.com", Mirrors: []spokev1.Mirror{{URL: "https://mirror.example.com"}},
	}}}
}

// mirrored returns a function that tells whether a cluster's node has mirrorOf(name).
func mirrored(cluster *lab.Cluster, name string) func() bool {
	return func() bool {
		_, err := os.Stat(cluster.NodePath(node, "etc/containerd/certs.d", name+".example.com", "hosts.toml"))
		return err == nil
	}
}

func configNamed(name string) *spokev1.RegistryConfig {
	return &spokev1.RegistryConfig{ObjectMeta: Named(name), Spec: mirrorOf(name)}
}

// place puts mirrorOf(name) on all of a hub's clusters, and waits until it is in effect.
func place(ctx context.Context, on *lab.Cluster, name string) *hubv1.RegistryPolicy {
	GinkgoHelper()
	policy := &hubv1.RegistryPolicy{ObjectMeta: Named(name), Spec: hubv1.RegistryPolicySpec{Template: mirrorOf(name)}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	DeferCleanup(func(ctx context.Context) { Remove(ctx, edge, configNamed(name)) })
	Create(ctx, on, policy)
	Eventually(ctx, Fetch(on, policy)).Should(And(beReady(), HaveField("Finalizers", Not(BeEmpty()))))
	return policy
}

func oneCPU() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
}

func flavor() *spokev1.Flavor {
	return &spokev1.Flavor{ObjectMeta: Named("spare"), Spec: spokev1.FlavorSpec{Limit: oneCPU(), Partition: spokev1.Partition{Min: oneCPU(), Step: oneCPU()}}}
}

// reasonsFor returns a function that lists the reasons of an object's events.
func reasonsFor(cluster *lab.Cluster, obj client.Object) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (reasons []string, _ error) {
		var events corev1.EventList
		err := cluster.Client.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons, err
	}
}

func beReady() types.GomegaMatcher {
	return Have("Status.Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", metav1.ConditionTrue))))
}

func beUnready(reason string) types.GomegaMatcher {
	return Have("Status.Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Reason", reason))))
}
