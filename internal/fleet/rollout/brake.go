package rollout

import (
	"maps"
	"strconv"

	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Brake holds back an edit or a relabelling that concerns more than Percent of a policy's
// clusters, and more than Clusters.
type Brake struct {
	Percent, Clusters int
}

// DefaultBrake is the hub chart's.
var DefaultBrake = Brake{Percent: 25, Clusters: 3}

// Impact counts the clusters that an edit of a placement concerns.
type Impact struct {
	// Selected is how many the policy selects now.
	Selected int

	// Delivered is how many clusters report the policy's object. Losing is how many of those the
	// policy no longer selects.
	Delivered, Losing int

	// Unreported is how many enrolled clusters the policy does not select, and which have no report,
	// as after a restore.
	Unreported int

	// InDoubt is true if some of the clusters may be losing it only because a ClusterGrant is missing.
	InDoubt bool

	// MayBeInDoubt is true if that cannot be told until some cluster has reported.
	MayBeInDoubt bool
}

// Holds reports whether a policy's withdrawal from so many of its clusters must
// be confirmed.
func (b Brake) Holds(policy hubv1.Policy, losing, of int) bool {
	own := ptr.Deref(policy.GetPolicySpec().Brake, hubv1.Brake{})
	percent, clusters := ptr.Deref(own.Percent, int32(b.Percent)), ptr.Deref(own.Clusters, int32(b.Clusters))
	return losing > int(clusters) && losing*100 > of*int(percent)
}

// Clearance is what a policy's status says about the brake, and about withdrawal.
type Clearance struct {
	Generation int64
	Placement  string
	Grants     map[string]string
	Held       *hubv1.HeldWithdrawal

	// Clear does not set these two, which do not depend on the generation. Leaving has the clusters
	// whose withdrawal waits for their window, or for their replacement.
	Relabel *hubv1.HeldRelabel
	Leaving []hubv1.Problem
}

// Clear decides whether the clusters that this generation no longer selects under these grants may
// withdraw the policy. It calls impact only if the placement or the grants differ from the last that
// were cleared.
func (b Brake) Clear(policy hubv1.Policy, grants map[string]string, impact func(ofGrantsOnly bool) Impact) Clearance {
	status := policy.GetPolicyStatus()
	placement, _ := names.DigestOfJSON(policy.GetPolicySpec().Placement) // It came from JSON.
	cleared := Clearance{Generation: policy.GetGeneration(), Placement: placement.Short(), Grants: grants}
	samePlacement := status.ClearedGeneration == cleared.Generation || status.ClearedPlacement == cleared.Placement
	// Without any grant, no cluster withdraws. The next grant is checked like any other change.
	regranted := len(grants) > 0 && !maps.Equal(grants, status.ClearedGrants)

	// Grants change within a generation, so a confirmation must name them too.
	id := strconv.FormatInt(cleared.Generation, 10)
	if regranted {
		change, _ := names.DigestOfJSON([]map[string]string{status.ClearedGrants, grants}) // It has only strings.
		id += "-" + change.Short()
	}
	if (samePlacement && !regranted) || policy.GetAnnotations()[hubv1.ConfirmWithdrawalAnnotation] == id {
		return cleared
	}

	// Reports lag, so the number of selected clusters in the last status counts too.
	c, before := impact(samePlacement), int(ptr.Deref(status.Clusters, hubv1.ClusterCount{}).Selected)
	if status.HeldWithdrawal != nil {
		before = int(status.HeldWithdrawal.Of)
	}
	losing, of := max(c.Losing, before-c.Selected), max(c.Delivered, before)
	if !c.InDoubt && !b.Holds(policy, losing, of) && !b.Holds(policy, c.Losing+c.Unreported, max(c.Delivered+c.Unreported, before)) {
		if c.MayBeInDoubt {
			cleared.Grants = status.ClearedGrants
		}
		return cleared
	}
	waiting := Clearance{Generation: status.ClearedGeneration, Placement: status.ClearedPlacement, Grants: status.ClearedGrants}
	if losing > 0 {
		waiting.Held = &hubv1.HeldWithdrawal{ID: id, ByGrants: regranted && (samePlacement || c.InDoubt), Clusters: int32(losing), Of: int32(of)}
	}
	return waiting
}
