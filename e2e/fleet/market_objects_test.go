package fleet_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/names"
)

// amounts reads "cpu=2 memory=4Gi".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(text) {
		name, quantity, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return list
}

// include matches a list that has these amounts, and perhaps others.
func include(text string) types.GomegaMatcher {
	return WithTransform(func(list corev1.ResourceList) (pairs []string) {
		for name, quantity := range list {
			pairs = append(pairs, string(name)+"="+quantity.String())
		}
		return pairs
	}, ContainElements(strings.Fields(text)))
}

func lasting(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func euros(amount string) *spokev1.Price { return &spokev1.Price{Amount: amount, Currency: "EUR"} }

// flavor lends up to four CPUs, in halves.
func flavor(name string) *spokev1.Flavor {
	half := amounts("cpu=500m memory=512Mi")
	return &spokev1.Flavor{ObjectMeta: Named(name), Spec: spokev1.FlavorSpec{
		Limit: amounts("cpu=4 memory=16Gi"), Partition: spokev1.Partition{Min: half, Step: half}, Price: euros("0.03"),
	}}
}

// offer makes a Flavor, and waits until the hub has it. When the spec ends, it
// waits until nothing is lent, and the hub has the Flavor no more.
func offer(ctx context.Context, provider *lab.Cluster, f *spokev1.Flavor) *spokev1.Flavor {
	GinkgoHelper()
	report, listed := &hubv1.SpokeReport{ObjectMeta: Named(provider.Name)}, ContainElement(HaveField("Flavor", f.Name))
	DeferCleanup(func(ctx context.Context) {
		Eventually(ctx, liveAllocations(provider)).Should(BeEmpty())
		Eventually(ctx, Fetch(hub, report)).Should(Have("Offers", Not(listed)))
	})
	Expect(hub.WaitConnected(ctx, provider.Name)).To(Succeed())
	Create(ctx, provider, f)
	Eventually(ctx, Fetch(hub, report)).Should(Have("Offers", listed))
	return f
}

func discovery(name string) *spokev1.Discovery {
	return &spokev1.Discovery{ObjectMeta: In("default", name)}
}

func solver(name, request string) *spokev1.Solver {
	return &spokev1.Solver{ObjectMeta: In("default", name), Spec: spokev1.SolverSpec{Request: amounts(request), Purchase: true}}
}

// buy makes a Solver on eu, and returns it once it has bought.
func buy(ctx context.Context, s *spokev1.Solver) *spokev1.Solver {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, Fetch(eu, reservationOf(s))).Should(BeNil()) })
	Create(ctx, eu, s)
	Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), inPhase(spokev1.RunSolved)))
	return Get(ctx, eu, s)
}

// reservation names the best candidate that eu can find.
func reservation(ctx context.Context, name, request string) *spokev1.Reservation {
	GinkgoHelper()
	d := Create(ctx, eu, discovery(name))
	Eventually(ctx, Fetch(eu, d)).Should(beReady())
	return &spokev1.Reservation{ObjectMeta: In("default", name), Spec: spokev1.ReservationSpec{
		Candidate: Get(ctx, eu, d).Status.Candidates[0], Request: amounts(request),
	}}
}

func reservationOf(s *spokev1.Solver) *spokev1.Reservation {
	return &spokev1.Reservation{ObjectMeta: In(s.Namespace, names.Joined(s.Name, "solver"))}
}

func contractOf(p spokev1.Purchase) *hubv1.Contract {
	return &hubv1.Contract{ObjectMeta: Named(p.Contract)}
}

func allocationOf(p spokev1.Purchase) *spokev1.Allocation {
	return &spokev1.Allocation{ObjectMeta: Named(p.Contract)}
}

func namespaceOf(p spokev1.Purchase) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: Named(p.Namespace)}
}

func secretOf(p spokev1.Purchase) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: In("default", p.KubeconfigSecret)}
}

func inPhase[P spokev1.RunPhase | spokev1.ContractPhase](phase P) types.GomegaMatcher {
	return Have("Status.Phase", phase)
}

func haveAvailable(text string) types.GomegaMatcher { return Have("Status.Available", include(text)) }

