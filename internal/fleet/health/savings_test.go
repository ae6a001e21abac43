package health

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestSavingsKeepTheFleetsLargest(t *testing.T) {
	g := NewWithT(t)
	var f fleetSavings
	for i := range int64(30) {
		free := &linkv1.SavedAmounts{Millicores: 1000 * (i * 7 % 30)}
		f.add(fmt.Sprint("edge-", i), &linkv1.Savings{Free: free, Targets: 2, AtRisk: 1, Largest: []*linkv1.Saving{{Name: "api", Free: free}}})
	}
	f.add("silent", nil)
	f.add("new", &linkv1.Savings{Targets: 3, WithoutData: 3})

	total := f.sum
	g.Expect([]int64{total.Free.Cpu().Value(), total.Targets, total.AtRisk, int64(total.ClustersWithoutData)}).To(Equal([]int64{435, 63, 30, 2}))
	g.Expect(total.Largest).To(HaveLen(10))
	g.Expect([]string{total.Largest[0].Cluster, total.Largest[9].Free.Cpu().String()}).To(Equal([]string{"edge-17", "20"}))
	g.Expect(Count(everywhere(), nil).savings()).To(BeNil())
}

func TestSavingsAreBoundedWhateverSpokesClaim(t *testing.T) {
	g := NewWithT(t)
	huge, long := &linkv1.SavedAmounts{Millicores: math.MaxInt64, MemoryBytes: math.MaxInt64, StorageBytes: math.MinInt64}, strings.Repeat("<\x1b", 5000)
	claimed := &linkv1.Savings{Free: huge, Targets: math.MaxInt64, Largest: slices.Repeat([]*linkv1.Saving{{Kind: long, Namespace: long, Name: long, Recommender: long, Free: huge}}, 50)}
	var f fleetSavings
	for range 1000 {
		f.add("edge", claimed)
	}
	data, err := json.Marshal(f.sum)
	g.Expect(len(data), err).To(BeNumerically("<", 6500))
	g.Expect(string(data)).NotTo(ContainSubstring("001b"))
	g.Expect([]int{f.sum.Free.Memory().Sign(), f.sum.Free.Storage().Sign()}).To(Equal([]int{1, 0}))
}

func TestSavingsCountOnlyFiguresThatAreKeptUpToDate(t *testing.T) {
	obj := &hubv1.RecommendationPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sizes"}}
	obj.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	catalog := placement.NewCatalog("hub")
	catalog.Add(obj)
	policy := catalog.Policy(kinds.OfPolicy(obj).Key(obj))
	for name, c := range map[string]struct {
		connected metav1.ConditionStatus
		state     linkv1.State
		reason    string
		counted   int64
	}{
		"ready":                {metav1.ConditionTrue, linkv1.State_STATE_READY, "", 1},
		"one kind is unlisted": {metav1.ConditionTrue, linkv1.State_STATE_FAILED, reasons.ListFailed, 1},
		"offline":              {metav1.ConditionFalse, linkv1.State_STATE_READY, "", 0},
		"paused":               {metav1.ConditionTrue, linkv1.State_STATE_PAUSED, reasons.Paused, 0},
		"Prometheus fails":     {metav1.ConditionTrue, linkv1.State_STATE_FAILED, reasons.PrometheusFailed, 0},
		"Prometheus is shared": {metav1.ConditionTrue, linkv1.State_STATE_FAILED, reasons.SharedPrometheus, 0},
	} {
		saved := aggregateEntries(policy, []placement.Target{spokeThatIs("edge", c.connected)}, func(placement.Target) report.Entry {
			return report.Entry{Causes: []hubv1.Cause{{Reason: c.reason}}, PackedObjectStatus: &linkv1.PackedObjectStatus{
				Hash: hashOf(policy), State: c.state, Savings: &linkv1.Savings{Targets: 1, Largest: []*linkv1.Saving{{Name: "api"}}},
			}}
		}).GetPolicyStatus().Savings
		NewWithT(t).Expect([]int64{saved.Targets, int64(len(saved.Largest)), int64(saved.ClustersWithoutData)}).To(Equal([]int64{c.counted, c.counted, 1 - c.counted}), name)
	}
}
