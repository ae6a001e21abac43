package pick_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/market"
)

// BenchmarkPicking has 1,000 policies pick three of 1,000 simulated clusters each, as the leader
// does it. The baseline is the plain selection of every cluster for as many policies.
func BenchmarkPicking(b *testing.B) {
	const size = 1000
	catalog, reports := placement.NewCatalog("hub"), map[string]*report.Unpacked{}
	for i := range size {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("edge-", i), Labels: map[string]string{"region": fmt.Sprint(i % 10), "cost": fmt.Sprint(i % 3)}}}
		spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: metav1.ConditionTrue}}
		free := market.Amounts{market.CPU: int64(8+i%57) * 1000, market.Memory: int64(32+i%200) << 30}
		reports[spoke.Name] = &report.Unpacked{Object: &hubv1.SpokeReport{}, Allocatable: free, Free: free}
		catalog.Add(spoke)
	}
	place := func(name string, spec *hubv1.Pick) (policies []*placement.Policy) {
		for i := range size {
			policy := &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, i)}}
			policy.Spec.Placement = hubv1.Placement{ClusterSelector: &metav1.LabelSelector{}, Pick: spec}
			catalog.Add(policy)
			policies = append(policies, catalog.Policy(kinds.OfPolicy(policy).Key(policy)))
		}
		return policies
	}
	plain, picking := place("plain-", nil), place("picking-", &hubv1.Pick{
		Count: 3, SpreadBy: "region", Requires: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		Prefer: []hubv1.Preference{{Weight: 10, ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"cost": "0"}}}},
	})

	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			for _, policy := range plain {
				catalog.Targets(policy)
			}
		}
	})
	b.Run("pick", func(b *testing.B) {
		for b.Loop() {
			picker := pick.NewPicker(catalog, func(cluster string) *report.Unpacked { return reports[cluster] }, time.Now())
			for _, policy := range picking {
				if picked := picker.Decide(policy, false, time.Now()).Picked; len(picked) != 3 {
					b.Fatalf("%s has picked %v", policy.Key, picked)
				}
			}
		}
	})
}
