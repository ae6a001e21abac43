package pick

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/internal/wake"
)

// unheard returns the clusters for which a first decision waits, since they may have a copy.
func (d *decision) unheard() (names []string) {
	for i := range d.Clusters {
		if c := &d.Clusters[i]; d.recovering && c.Unheard && c.Selected && !c.Spoke.Spec.Drain && !c.Spoke.Spec.Revoked && d.waitsFor(c) {
			names = append(names, c.Spoke.Name)
		}
	}
	return names
}

// waitsFor gives an unheard cluster as long as a picked one would get. A policy with no history waits
// only for a Spoke that was created with it, as when a whole hub is made again from manifests.
func (d *decision) waitsFor(c *Cluster) bool {
	after := ptr.Deref(d.Spec.FailoverAfter, metav1.Duration{}).Duration
	switch hasHistory := d.Restored || d.HasRun; {
	case !hasHistory && d.Created.Sub(c.Spoke.CreationTimestamp.Time) > reconnectGrace:
		return false
	case !hasHistory:
		after = 0
	case after == 0:
		return true
	}
	if !d.isPast(later(d.Created, d.LeaderSince).Add(max(after, reconnectGrace))) {
		return true
	}
	inOutage := d.InOutage(c.Since)
	if inOutage {
		d.requeueAfter = wake.Sooner(d.requeueAfter, recheckOutage)
	}
	return inOutage
}

func (d *decision) anyUnheard() bool {
	return slices.ContainsFunc(d.Clusters, func(c Cluster) bool { return c.Unheard && c.Selected })
}

// keepExtraCopies picks the clusters beyond the count that turn out to have a copy after a restore.
// One of them may have replaced another, and nothing says which.
func (d *decision) keepExtraCopies() {
	if !d.Restored {
		return
	}
	for _, c := range d.Clusters {
		if name := c.Spoke.Name; c.Selected && c.Copy != Absent && d.picked[name] == nil && d.leaving[name] == nil {
			d.add(name, hadIt)
			d.extra++
		}
	}
}
