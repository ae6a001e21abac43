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
)

const node = "node-a"

var (
	spokeSettings  = &corev1.ConfigMap{ObjectMeta: in(lab.SpokeNamespace, "hubward-spoke")}
	identity       = &corev1.Secret{ObjectMeta: in(lab.SpokeNamespace, "hubward-identity")}
	agentNamespace = &corev1.Namespace{ObjectMeta: named(lab.AgentNamespace)}
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func in(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func spokeOf(cluster *lab.Cluster) *hubv1.Spoke { return &hubv1.Spoke{ObjectMeta: named(cluster.Name)} }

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
	return &spokev1.RegistryConfig{ObjectMeta: named(name), Spec: mirrorOf(name)}
}

// place puts mirrorOf(name) on all of a hub's clusters, and waits until it is in effect.
func place(ctx context.Context, on *lab.Cluster, name string) *hubv1.RegistryPolicy {
	GinkgoHelper()
	policy := &hubv1.RegistryPolicy{ObjectMeta: named(name), Spec: hubv1.RegistryPolicySpec{Template: mirrorOf(name)}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	DeferCleanup(func(ctx context.Context) { remove(ctx, edge, configNamed(name)) })
	create(ctx, on, policy)
	Eventually(ctx, fetch(on, policy)).Should(And(beReady(), HaveField("Finalizers", Not(BeEmpty()))))
	return policy
}

func oneCPU() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
}

func flavor() *spokev1.Flavor {
	return &spokev1.Flavor{ObjectMeta: named("spare"), Spec: spokev1.FlavorSpec{Limit: oneCPU(), Partition: spokev1.Partition{Min: oneCPU(), Step: oneCPU()}}}
}

// create makes an object, and deletes it when the spec ends.
func create[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T) T {
	GinkgoHelper()
	Expect(cluster.Client.Create(ctx, obj)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { remove(ctx, cluster, obj) })
	return obj
}

// remove deletes an object if it is there, and waits until it is gone.
func remove[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, obj))).To(Succeed())
	Eventually(ctx, fetch(cluster, obj)).Should(BeNil())
}

// fetch returns a function that reads the object of like's kind and name. It gives
// nil if there is none.
func fetch[T client.Object](cluster *lab.Cluster, like T) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		var none T
		obj := like.DeepCopyObject().(T)
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(like), obj); err != nil {
			return none, client.IgnoreNotFound(err)
		}
		return obj, nil
	}
}

// get reads an object that must exist.
func get[T client.Object](ctx context.Context, cluster *lab.Cluster, like T) T {
	GinkgoHelper()
	obj, err := fetch(cluster, like)(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(obj).NotTo(BeNil(), "%s has no %T %s", cluster.Name, like, like.GetName())
	return obj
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

// have matches a field of an object that exists.
func have[V any](field string, expected V) types.GomegaMatcher {
	return And(Not(BeNil()), HaveField(field, expected))
}

func beReady() types.GomegaMatcher {
	return have("Status.Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", metav1.ConditionTrue))))
}
