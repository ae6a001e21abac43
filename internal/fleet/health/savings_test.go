package health

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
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

	total := f.total(&hubv1.RecommendationPolicy{})
	g.Expect([]int64{total.Free.Cpu().Value(), total.Targets, total.AtRisk, int64(total.ClustersWithoutData)}).To(Equal([]int64{435, 63, 30, 2}))
	g.Expect(total.Largest).To(HaveLen(10))
	g.Expect([]string{total.Largest[0].Cluster, total.Largest[9].Free.Cpu().String()}).To(Equal([]string{"edge-17", "20"}))
	g.Expect(f.total(&hubv1.TuningPolicy{})).To(BeNil())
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
