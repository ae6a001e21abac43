package recommendations

import (
	"context"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/savings"
)

func TestClusterSavings(t *testing.T) {
	g := NewWithT(t)
	var recs []*spokev1.Recommendation
	g.Expect(yaml.Unmarshal([]byte(`
- spec: {recommender: Replicas, targetRef: {kind: Deployment, namespace: shop, name: api}}
  status: {action: Patch, saving: {cpu: "8"}}
- spec: {recommender: Resource, targetRef: {kind: Deployment, namespace: shop, name: api}}
  status: {action: Patch, saving: {cpu: "2", memory: -1Gi}, evidence: "=1+1", error: "a,\"b\"\e[2J"}`), &recs)).To(Succeed())
	printed := func(format output.Format) string {
		var out strings.Builder
		group, _ := groupFunc("namespace")
		g.Expect(printClusterSavings(&survey{recs: recs}, "namespace", group, savingsFormat{format, savings.Prices{Core: 10, MemoryGiB: 2}}, &out)).To(Succeed())
		return out.String()
	}
	g.Expect(printed("csv")).To(ContainSubstring(`Resource,Patch,false,2,-1,0,0,18.00,,,'=1+1,"a,""b""`))
	g.Expect(printed("table")).To(MatchRegexp(`\nshop +1 +1 +0 +0 +2 +0 +0 +1 +18\.00\n$`), "a target's alternatives count once")
	g.Expect(printed("json")).To(ContainSubstring(`"money": 80`))
}

// adviceOf returns what each rule advises on the Deployment shop/api.
func adviceOf(rules ...string) []*spokev1.Recommendation {
	var recs []*spokev1.Recommendation
	for _, rule := range rules {
		recs = append(recs, &spokev1.Recommendation{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api-" + rule},
			Spec: spokev1.RecommendationSpec{
				Rule: rule, Recommender: spokev1.RecommenderResource,
				TargetRef: spokev1.TargetReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "api"},
			},
		})
	}
	return recs
}

func TestTheListTellsRulesApart(t *testing.T) {
	g := NewWithT(t)
	printed := func(rules ...string) string {
		var out strings.Builder
		group, _ := groupFunc("namespace")
		g.Expect(printClusterSavings(&survey{recs: adviceOf(rules...)}, "namespace", group, savingsFormat{}, &out)).To(Succeed())
		return out.String()
	}
	g.Expect(printed("daily", "weekly")).To(MatchRegexp(`deployment/api +daily +Resource.*\n.*deployment/api +weekly +Resource`))
	g.Expect(printed("daily")).NotTo(ContainSubstring("RULE"))
}

func TestAWorkloadOfTwoRulesIsUndoneOnceAndBothSaySo(t *testing.T) {
	g := NewWithT(t)
	scheme := runtime.NewScheme()
	g.Expect(appsv1.AddToScheme(scheme)).To(Succeed())
	g.Expect(spokev1.AddToScheme(scheme)).To(Succeed())
	recs := adviceOf("daily", "weekly")
	// A DaemonSet needs no scale subresource.
	recs[0].Spec.TargetRef.Kind, recs[1].Spec.TargetRef.Kind = "DaemonSet", "DaemonSet"
	workload := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "api"}}
	workload.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app"}}
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(recs[0], recs[1], workload).Build()
	undone, acts := spokev1.AdoptionStatus{Phase: spokev1.AdoptionUndone}, 0
	undo := adviceChange{act: func(context.Context, client.Client, *advice.Live, *spokev1.Recommendation) (*advice.Record, error) {
		if acts++; acts > 1 {
			return nil, advice.ErrNothingToUndo
		}
		return &advice.Record{AdoptionStatus: undone}, nil
	}}

	g.Expect(undo.actOn(t.Context(), "", c, recs, &journal{out: io.Discard})).To(Succeed())
	for _, rec := range recs {
		g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(rec), rec)).To(Succeed())
		g.Expect(rec.Status.Adoption).To(HaveValue(Equal(undone)), rec.Name)
	}
	g.Expect(acts).To(Equal(1))
}

func TestAWorkloadWithoutAdviceIsNotOfferedAsTheExample(t *testing.T) {
	g := NewWithT(t)
	_, err := namedAdvice(adviceOf("daily"), []string{"deployment/web"})
	g.Expect(err).To(MatchError(HavePrefix("there is no Recommendation for deployment/web; check --namespace")))
	_, err = namedAdvice(adviceOf("daily"), []string{"api"})
	g.Expect(err).To(MatchError(ContainSubstring("as in deployment/api")))
	g.Expect(namedAdvice(adviceOf("daily"), []string{"deployment/api"})).To(HaveLen(1))
}
