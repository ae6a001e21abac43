// Package metrics serves the state of the fleet to Prometheus. It reads the
// leader's cache at each scrape, so nothing outlives its object, and a series
// is about one policy or one cluster, never about a pair.
package metrics

import (
	"context"
	"path"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/tombstone"
)

var (
	policies = prometheus.NewDesc("hubward_policies",
		"Policies, by kind and state: ready, reconciling or stalled.", []string{"kind", "state"}, nil)
	policyStatus = prometheus.NewDesc("hubward_policy_status",
		"1 for each policy, with its state and the reason of its Ready condition.", []string{"kind", "policy", "state", "reason"}, nil)
	policyClusters = prometheus.NewDesc("hubward_policy_clusters",
		"A policy's clusters, by state: ready, progressing, waiting, failed or unreachable.", []string{"kind", "policy", "state"}, nil)
	rolloutPhase = prometheus.NewDesc("hubward_rollout_phase",
		"1 for each rollout through stages, and each that was undone, with its phase and stage.", []string{"kind", "policy", "phase", "stage"}, nil)
	spokeConnected = prometheus.NewDesc("hubward_spoke_connected",
		"1 while a Spoke is Connected, and otherwise 0, with that condition's reason.", []string{"spoke", "reason"}, nil)
	orphans = prometheus.NewDesc("hubward_orphaned_objects",
		"Objects that clusters hold, and for which the hub has no policy.", nil, nil)
)

// The states of a policy, as kstatus has them.
const (
	ready       = "ready"
	reconciling = "reconciling"
	stalled     = "stalled"
)

// collector runs on the leader alone, so that sums over replicas are right.
type collector struct {
	catalog *placement.Catalog
	reports func() []hubv1.SpokeReport
}

// Setup has the manager serve the metrics while it leads.
func Setup(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := catalogFeed.WaitUntilFilled(ctx); err != nil {
			return err
		}
		return ctrlmetrics.Registry.Register(collector{catalog: catalog, reports: func() []hubv1.SpokeReport {
			var list hubv1.SpokeReportList
			_ = mgr.GetCache().List(ctx, &list, client.UnsafeDisableDeepCopy) // A synced cache does not fail.
			return list.Items
		}})
	}))
}

// Describe implements prometheus.Collector.
func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{policies, policyStatus, policyClusters, rolloutPhase, spokeConnected, orphans} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (c collector) Collect(samples chan<- prometheus.Metric) {
	var all []hubv1.Policy
	for _, key := range c.catalog.Keys() {
		if policy := c.catalog.Policy(key); policy != nil {
			all = append(all, policy.Object)
		}
	}
	gauges(samples).policies(all)
	held := sets.New[kinds.Key]()
	for _, t := range c.catalog.Tombstones() {
		if key := kinds.Key(t.Spec.ObjectReference); tombstone.IsHeld(t) && kinds.Named(key.Kind) != nil {
			held.Insert(key)
		}
	}
	for key := range held {
		gauges(samples).set(policyStatus, 1, kinds.Named(key.Kind).PolicyName, path.Join(key.Namespace, key.Name), stalled, reasons.DeletionHeld)
	}
	gauges(samples).spokes(c.catalog.Spokes(), c.reports())
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value int32, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (g gauges) policies(all []hubv1.Policy) {
	type group struct{ kind, state string }
	counts := map[group]int32{}
	for _, policy := range all {
		// The namespace is part of the name, because Prometheus gives the label "namespace" the hub's
		// own.
		kind, name := kinds.OfPolicy(policy).PolicyName, path.Join(policy.GetNamespace(), policy.GetName())
		status := policy.GetPolicyStatus()
		state, reason := stateOf(policy)
		counts[group{kind, state}]++
		g.set(policyStatus, 1, kind, name, state, reason)
		if n := status.Clusters; n != nil {
			for state, count := range map[string]int32{
				"ready": n.Ready, "progressing": n.Progressing, "waiting": n.Waiting, "failed": n.Failed, "unreachable": n.Unreachable,
			} {
				g.set(policyClusters, count, kind, name, state)
			}
		}
		if cursor := status.Rollout; cursor != nil && (policy.GetPolicySpec().Rollout != nil || cursor.Phase.HasFailed()) {
			g.set(rolloutPhase, 1, kind, name, string(cursor.Phase), cursor.Stage)
		}
	}
	for _, kind := range kinds.All {
		for _, state := range []string{ready, reconciling, stalled} {
			g.set(policies, counts[group{kind.PolicyName, state}], kind.PolicyName, state)
		}
	}
}

// stateOf ignores a Ready condition that is about an earlier generation.
func stateOf(policy hubv1.Policy) (state, reason string) {
	switch c := conditions.Get(policy, fluxmeta.ReadyCondition); {
	case c == nil || c.ObservedGeneration != policy.GetGeneration():
		return reconciling, "Unobserved"
	case conditions.IsReady(policy):
		return ready, c.Reason
	case conditions.IsStalled(policy):
		return stalled, c.Reason
	default:
		return reconciling, c.Reason
	}
}

func (g gauges) spokes(spokes []*hubv1.Spoke, reports []hubv1.SpokeReport) {
	for _, spoke := range spokes {
		if c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); c != nil {
			var value int32
			if conditions.IsTrue(spoke, hubv1.ConnectedCondition) {
				value = 1
			}
			g.set(spokeConnected, value, spoke.Name, c.Reason)
		}
	}
	var orphaned int32
	for i := range reports {
		orphaned += reports[i].Objects.Orphaned
	}
	g.set(orphans, orphaned)
}
