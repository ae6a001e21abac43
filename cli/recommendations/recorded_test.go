package recommendations

import (
	"context"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

func adopted(recommender spokev1.RecommenderName) map[string]string {
	return map[string]string{advice.RecordAnnotation(recommender): `{"phase": "Adopted"}`}
}

func TestUndoFindsAnAutoscalerWhoseRecommendationIsGone(t *testing.T) {
	g, filter := NewWithT(t), &adviceFilter{kube: genericclioptions.NewConfigFlags(false)}
	workload := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api"}}
	target := advice.RefOf("apps/v1", "Deployment", workload)
	hpa := advice.NewAutoscaler(target, spokev1.AutoscalerValues{})
	hpa.Annotations = adopted(spokev1.RecommenderHPA)

	recs, _, err := filter.withRecorded(t.Context(), fake.NewClientBuilder().WithObjects(workload, hpa).Build(), nil)
	g.Expect(recs, err).To(ConsistOf(HaveField("Spec", spokev1.RecommendationSpec{TargetRef: target, Recommender: spokev1.RecommenderHPA})))
}

func TestUndoFailsIfItMayNotLookEverywhere(t *testing.T) {
	// A DaemonSet needs no scale subresource.
	workload := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api", Annotations: adopted(spokev1.RecommenderResource)}}
	workload.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app"}}
	c := fake.NewClientBuilder().WithObjects(workload).WithInterceptorFuncs(interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if list.GetObjectKind().GroupVersionKind().Kind == "StatefulSetList" {
				return apierrors.NewForbidden(appsv1.Resource("statefulsets"), "", errors.New("no role allows it"))
			}
			return c.List(ctx, list, opts...)
		},
	}).Build()

	for args, want := range map[string]struct{ undoes, fails bool }{"": {true, true}, "daemonset/api": {true, false}, "statefulset/db": {false, true}} {
		t.Run(args, func(t *testing.T) {
			g, out, cmd := NewWithT(t), &strings.Builder{}, &cobra.Command{}
			cmd.SetOut(out)
			cmd.SetContext(t.Context())
			undo := adviceChange{
				adviceFilter: &adviceFilter{kube: genericclioptions.NewConfigFlags(false)},
				choose:       func(recs []*spokev1.Recommendation) []*spokev1.Recommendation { return recs },
				act: func(context.Context, client.Client, *advice.Live, *spokev1.Recommendation) (*advice.Record, error) {
					return &advice.Record{}, nil
				},
			}
			recs, unlisted, err := undo.withRecorded(t.Context(), c, nil)
			g.Expect(err).NotTo(HaveOccurred())
			s := &survey{local: c, clusterOf: map[*spokev1.Recommendation]string{}}
			s.add("", clusterAdvice{recs: recs, unlisted: unlisted})

			if err := undo.change(cmd, s, strings.Fields(args)); want.fails {
				g.Expect(err).To(MatchError(ContainSubstring("you may not list the StatefulSets")))
			} else {
				g.Expect(err).NotTo(HaveOccurred())
			}
			g.Expect(strings.Contains(out.String(), "shop/api")).To(Equal(want.undoes))
		})
	}
}
