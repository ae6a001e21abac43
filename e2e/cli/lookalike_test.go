package cli_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/advice"
)

// plant copies objects into the namespace default, with their names, labels and annotations.
func plant(ctx context.Context, cluster *lab.Cluster, namespace string, resources ...string) {
	GinkgoHelper()
	for _, resource := range resources {
		out, err := cluster.Kubectl(ctx, "-n", namespace, "get", resource, "-o", "json")
		Expect(err).NotTo(HaveOccurred())
		found, err := runtime.Decode(unstructured.UnstructuredJSONScheme, []byte(out))
		Expect(err).NotTo(HaveOccurred())
		list, isList := found.(*unstructured.UnstructuredList)
		if !isList {
			list = &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*found.(*unstructured.Unstructured)}}
		}
		Expect(list.Items).NotTo(BeEmpty(), resource)
		for _, obj := range list.Items {
			obj.SetNamespace("default")
			obj.SetResourceVersion("")
			Expect(cluster.Client.Create(ctx, &obj)).To(Succeed())
		}
	}
}

var _ = Describe("A copy of one of Hubward's objects", func() {
	It("is not taken for a chart", func(ctx SpecContext) {
		original := Get(ctx, hub, &corev1.ConfigMap{ObjectMeta: In(lab.HubNamespace, "hubward-hub")})
		Create(ctx, edge, &corev1.ConfigMap{Data: original.Data, ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: original.Name, Labels: original.Labels, Annotations: original.Annotations,
		}})
		Expect(doctor(ctx, "--context edge")).NotTo(ContainElement(HaveField("Check", HavePrefix("hub/"))))
	})

	It("is not deleted with the tokens of a join", func(ctx SpecContext) {
		copied := Create(ctx, hub, &hubv1.JoinToken{
			ObjectMeta: metav1.ObjectMeta{Name: "copied", Labels: map[string]string{"hubward.dev/join": "edge"}},
			Spec:       hubv1.JoinTokenSpec{Names: []string{"another"}, MaxUses: 1, SecretSHA256: strings.Repeat("0", 64), ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour))},
		})
		Expect(hubward(ctx, "join --hub-context hub --context edge")).To(exit(0))
		Expect(Fetch(hub, copied)(ctx)).NotTo(BeNil())
	})

	It("is neither the key nor a delivered object to hubward leave", func(ctx SpecContext) {
		Create(ctx, edge, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "a-saved-identity"), Type: spokev1.IdentitySecretType})
		Create(ctx, edge, &spokev1.Tuning{
			ObjectMeta: metav1.ObjectMeta{Name: "copied", Annotations: map[string]string{spokev1.DeliveredAsAnnotation: "Tuning/original"}},
			Spec:       spokev1.TuningSpec{Sysctls: map[string]spokev1.SysctlValue{"kernel.msgmnb": "16384"}},
		})
		Expect(hubward(ctx, "leave --context edge --restore --dry-run")).To(exit(0, "the key of edge", `keep +tuning/copied +it is the cluster's own`))
	})

	It("is no advice for a workload in another namespace", func(ctx SpecContext) {
		spec := spokev1.RecommendationSpec{Rule: "gone", Recommender: spokev1.RecommenderResource, TargetRef: spokev1.TargetReference{
			APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "api",
		}}
		copied := Create(ctx, edge, &spokev1.Recommendation{ObjectMeta: In("default", advice.Name(spec)), Spec: spec})
		Expect(hubward(ctx, "recommendations --context edge")).To(exit(0, "There are no Recommendations"))
		Expect(edge.Client.Get(ctx, client.ObjectKeyFromObject(copied), copied)).To(Succeed())
	})
})