func liveAllocations(provider *lab.Cluster) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (live []string, _ error) {
		var list spokev1.AllocationList
		err := provider.Client.List(ctx, &list)
		for _, a := range list.Items {
			if !a.Status.Phase.IsFinal() {
				live = append(live, a.Name)
			}
		}
		return live, err
	}
}

// contractsFor returns a function that lists the Contracts for one Flavor.
func contractsFor(f *spokev1.Flavor) func(context.Context) ([]hubv1.Contract, error) {
	return func(ctx context.Context) (found []hubv1.Contract, _ error) {
		var list hubv1.ContractList
		err := hub.Client.List(ctx, &list)
		for _, c := range list.Items {
			if c.Spec.Flavor == f.Name {
				found = append(found, c)
			}
		}
		return found, err
	}
}

// tenant is a buyer's view of the provider.
type tenant struct {
	client.Client
	kubeconfig string
}

// tenantOf reads the kubeconfig that eu has for a purchase.
func tenantOf(ctx context.Context, p spokev1.Purchase) tenant {
	GinkgoHelper()
	data := Get(ctx, eu, secretOf(p)).Data["kubeconfig"]
	config, err := clientcmd.RESTConfigFromKubeConfig(data)
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: eu.Client.Scheme(), Mapper: us.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	t := tenant{Client: c, kubeconfig: filepath.Join(GinkgoT().TempDir(), "kubeconfig")}
	Expect(os.WriteFile(t.kubeconfig, data, 0o600)).To(Succeed())
	Eventually(ctx, t.listPods).WithArguments(p.Namespace).Should(Succeed())
	return t
}

func (t tenant) listPods(ctx context.Context, namespace string) error {
	return t.List(ctx, &corev1.PodList{}, client.InNamespace(namespace))
}

// restrictedPod passes Pod Security. The lab has no scheduler, and does not run it.
func restrictedPod(namespace, name, requests string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: In(namespace, name), Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(0)),
		SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers: []corev1.Container{{
			Name: "work", Image: "work", Resources: corev1.ResourceRequirements{Requests: amounts(requests), Limits: amounts(requests)},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
	}}
}

// occupy puts a pod of the cluster's own on a node.
func occupy(ctx context.Context, cluster *lab.Cluster, node, name, requests string) *corev1.Pod {
	GinkgoHelper()
	pod := restrictedPod("default", name, requests)
	pod.Spec.NodeName = node
	return Create(ctx, cluster, pod)
}

// pool adds nodes with the label pool=name, until the spec ends.
func pool(ctx context.Context, cluster *lab.Cluster, name, allocatable string, nodes ...string) *metav1.LabelSelector {
	GinkgoHelper()
	for _, node := range nodes {
		object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: map[string]string{"pool": name, corev1.LabelHostname: node}}}
		object.Status.Allocatable, object.Status.Capacity = amounts(allocatable), amounts(allocatable)
		object.Status.NodeInfo = corev1.NodeSystemInfo{Architecture: "amd64", OperatingSystem: "linux", ContainerRuntimeVersion: lab.Containerd}
		Create(ctx, cluster, object)
		Eventually(ctx, Fetch(cluster, object)).Should(Have("Spec.Taints", BeEmpty()))
	}
	return selecting("pool", name)
}

// endNow deletes an Allocation with no notice.
func endNow(ctx context.Context, p spokev1.Purchase) {
	GinkgoHelper()
	Edit(ctx, us, allocationOf(p), func(a *spokev1.Allocation) {
		metav1.SetMetaDataAnnotation(&a.ObjectMeta, spokev1.ForceEndAnnotation, "true")
	})
	Remove(ctx, us, allocationOf(p))
}

// beUntouched matches the namespace of a purchase for as long as it is the same one, and stays.
func beUntouched(ctx context.Context, p spokev1.Purchase) types.GomegaMatcher {
	GinkgoHelper()
	return And(Have("UID", Get(ctx, us, namespaceOf(p)).UID), Have("DeletionTimestamp", BeNil()))
}

// eventsOf returns a function that lists the reasons of an object's events.
func eventsOf(cluster *lab.Cluster, obj client.Object) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (reasons []string, _ error) {
		var list corev1.EventList
		err := cluster.Client.List(ctx, &list, client.MatchingFields{"involvedObject.uid": string(obj.GetUID())})
		for _, event := range list.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons, err
	}
}
