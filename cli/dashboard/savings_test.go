package dashboard

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestSavingsCountOnlyFiguresThatAreCurrent(t *testing.T) {
	g := NewWithT(t)
	policy := &hubv1.RecommendationPolicy{ObjectMeta: named("right-size")}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	policy.Spec.Template.ResourceSelectors = []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment"}}
	policy.Spec.Template.Recommenders = []spokev1.Recommender{{Name: spokev1.RecommenderResource}}
	objects := []client.Object{policy, connected("new")}
	add := func(spoke *hubv1.Spoke, status *linkv1.ObjectStatus, millicores int64) {
		free := &linkv1.SavedAmounts{Millicores: millicores}
		status.Savings = &linkv1.Savings{Free: free, Targets: 1, Largest: []*linkv1.Saving{{Kind: "Deployment", Name: "web", Free: free}}}
		objects = append(objects, spoke, reportOf(g, spoke.Name, policy, status))
	}
	add(connected("fine"), ready(), 1000)
	add(connected("partly"), failedFor(reasons.ListFailed), 2000)
	add(connected("blind"), failedFor(reasons.PrometheusFailed), 4000)
	add(disconnected("gone"), ready(), 8000)

	s := snapshotOf(objects...)
	view := s.columns[0].savings()
	g.Expect(view.Clusters).To(HaveExactElements(HaveField("Cluster", "fine"), HaveField("Cluster", "partly")))
	g.Expect(view.Largest).To(HaveExactElements(HaveField("Free.Cores", 2.0), HaveField("Free.Cores", 1.0)))
	leftOut := func(cluster, reason string) OmegaMatcher {
		return And(HaveField("Cluster", cluster), HaveField("Reason", reason))
	}
	g.Expect(view.LeftOut).To(ConsistOf(leftOut("blind", reasons.PrometheusFailed), leftOut("gone", reasons.Disconnected), leftOut("new", reasons.NoData)))

	s.model.Hub.Running = metav1.ConditionFalse
	g.Expect(newColumn(s.model, s.columns[0].Policy).savings().Clusters).To(BeEmpty())
}
