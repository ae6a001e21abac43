package status

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// namedInRow is how many clusters or nodes a row names before it counts them.
const namedInRow = 3

// problem is one cause, and what it is a problem with.
type problem struct {
	With    string `json:"with"`
	Cluster string `json:"cluster,omitempty"`
	hubv1.Cause

	// UnnamedNodes counts the cluster's further failed or unsupported nodes, for whose causes its
	// report has no room.
	UnnamedNodes int `json:"unnamedNodes,omitempty"`
}

// linkProblems returns what is wrong with the link of a cluster that is connected.
func linkProblems(m *fleet.Model, spoke *hubv1.Spoke) []problem {
	tunnel := condition(m, spoke.Status.Conditions, hubv1.TunnelOpenCondition, spoke.Generation)
	if tunnel.Status != metav1.ConditionFalse {
		return nil
	}
	return []problem{{With: "spoke/" + spoke.Name, Cluster: spoke.Name, Cause: hubv1.Cause{Reason: tunnel.Reason, Message: tunnel.Message}}}
}

// policyProblems returns the causes on a policy's clusters. Its status has room for only a few, so
// when that is full, the rest come from the clusters' reports.
func policyProblems(m *fleet.Model, policy hubv1.Policy) (problems []problem) {
	key, status := kinds.OfPolicy(policy).Key(policy), policy.GetPolicyStatus()
	with, failed := fleet.PolicyName(key), sets.New[string]()
	for _, found := range status.Problems {
		problems = append(problems, problem{With: with, Cluster: found.Cluster, Cause: found.Cause})
	}
	isFull := len(status.Problems) >= health.MaxProblems
	for _, spoke := range m.Catalog.Spokes() {
		isHere := func(p problem) bool { return p.Cluster == spoke.Name }
		isNamed := slices.ContainsFunc(problems[:len(status.Problems)], isHere)
		if !isFull && !isNamed {
			continue
		}
		entry := m.Entry(spoke.Name, key)
		if entry.GetState() == linkv1.State_STATE_FAILED || isNamed && len(entry.Causes) == 0 {
			failed.Insert(spoke.Name)
		}
		for i, cause := range entry.Causes {
			p := problem{With: with, Cluster: spoke.Name, Cause: cause}
			at := slices.Index(problems[:len(status.Problems)], p)
			if at < 0 && isFull && !fleet.IsLeftover(cause) {
				at, problems = len(problems), append(problems, p)
			}
			if at >= 0 && i == wire.MaxCauses-1 && cause.Node != "" {
				problems[at].UnnamedNodes = countUnnamed(entry.GetNodes(), entry.Causes)
			}
		}
	}
	if !isFull || status.Clusters == nil {
		return problems
	}
	const noRoom = ", and its status has no room for every cause; see hubward describe spoke"
	// No report has the causes that the hub finds itself, such as a closed window.
	hubsOwn := slices.IndexFunc(status.Problems, func(p hubv1.Problem) bool { return !slices.Contains(m.Entry(p.Cluster, key).Causes, p.Cause) })
	named := output.GroupBy(status.Problems, func(p hubv1.Problem) string { return p.Cluster })
	switch unready := status.Clusters.Selected - status.Clusters.Ready; {
	case int(status.Clusters.Failed) > len(failed):
		problems = append(problems, problem{With: with, Cause: hubv1.Cause{Reason: reasons.ClustersFailed, Message: "it has failed on " + text.Count(status.Clusters.Failed, "cluster") + noRoom}})
	case hubsOwn >= 0 && int(unready) > len(named):
		problems = append(problems, problem{With: with, Cause: hubv1.Cause{Reason: status.Problems[hubsOwn].Reason, Message: "it is not ready on " + text.Count(unready, "cluster") + noRoom}})
	}
	return problems
}

func countUnnamed(counts []*linkv1.NodeCount, causes []hubv1.Cause) (unnamed int) {
	for _, count := range counts {
		unnamed += int(count.GetFailed() + count.GetUnsupported())
	}
	for _, cause := range causes {
		if cause.Node != "" {
			unnamed--
		}
	}
	return max(unnamed, 0)
}

// general returns a problem without what differs between the clusters and nodes that share it.
func (p problem) general() problem {
	with := p.With
	if strings.HasPrefix(with, "spoke/") {
		with = "spokes"
	}
	return problem{With: with, Cause: hubv1.Cause{Reason: p.Reason, Message: output.Generalize(p.Message, p.Cluster, p.Node)}}
}

// problemTable has a row for each group of equal problems, or in a wide style for each problem.
func problemTable(problems []problem, style output.Style) output.Table {
	table := output.Table{Header: "PROBLEM WITH\tCLUSTER\tNODE\tREASON\tMESSAGE"}
	key := problem.general
	if style.Wide {
		key = func(p problem) problem { return p }
	}
	for _, group := range output.GroupBy(problems, key) {
		shown, clusters, unnamed := group[0], sets.New[string](), 0
		var nodes []string
		for _, p := range group {
			if p.With != group[0].With {
				shown.With = p.general().With
			}
			if p.Message != group[0].Message {
				shown.Message = p.general().Message
			}
			if p.Node != "" {
				nodes = append(nodes, p.Node)
			}
			clusters.Insert(p.Cluster)
			unnamed += p.UnnamedNodes
		}
		table.Add(shown.With, text.Some(sets.List(clusters.Delete("")), namedInRow), describeNodes(nodes, unnamed, len(clusters)), shown.Reason, shown.Message)
	}
	return table
}

// describeNodes says "up to" of the unnamed ones, because their causes may be others.
func describeNodes(named []string, unnamed, clusters int) string {
	switch {
	case len(named) == 0:
		return ""
	case clusters == 1 && unnamed == 0:
		return strings.Join(named, ", ")
	case clusters == 1:
		return fmt.Sprintf("%s and up to %d more", strings.Join(named, ", "), unnamed)
	case unnamed == 0:
		return text.Count(len(named), "node")
	default:
		return fmt.Sprintf("%d to %d nodes", len(named), len(named)+unnamed)
	}
}
