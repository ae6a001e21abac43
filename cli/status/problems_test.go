package status

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// dockerFleet has a policy that the Docker nodes of each cluster cannot take, and one that is on the first cluster alone.
func dockerFleet(g *WithT, clusters, nodes int) *fleet.Model {
	policy, first := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: "mirror"}}, &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "first"}}
	policy.Spec.Placement.ClusterSelector, first.Spec.Placement.ClusterNames = &metav1.LabelSelector{}, []string{"edge-000"}
	objects := []client.Object{policy, first}
	for i := range clusters {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("edge-%03d", i), Labels: map[string]string{"number": fmt.Sprint(i)}}}
		spoke.Status.Version = []string{"v1.9.0", "v1.10.0", ""}[i%3]
		status := &linkv1.ObjectStatus{
			Key: wire.Key(kinds.OfPolicy(policy).Key(policy)), State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Unsupported: int32(nodes)}},
		}
		for n := range min(nodes, wire.MaxCauses) {
			cause := hubv1.Cause{Node: fmt.Sprint("node-", n), Reason: "Unsupported", Message: fmt.Sprintf("Docker on node-%d mirrors only docker.io", n)}
			status.Causes = append(status.Causes, &linkv1.Cause{Node: cause.Node, Reason: cause.Reason, Message: cause.Message})
			if len(policy.Status.Problems) < health.MaxProblems {
				policy.Status.Problems = append(policy.Status.Problems, hubv1.Problem{Cluster: spoke.Name, Cause: cause})
			}
		}
		reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: spoke.Name}}
		g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{status})).To(Succeed())
		objects = append(objects, spoke, reported)
	}
	return fleet.New("hub", objects...)
}

func problemsOf(o overview) string { return onlyProblems{o.Hub, o.Problems}.Text(output.Style{}) }

func TestEqualProblemsAreOneRow(t *testing.T) {
	g := NewWithT(t)
	for size, want := range map[[2]int]string{
		{1, 1}:   `edge-000 +node-0 +Unsupported +Docker on node-0`,
		{200, 1}: `edge-000, edge-001, edge-002 and 197 more +200 nodes +Unsupported +Docker on node-0`,
		{1, 200}: `edge-000 +node-0, node-1, node-2 and up to 197 more +Unsupported +Docker on NODE`,
		{20, 10}: `edge-000, edge-001, edge-002 and 17 more +60 to 200 nodes +Unsupported +Docker on NODE`,
	} {
		g.Expect(problemsOf(newOverview(dockerFleet(g, size[0], size[1])))).To(MatchRegexp(`^PROBLEM WITH.*\nregistrypolicy/mirror +` + want + ` mirrors only docker.io\n$`))
	}
	g.Expect(newOverview(dockerFleet(g, 200, 1)).Text(output.Style{Wide: true})).To(MatchRegexp(`mirror +edge-199 +node-0 `))
}

func TestClustersThatAreOfflineForOneCauseAreOneRow(t *testing.T) {
	var spokes []client.Object
	for i, cause := range []string{"EOF", "EOF", "revoked"} {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("edge-", i)}}
		spoke.Status.Conditions = []metav1.Condition{{
			Type: hubv1.ConnectedCondition, Status: metav1.ConditionFalse, Reason: "Disconnected", Message: fmt.Sprintf("disconnected at 2030-01-01T00:00:0%dZ: %s", i, cause),
		}}
		spokes = append(spokes, spoke)
	}
	NewWithT(t).Expect(problemsOf(newOverview(fleet.New("hub", spokes...)))).To(MatchRegexp(`\nspokes +edge-0, edge-1 .* at TIME: EOF\nspoke/edge-2 +edge-2 .*02Z: revoked\n$`))
}

func TestASelectorFindsProblemsForWhichAStatusHasNoRoom(t *testing.T) {
	g := NewWithT(t)
	m, selector := dockerFleet(g, 200, 1), &command.ClusterSelector{}
	g.Expect(selector.Set("number=199")).To(Succeed())
	o := newOverview(m)
	o.narrow(m, selector)
	g.Expect(o.Text(output.Style{})).To(And(MatchRegexp(`mirror +edge-199 +node-0 `), Not(ContainSubstring("edge-0")), Not(ContainSubstring("tuningpolicy/first"))))
}

func TestFailuresThatNoListNamesAreStillAProblem(t *testing.T) {
	g := NewWithT(t)
	m := dockerFleet(g, 200, 1)
	m.Policies[0].GetPolicyStatus().Clusters = &hubv1.ClusterCount{Failed: 30}
	g.Expect(problemsOf(newOverview(m))).To(ContainSubstring("it has failed on 30 clusters"))
}

func TestNoProblemsIsSaidOnlyOfARunningHub(t *testing.T) {
	g, m := NewWithT(t), fleet.New("hub")
	g.Expect(problemsOf(newOverview(m))).To(Equal("There are no problems.\n"))
	m.Hub.Running = metav1.ConditionFalse
	g.Expect(problemsOf(newOverview(m))).To(And(HavePrefix("Warning:"), Not(ContainSubstring("no problems"))))
}

func TestVersionsAreCountedNewestFirst(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newOverview(dockerFleet(g, 13, 0)).Text(output.Style{})).To(MatchRegexp(`CLUSTERS\nv1.10.0 +4 +edge-001, edge-004, edge-007 and 1 more\nv1.9.0 +5 .*\nunknown +4 `))
}

func TestTheHubsOwnCausesDoNotSeemToEndAtTen(t *testing.T) {
	g := NewWithT(t)
	m, selector := dockerFleet(g, 50, 0), &command.ClusterSelector{}
	status := m.Policies[0].GetPolicyStatus()
	for i := range health.MaxProblems {
		status.Problems = append(status.Problems, hubv1.Problem{Cluster: fmt.Sprintf("edge-%03d", i), Cause: hubv1.Cause{Reason: "Closed", Message: "its window is closed"}})
	}
	status.Clusters = &hubv1.ClusterCount{Selected: 50, Ready: 40, Waiting: 10}
	g.Expect(problemsOf(newOverview(m))).NotTo(ContainSubstring("no room"))

	status.Clusters = &hubv1.ClusterCount{Selected: 50, Waiting: 50}
	g.Expect(selector.Set("number=49")).To(Succeed())
	o := newOverview(m)
	o.narrow(m, selector)
	g.Expect(problemsOf(o)).To(ContainSubstring("it is not ready on 50 clusters, and its status has no room"))
}
