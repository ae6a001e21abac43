package fleet_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/names"
)

// builtInObjects returns all that a namespace holds of Kubernetes's own kinds, less
// its events. A copy of a custom resource would be a request in its own right.
func builtInObjects(ctx context.Context, cluster *lab.Cluster, namespace string) (objects []client.Object) {
	GinkgoHelper()
	served, err := clientdiscovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerPreferredNamespacedResources()
	Expect(err).NotTo(HaveOccurred())
	for _, group := range served {
		for _, resource := range group.APIResources {
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List")
			builtIn := !strings.Contains(kind.Group, ".") || strings.HasSuffix(kind.Group, ".k8s.io")
			if !builtIn || resource.Kind == "Event" || !slices.Contains(resource.Verbs, "list") || !cluster.Client.Scheme().Recognizes(kind) {
				continue
			}
			list, err := cluster.Client.Scheme().New(kind)
			Expect(err).NotTo(HaveOccurred())
			Expect(cluster.Client.List(ctx, list.(client.ObjectList), client.InNamespace(namespace))).To(Succeed())
			Expect(meta.EachListItem(list, func(item runtime.Object) error {
				objects = append(objects, item.(client.Object))
				return nil
			})).To(Succeed())
		}
	}
	return objects
}

// plant makes a lookalike of an object, with its labels, annotations and owners, until
// the spec ends. It runs no program of Hubward's.
func plant(ctx context.Context, cluster *lab.Cluster, original client.Object, namespace, name string) client.Object {
	GinkgoHelper()
	obj := original.DeepCopyObject().(client.Object)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetFinalizers(nil)
	obj.SetManagedFields(nil)
	idle := func(pod *corev1.PodSpec) {
		pod.Containers[0].Command, pod.TerminationGracePeriodSeconds = []string{"/idle"}, new(int64(0))
	}
	switch obj := obj.(type) {
	case *corev1.Service:
		obj.Spec.Type, obj.Spec.ClusterIP, obj.Spec.ClusterIPs = corev1.ServiceTypeClusterIP, corev1.ClusterIPNone, nil
	case *corev1.Pod:
		// Kubernetes collects a pod whose owner is not in its namespace, and so does the lab.
		obj.OwnerReferences, obj.Spec.NodeName = nil, ""
		idle(&obj.Spec)
	case *appsv1.Deployment:
		idle(&obj.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		idle(&obj.Spec.Template.Spec)
	case *corev1.ConfigMap:
		obj.Data = with(obj.Data, "another", "value")
	}
	return Create(ctx, cluster, obj)
}

var _ = Describe("A lookalike", func() {
	It("of every object that Hubward makes, in another namespace, sets nothing off and outlasts the original", func(ctx SpecContext) {
		login := Create(ctx, hub, sharedLogin("imitated", "password"))
		registries := place(ctx, withLogin(mirrorPolicy("imitated", "eu"), login.Name))
		apps := functionNamespace(ctx, hub, eu)
		broker := pulsarConfig(apps)
		broker.Labels = map[string]string{hubv1.ShareLabel: "true"}
		Create(ctx, hub, broker)
		functions := &hubv1.FunctionPolicy{ObjectMeta: In(apps, "enrich"), Spec: hubv1.FunctionPolicySpec{Template: functionSpec("maxReplicas: 3")}}
		functions.Spec.Placement.ClusterNames = []string{eu.Name}
		Create(ctx, hub, functions)
		addPod(ctx, eu, partsOf(functions).set, 0, corev1.PodStatus{})
		rollOut(ctx, eu, partsOf(functions).set, 1)
		offer(ctx, us, flavor("imitated"))
		purchase := buy(ctx, solver("imitated", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(hub, registries)).Should(beReady())
		Eventually(ctx, Fetch(hub, functions)).Should(beReady())

		users := map[*lab.Cluster][]string{hub: {lab.HubUser}, eu: {lab.SpokeUser, lab.AgentUser}, us: {lab.SpokeUser}}
		writesSince := func(since time.Time) func() lab.Writes {
			return func() (all lab.Writes) {
				for cluster, users := range users {
					for _, user := range users {
						writes, err := cluster.WritesSince(since, user)
						Expect(err).NotTo(HaveOccurred())
						// Any pod takes room, which the hub records.
						writes = writes.Except("spokereports", "spokes/status", "fleetviews")
						all = append(all, slices.DeleteFunc(writes, func(w lab.Write) bool {
							return w.Resource == "leases" && slices.Contains([]string{lab.HubNamespace, lab.SpokeNamespace, "default", apps}, w.Namespace)
						})...)
					}
				}
				return all
			}
		}
		Eventually(func() lab.Writes { return writesSince(time.Now().Add(-3 * time.Second))() }).Should(BeEmpty())
		began := time.Now()

		planted, namespaces, kinds := map[client.Object]*lab.Cluster{}, []string{}, []string{}
		for cluster, sources := range map[*lab.Cluster][]string{
			hub: {lab.HubNamespace},
			eu:  {lab.SpokeNamespace, lab.AgentNamespace, apps, purchase.Namespace},
			us:  {lab.SpokeNamespace, purchase.Status.Namespace},
		} {
			for _, source := range sources {
				original := Get(ctx, cluster, &corev1.Namespace{ObjectMeta: Named(source)})
				other := &corev1.Namespace{}
				other.GenerateName, other.Annotations = "lookalikes-", original.Annotations
				Expect(cluster.Client.Create(ctx, other)).To(Succeed())
				namespaces = append(namespaces, other.Name)
				for _, obj := range builtInObjects(ctx, cluster, source) {
					// A quota would refuse what follows it.
					if quota, ok := obj.(*corev1.ResourceQuota); ok {
						quota.Spec.Hard = nil
					}
					planted[plant(ctx, cluster, obj, other.Name, obj.GetName())] = cluster
					kind, err := cluster.Client.GroupVersionKindFor(obj)
					Expect(err).NotTo(HaveOccurred())
					kinds = append(kinds, kind.Kind)
				}
			}
		}
		Expect(kinds).To(ContainElements("Secret", "ConfigMap", "Lease", "ControllerRevision", "Deployment", "DaemonSet", "StatefulSet", "Service",
			"HorizontalPodAutoscaler", "Pod", "ServiceAccount", "Role", "RoleBinding", "ResourceQuota", "LimitRange", "NetworkPolicy"))
		// The name alone is enough, whatever it holds.
		Create(ctx, eu, &corev1.ConfigMap{ObjectMeta: In("default", names.SpokeConfigMap), Data: map[string]string{"a": "b"}})
		Consistently(writesSince(began), 3*time.Second).Should(BeEmpty())

		By("withdrawing the originals")
		Remove(ctx, hub, registries)
		Remove(ctx, hub, functions)
		Remove(ctx, eu, purchase)
		Eventually(ctx, Fetch(eu, functionIn(apps))).Should(BeNil())
		Eventually(ctx, liveAllocations(us)).Should(BeEmpty())
		awaitNoAgent(ctx, eu)
		Expect(writesSince(began)()).NotTo(ContainElement(HaveField("Namespace", BeElementOf(namespaces))))
		for obj, cluster := range planted {
			Expect(Fetch(cluster, obj)(ctx)).To(Have("ObjectMeta.UID", obj.GetUID()))
		}
	})

	It("of a revision, under another name, is not the hub's to delete", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("revised", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		var revisions appsv1.ControllerRevisionList
		Expect(hub.Client.List(ctx, &revisions, client.InNamespace(lab.HubNamespace))).To(Succeed())
		at := slices.IndexFunc(revisions.Items, func(r appsv1.ControllerRevision) bool { return strings.Contains(r.Name, policy.Name) })
		Expect(at).NotTo(BeNumerically("<", 0))
		saved := plant(ctx, hub, &revisions.Items[at], lab.HubNamespace, "saved-revision")

		Remove(ctx, hub, policy)
		By("letting the deleted policy's seven days run out")
		Expect(hub.Kubectl(ctx, "annotate", "controllerrevisions", "--namespace", lab.HubNamespace, "--overwrite",
			"--selector", "hubward.dev/deleted,hubward.dev/policy="+revisions.Items[at].Labels["hubward.dev/policy"], "hubward.dev/deleted-at=2020-01-01T00:00:00Z")).To(ContainSubstring("annotated"))
		Eventually(ctx, Fetch(hub, &revisions.Items[at])).Should(BeNil())
		Expect(Fetch(hub, saved)(ctx)).NotTo(BeNil())
	})

	It("that was copied from another cluster is not withdrawn with its policy", func(ctx SpecContext) {
		login := Create(ctx, hub, sharedLogin("carried", "password"))
		policy := Create(ctx, hub, withLogin(mirrorPolicy("carried", "eu"), login.Name))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		original := Get(ctx, eu, configOf(policy))
		secret := plant(ctx, us, Get(ctx, eu, loginCopy(original)), lab.SpokeNamespace, loginCopy(original).Name)
		config := plant(ctx, us, original, "", original.Name).(*spokev1.RegistryConfig)
		Eventually(ctx, Fetch(us, config)).Should(beReady())

		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(eu, original)).Should(BeNil())
		Consistently(ctx, Fetch(us, config)).Should(Have("DeletionTimestamp", BeNil()))
		Expect(Fetch(us, secret)(ctx)).NotTo(BeNil())
	})
})
