package leave

import (
	"context"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
)

func TestRestoreKeepsBundles(t *testing.T) {
	g := NewWithT(t)
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, spokev1.AddToScheme)
	g.Expect(types.AddToScheme(scheme)).To(Succeed())
	delivered := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "a", Annotations: map[string]string{spokev1.DeliveredAsAnnotation: kind + "/a"}}
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}},
		&spokev1.Tuning{ObjectMeta: delivered("Tuning")}, &spokev1.ClusterBundle{ObjectMeta: delivered("ClusterBundle")},
	).WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
		if _, lacksCRD := list.(*spokev1.BundleList); lacksCRD {
			return &meta.NoKindMatchError{}
		}
		return c.List(ctx, list, opts...)
	}}).Build()

	var notes strings.Builder
	d, plan := &departure{options: options{restore: true, includeOwn: true}, cluster: cluster, out: io.Discard, notes: &notes}, &leavePlan{}
	g.Expect(d.readObjects(t.Context(), plan)).To(Succeed())
	g.Expect(d.describe(plan).Text(output.Style{})).To(MatchRegexp(`delete +tuning/a .*\nkeep +clusterbundle/a .*would remove its workloads\n$`))
	g.Expect(plan.warnings).To(ConsistOf(ContainSubstring("does not serve bundles.spoke.hubward.dev")))
	d.printNextSteps(plan)
	g.Expect(notes.String()).To(ContainSubstring("Its bundles stay"))
}
