package dashboard

import (
	"context"
	"encoding/json"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func connected(name string) *hubv1.Spoke {
	spoke := &hubv1.Spoke{ObjectMeta: named(name)}
	spoke.Labels = map[string]string{"name": name}
	spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: metav1.ConditionTrue}}
	return spoke
}

func disconnected(name string) *hubv1.Spoke {
	spoke := connected(name)
	spoke.Status.Conditions[0].Status, spoke.Status.Conditions[0].Reason = metav1.ConditionFalse, reasons.Disconnected
	return spoke
}

func tuningOn(clusters ...string) *hubv1.TuningPolicy {
	policy := &hubv1.TuningPolicy{ObjectMeta: named("swap")}
	policy.Spec.Placement.ClusterNames, policy.Spec.Template.Sysctls = clusters, map[string]spokev1.SysctlValue{"vm.swappiness": "5"}
	return policy
}

func compile(policy hubv1.Policy) *placement.Policy {
	catalog := placement.NewCatalog("hub")
	catalog.Add(policy)
	return catalog.Policy(kinds.OfPolicy(policy).Key(policy))
}

// reportOf returns the report of a cluster that has the revision of a policy's spec.
func reportOf(g *WithT, cluster string, policy hubv1.Policy, status *linkv1.ObjectStatus) *hubv1.SpokeReport {
	compiled := compile(policy)
	hash, fault := compiled.Check(compiled.Plan.Head, connected(cluster), rollout.Observed{})
	g.Expect(fault).To(BeNil())
	status.Key, status.Hash = wire.Key(compiled.Key), hash
	reported := &hubv1.SpokeReport{ObjectMeta: named(cluster)}
	g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{status})).To(Succeed())
	return reported
}

func ready() *linkv1.ObjectStatus { return &linkv1.ObjectStatus{State: linkv1.State_STATE_READY} }

func failedFor(reason string) *linkv1.ObjectStatus {
	return &linkv1.ObjectStatus{State: linkv1.State_STATE_FAILED, Causes: []*linkv1.Cause{{Reason: reason}}}
}

func snapshotOf(objects ...client.Object) *snapshot {
	return newSnapshot(context.Background(), fleet.New("hub", objects...), healthView{}, nil)
}

// onlyPolicy returns what the page gets of a snapshot's policy.
func onlyPolicy(g *WithT, s *snapshot) policyView {
	var policies []policyView
	g.Expect(json.Unmarshal(s.sections["policies"], &policies)).To(Succeed())
	g.Expect(policies).To(HaveLen(1))
	return policies[0]
}
