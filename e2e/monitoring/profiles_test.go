package monitoring_test

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	profilev1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

func haveCondition(name string, status metav1.ConditionStatus, reason string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", name), HaveField("Status", status), HaveField("Reason", reason))))
}

var _ = Describe("ClusterProfiles, whose CRD comes after the hub,", Ordered, func() {
	var (
		crd string
		api client.Client
	)
	profile := func(name string) func(context.Context) (*profilev1.ClusterProfile, error) {
		return func(ctx context.Context) (*profilev1.ClusterProfile, error) {
			p := &profilev1.ClusterProfile{}
			return p, api.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: name}, p)
		}
	}
	names := func(ctx context.Context) (string, error) {
		return cluster.Kubectl(ctx, "get", "clusterprofiles", "--namespace", lab.HubNamespace, "--output", "name")
	}

	BeforeAll(func(ctx SpecContext) {
		crd = filepath.Join(run(ctx, "e2e", "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-inventory-api"), "config/crd/bases/multicluster.x-k8s.io_clusterprofiles.yaml")
		Expect(cluster.Kubectl(ctx, "create", "--filename", crd)).Error().NotTo(HaveOccurred())
		scheme := runtime.NewScheme()
		Expect(profilev1.AddToScheme(scheme)).To(Succeed())
		var err error
		api, err = client.New(cluster.Config, client.Options{Scheme: scheme})
		Expect(err).NotTo(HaveOccurred())
	})

	It("describe a connected Spoke", func(ctx SpecContext) {
		Eventually(ctx, profile(cluster.Name)).Should(And(
			HaveField("Labels", And(HaveKeyWithValue("region", "eu"), HaveKeyWithValue("x-k8s.io/cluster-manager", "hubward"))),
			HaveField("Spec", profilev1.ClusterProfileSpec{DisplayName: cluster.Name, ClusterManager: profilev1.ClusterManager{Name: "hubward"}}),
			HaveField("Status.Version.Kubernetes", HavePrefix("v1.")),
			HaveField("Status.Properties", ContainElements(HaveField("Name", "version.hubward.dev"), HaveField("Name", "nodes.hubward.dev"), HaveField("Name", "free-cpu.hubward.dev"))),
			haveCondition("Joined", metav1.ConditionTrue, "Enrolled"),
			haveCondition("ControlPlaneHealthy", metav1.ConditionTrue, "Streaming"),
		))
	})

	It("follow a Spoke of the longest name to its end, without its tracking labels", func(ctx SpecContext) {
		spoke := create(ctx, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{
			Name: strings.Repeat("a", 253), Labels: map[string]string{"tier": "canary", "app.kubernetes.io/instance": "fleet", "kustomize.toolkit.fluxcd.io/name": "fleet"},
		}})
		Eventually(ctx, profile(spoke.Name)).Should(And(
			HaveField("Labels", And(HaveLen(2), HaveKey("tier"))),
			haveCondition("Joined", metav1.ConditionFalse, "NotEnrolled"),
			haveCondition("ControlPlaneHealthy", metav1.ConditionUnknown, "NotEnrolled"),
		))
		edit(ctx, spoke, func() { spoke.Labels, spoke.Spec.Revoked = nil, true })
		Eventually(ctx, profile(spoke.Name)).Should(And(HaveField("Labels", HaveLen(1)), haveCondition("Joined", metav1.ConditionFalse, "Revoked")))
		Expect(cluster.Client.Delete(ctx, spoke)).To(Succeed())
		Eventually(ctx, names).ShouldNot(ContainSubstring(spoke.Name))
	})

	It("come back when deleted, keep what others add to their status, and are not written while idle", func(ctx SpecContext) {
		old, err := profile(cluster.Name)(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(api.Delete(ctx, old)).To(Succeed())
		Eventually(ctx, profile(cluster.Name)).Should(And(HaveField("UID", Not(Equal(old.UID))), haveCondition("Joined", metav1.ConditionTrue, "Enrolled")))

		since := time.Now()
		Expect(api.Status().Patch(ctx, old, client.RawPatch(client.Merge.Type(),
			[]byte(`{"status": {"accessProviders": [{"name": "ours", "cluster": {"server": "https://edge.example.com"}}]}}`)))).To(Succeed())
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: cluster.Name}}
		edit(ctx, spoke, func() {
			metav1.SetMetaDataAnnotation(&spoke.ObjectMeta, "example.com/note", "nothing that a profile shows")
		})
		Consistently(cluster.WritesSince, 2*time.Second, 500*time.Millisecond).WithArguments(since, lab.HubUser).
			ShouldNot(ContainElement(HaveField("Resource", HavePrefix("clusterprofiles"))))
	})

	It("of another cluster manager are left alone", func(ctx SpecContext) {
		theirs := &profilev1.ClusterProfile{ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: "contested"}}
		theirs.Spec.ClusterManager.Name = "another"
		Expect(api.Create(ctx, theirs)).To(Succeed())
		spoke := create(ctx, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: theirs.Name}})
		Eventually(ctx, events(spoke)).Should(ContainElement("Warning ProfileConflict"))
		Expect(cluster.Client.Delete(ctx, spoke)).To(Succeed())
		Consistently(ctx, profile(theirs.Name), time.Second).Should(HaveField("ResourceVersion", theirs.ResourceVersion))
	})

	It("go with their CRD, and return with it, with no restart of the hub", func(ctx SpecContext) {
		Expect(cluster.Kubectl(ctx, "delete", "--filename", crd)).Error().NotTo(HaveOccurred())
		starts := strings.Count(cluster.Hub().Log(), `"msg":"Starting","program"`)
		spoke := create(ctx, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "meanwhile"}})

		Expect(cluster.Kubectl(ctx, "create", "--filename", crd)).Error().NotTo(HaveOccurred())
		Eventually(ctx, names).Should(And(ContainSubstring("/"+cluster.Name), ContainSubstring("/"+spoke.Name)))
		Expect(strings.Count(cluster.Hub().Log(), `"msg":"Starting","program"`)).To(And(Equal(starts), BeNumerically(">", 0)))
	})
})
