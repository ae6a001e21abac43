package health

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// failedRun has the reasons for which a rule keeps the figures of an earlier run.
var failedRun = []string{
	reasons.PrometheusNotConfigured, reasons.PrometheusFailed, reasons.SharedPrometheus, reasons.PartialAnswer, reasons.RunFailed, reasons.Failed,
}

// WhySavingsOutdated returns nil if the savings in a cluster's entry are being kept up to date. No
// total counts any others.
func WhySavingsOutdated(spoke *hubv1.Spoke, entry report.Entry) *hubv1.Cause {
	c := Cluster{Target: placement.Target{Spoke: spoke}, Entry: entry}
	failed := slices.IndexFunc(entry.Causes, func(cause hubv1.Cause) bool { return slices.Contains(failedRun, cause.Reason) })
	switch connection := c.connection(); {
	case connection != nil && connection.Status != metav1.ConditionTrue:
		return &hubv1.Cause{Reason: connection.Reason, Message: connection.Message}
	case failed >= 0:
		return &entry.Causes[failed]
	case entry.GetState() == linkv1.State_STATE_FAILED && len(entry.Causes) == 0:
		return &c.failures()[0]
	case entry.GetState() == linkv1.State_STATE_PAUSED:
		return &hubv1.Cause{Reason: reasons.Paused, Message: "its rule is paused, and so may not be the policy's"}
	default:
		return c.unsavedReport()
	}
}

func (c Cluster) currentSavings() *linkv1.Savings {
	if reported := c.Entry.GetSavings(); reported != nil && WhySavingsOutdated(c.Spoke, c.Entry) == nil {
		return reported
	}
	return nil
}

// fleetSavings adds up the savings of a policy's clusters.
type fleetSavings struct{ sum hubv1.Savings }

// add counts a selected cluster. reported is nil if it has no current figures for
// this revision.
func (f *fleetSavings) add(cluster string, reported *linkv1.Savings) {
	s := wire.SavingsOf(reported)
	if !savings.HasData(s) {
		f.sum.ClustersWithoutData++
	}
	if s == nil {
		return
	}
	f.sum.Totals = savings.Plus(f.sum.Totals, s.Totals)
	for _, saving := range s.Largest {
		f.sum.Largest = append(f.sum.Largest, hubv1.Saving{Cluster: cluster, Saving: saving})
	}
	slices.SortStableFunc(f.sum.Largest, func(a, b hubv1.Saving) int {
		return cmp.Or(savings.Compare(savings.Of(a.Free), savings.Of(b.Free)), cmp.Compare(a.Cluster, b.Cluster))
	})
	f.sum.Largest = f.sum.Largest[:min(len(f.sum.Largest), savings.MaxLargest)]
}

// savings returns nil for a kind that has none.
func (t *Tally) savings() *hubv1.Savings {
	if !kinds.OfPolicy(t.policy.Object).HasSavings {
		return nil
	}
	var saved fleetSavings
	for _, r := range t.rows {
		saved.add(r.cluster, ptr.Deref(r.details, details{}).savings)
	}
	return &saved.sum
}
