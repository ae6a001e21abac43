package status

import (
	"cmp"
	"fmt"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/tombstone"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// overview is what `hubward status` prints. Its lists are never null in JSON.
type overview struct {
	Hub liveness.Status `json:"hub"`

	// Namespace is set if this is a tenant's view.
	Namespace string `json:"namespace,omitempty"`

	// Selector is set if the lists have only what concerns some clusters.
	Selector string `json:"selector,omitempty"`

	Spokes   []spokeRow   `json:"spokes"`
	Versions []versionRow `json:"versions"`
	Policies []policyRow  `json:"policies"`
	market
	Problems []problem `json:"problems"`
}

// spokeRow is one cluster's connection, and what it says of itself.
type spokeRow struct {
	Name      string                 `json:"name"`
	Labels    map[string]string      `json:"labels,omitempty"`
	Connected metav1.ConditionStatus `json:"connected"`
	Reason    string                 `json:"reason"`
	Message   string                 `json:"message,omitempty"`

	// LastSeenAt is absent while it is connected, and if it never was.
	LastSeenAt *metav1.Time `json:"lastSeenAt,omitempty"`

	hubv1.Versions
	Certificate *hubv1.SpokeCertificate `json:"certificate,omitempty"`
	Objects     hubv1.ObjectCount       `json:"objects"`
	Capacity    *hubv1.Capacity         `json:"capacity,omitempty"`

	// Scheduling is Cordoned or Drained, if policies may not pick the cluster.
	Scheduling string `json:"scheduling,omitempty"`
}

// policyRow is one policy's status in brief.
type policyRow struct {
	// Name is kind/name, as kubectl takes it.
	Name       string                 `json:"name"`
	Ready      metav1.ConditionStatus `json:"ready"`
	Reason     string                 `json:"reason"`
	Message    string                 `json:"message,omitempty"`
	Revision   string                 `json:"revision,omitempty"`
	Clusters   hubv1.ClusterCount     `json:"clusters"`
	Nodes      int32                  `json:"nodes"`
	NodesReady int32                  `json:"nodesReady"`

	// Picked are the clusters of a policy that has placement.pick.
	Picked []string `json:"picked,omitempty"`

	// Suspended shows in Reason only once a change is held back.
	Suspended bool `json:"suspended,omitempty"`

	// OnNoNode says why a ready policy is in effect on no node.
	OnNoNode string `json:"onNoNode,omitempty"`

	// Stable is set after a rollback, when no cluster has the revision that Clusters and Nodes count.
	Stable *stableCount `json:"stable,omitempty"`
}

// stableCount counts what is ready on the last good revision.
type stableCount struct {
	Revision   string `json:"revision"`
	Clusters   int32  `json:"clusters"`
	Nodes      int32  `json:"nodes"`
	NodesReady int32  `json:"nodesReady"`
}

// market is what is for sale, and what is sold.
type market struct {
	Offers    []offerRow    `json:"offers"`
	Contracts []contractRow `json:"contracts"`
}

// offerRow is an offer as its provider last reported it.
type offerRow struct {
	hubv1.ReportedOffer

	// Offline is true while the provider is not connected, when nobody can buy the offer.
	Offline bool `json:"offline,omitempty"`
}

// contractRow is a Contract without the credentials that it carries.
type contractRow struct {
	Name string `json:"name"`
	hubv1.ContractSpec
	Phase spokev1.ContractPhase `json:"phase"`

	// Granted and ExpiresAt are what the provider has granted. Resources is only what was asked for.
	Granted   corev1.ResourceList `json:"granted,omitempty"`
	ExpiresAt *metav1.Time        `json:"expiresAt,omitempty"`
}

func newOverview(m *fleet.Model) overview {
	o := overview{Hub: m.Hub, Namespace: m.Tenant, Spokes: []spokeRow{}, Policies: []policyRow{}, market: newMarket(m, ""), Problems: []problem{}}
	for _, object := range m.Catalog.Spokes() {
		spoke := newSpokeRow(m, object)
		o.Spokes = append(o.Spokes, spoke)
		if spoke.Connected == metav1.ConditionFalse {
			o.Problems = append(o.Problems, problem{With: "spoke/" + spoke.Name, Cluster: spoke.Name, Cause: hubv1.Cause{Reason: spoke.Reason, Message: spoke.Message}})
		}
		o.Problems = append(o.Problems, linkProblems(m, object)...)
		for _, leftover := range m.Leftovers(spoke.Name) {
			for _, cause := range leftover.Causes {
				o.Problems = append(o.Problems, problem{With: fleet.ObjectName(kinds.Key(leftover.ObjectReference)), Cluster: spoke.Name, Cause: cause})
			}
		}
	}
	o.Versions = spread(o.Spokes)
	for _, policy := range m.Policies {
		o.addPolicy(m, policy, condition(m, policy.GetPolicyStatus().Conditions, fluxmeta.ReadyCondition, policy.GetGeneration()))
	}
	for _, held := range m.Held {
		o.Problems = append(o.Problems, problem{
			With: fleet.PolicyName(kinds.Key(held.Spec.ObjectReference)), Cause: hubv1.Cause{Reason: reasons.DeletionHeld, Message: tombstone.HeldMessage},
		})
	}
	return o
}

func (o *overview) addPolicy(m *fleet.Model, policy hubv1.Policy, ready metav1.Condition) {
	status := policy.GetPolicyStatus()
	p := policyRow{
		Name: fleet.PolicyName(kinds.OfPolicy(policy).Key(policy)), Ready: ready.Status, Reason: ready.Reason, Message: ready.Message,
		Revision: status.Revision, Clusters: *cmp.Or(status.Clusters, &hubv1.ClusterCount{}), Suspended: policy.GetPolicySpec().Suspend, Picked: status.Picked,
	}
	for _, count := range status.Nodes {
		p.NodesReady, p.Nodes = p.NodesReady+count.Ready-count.Outranked, p.Nodes+count.Total
	}
	if ready.Reason == reasons.ClustersReady {
		p.OnNoNode, _ = health.NodesWithout(policy)
	}
	if ready.Reason == reasons.RolledBack {
		p.Stable = countStable(m, policy)
	}
	o.Policies = append(o.Policies, p)
	o.Problems = append(o.Problems, policyProblems(m, policy)...)
	if status.Pick != nil && status.Pick.Problem != nil {
		o.Problems = append(o.Problems, problem{With: p.Name, Cause: *status.Pick.Problem})
		if ready.Reason == status.Pick.Problem.Reason {
			return
		}
	}
	if meta.IsStatusConditionTrue(status.Conditions, fluxmeta.StalledCondition) && ready.Status == metav1.ConditionFalse &&
		(len(status.Problems) == 0 || status.HeldWithdrawal != nil || status.HeldRelabel != nil || (status.Rollout != nil && status.Rollout.Phase.IsStalled())) {
		o.Problems = append(o.Problems, problem{With: p.Name, Cause: hubv1.Cause{Reason: ready.Reason, Message: ready.Message}})
	}
}

// countStable returns nil if a rollback had no revision to return to. Once a policy is rolled back,
// no cluster has the failed revision, so an object that is ready has a good one.
func countStable(m *fleet.Model, policy hubv1.Policy) *stableCount {
	cursor, compiled := policy.GetPolicyStatus().Rollout, m.Catalog.Policy(kinds.OfPolicy(policy).Key(policy))
	if cursor == nil || cursor.StableRevision == "" || compiled == nil {
		return nil
	}
	count := &stableCount{Revision: cursor.StableRevision}
	for _, target := range m.Catalog.Targets(compiled) {
		entry := m.Entry(target.Cluster, target.Key)
		if target.Fault == nil && entry.GetState() == linkv1.State_STATE_READY {
			count.Clusters++
		}
		for _, n := range entry.GetNodes() {
			count.NodesReady += n.GetReady() - n.GetOutranked()
			count.Nodes += n.GetReady() + n.GetProgressing() + n.GetFailed() + n.GetUnsupported()
		}
	}
	return count
}

func newSpokeRow(m *fleet.Model, spoke *hubv1.Spoke) spokeRow {
	connection := condition(m, spoke.Status.Conditions, hubv1.ConnectedCondition, spoke.Generation)
	return spokeRow{
		Name: spoke.Name, Labels: spoke.Labels, Connected: connection.Status, Reason: connection.Reason, Message: connection.Message,
		LastSeenAt: spoke.Status.LastSeenAt, Versions: spoke.Status.Versions, Certificate: spoke.Status.Certificate, Objects: m.Report(spoke.Name).Objects,
		Capacity: spoke.Status.Capacity, Scheduling: schedulingOf(spoke),
	}
}

func schedulingOf(spoke *hubv1.Spoke) string {
	switch {
	case spoke.Spec.Drain:
		return "Drained"
	case spoke.Spec.Unschedulable:
		return "Cordoned"
	default:
		return ""
	}
}

// newMarket returns the offers, and the contracts of one cluster, or of all if party is empty.
func newMarket(m *fleet.Model, party string) market {
	found := market{Offers: []offerRow{}, Contracts: []contractRow{}}
	for _, spoke := range m.Catalog.Spokes() {
		offline := !m.Hub.Stopped() && !meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition)
		for _, offer := range m.Report(spoke.Name).Offers {
			found.Offers = append(found.Offers, offerRow{offer, offline})
		}
	}
	for _, c := range m.Contracts {
		if party == "" || party == c.Spec.Buyer || party == c.Spec.Provider {
			found.Contracts = append(found.Contracts, contractRow{c.Name, c.Spec, c.Status.Phase, c.Status.Resources, c.Status.ExpiresAt})
		}
	}
	return found
}

// condition is fleet.Condition, but is Unknown while no replica of the hub keeps it up to date.
func condition(m *fleet.Model, conditions []metav1.Condition, name string, generation int64) metav1.Condition {
	c := fleet.Condition(conditions, name, generation)
	if m.Hub.Stopped() {
		return metav1.Condition{
			Status: metav1.ConditionUnknown, Reason: reasons.HubNotRunning,
			Message: strings.TrimSuffix(fmt.Sprintf("the hub last recorded %s: %s", c.Reason, c.Message), ": "),
		}
	}
	return c
}
