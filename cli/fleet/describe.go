package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/kinds"
)

// Description is one cluster in full.
type Description struct {
	Hub liveness.Status `json:"hub"`
	Spoke
	CreatedAt metav1.Time `json:"createdAt"`

	// Stream is its latest, if it has had one.
	Stream   hubv1.Stream `json:"stream,omitzero"`
	Policies []Placed     `json:"policies"`
	Market
	Problems []Problem `json:"problems"`
}

// Placed is where the cluster stands with one policy that is placed on it.
type Placed struct {
	Policy string       `json:"policy"`
	Object string       `json:"object"`
	State  health.State `json:"standing"`
}

// Describe has all of the cluster's problems, of which a policy's status may
// name none.
func (c *Cluster) Describe(ctx context.Context) (Description, error) {
	report := c.Reports[c.Spoke.Name]
	d := Description{
		Hub: c.Hub, Spoke: c.spoke(c.Spoke), CreatedAt: c.Spoke.CreationTimestamp, Stream: report.Stream,
		Policies: []Placed{}, Market: c.market(c.Spoke.Name), Problems: []Problem{},
	}
	note := func(key kinds.Key, causes []hubv1.Cause) {
		for _, cause := range causes {
			if problem := (Problem{With: ObjectName(key), Cause: cause}); !slices.Contains(d.Problems, problem) {
				d.Problems = append(d.Problems, problem)
			}
		}
	}
	for _, problem := range report.Problems {
		note(kinds.Key(problem.ObjectReference), problem.Causes)
	}
	for _, key := range slices.SortedFunc(slices.Values(c.Catalog.Keys()), kinds.Key.Compare) {
		policy := c.Catalog.Policy(key)
		for _, target := range c.Targets(policy) {
			verdict, err := c.Judge(ctx, policy, target)
			if err != nil {
				return d, err
			}
			d.Policies = append(d.Policies, Placed{PolicyName(key), ObjectName(target.Key), c.Shown(verdict.State)})
			// The connection is described once.
			if verdict.State != health.Unreachable {
				note(target.Key, verdict.Causes)
			}
		}
	}
	return d, nil
}

// Text returns the facts, and then a table for each list.
func (d Description) Text(style output.Style) string {
	var facts output.Table
	facts.Add("Name:", d.Name)
	facts.Add("Labels:", labels.Set(d.Labels).String())
	facts.Add("Created:", moment(d.CreatedAt))
	facts.Add("Connected:", string(d.Connected))
	if d.Connected == metav1.ConditionTrue {
		facts.Add("Since:", moment(d.Stream.OpenedAt)+", to "+d.Stream.Replica)
	} else {
		facts.Add("Why not:", strings.TrimSuffix(d.Reason+": "+d.Message, ": "))
	}
	facts.Add("Last seen:", d.lastSeen(moment))
	facts.Add("Hubward:", d.Version)
	facts.Add("Kubernetes:", d.KubernetesVersion)
	if d.Certificate != nil {
		facts.Add("Certificate:", fmt.Sprintf("until %s, from the %s CA", moment(d.Certificate.ExpiresAt), strings.ToLower(string(d.Certificate.CA))))
	}
	n, title := d.Objects, "Objects:"
	if d.Hub.Stopped() {
		title = "Last reported:"
	}
	facts.Add(title, fmt.Sprintf("%d of %d ready, %d failed, %d paused, %d orphaned", n.Ready, n.Total, n.Failed, n.Paused, n.Orphaned))

	policies := output.Table{Header: "POLICY\tSTANDING\tOBJECT", Empty: "No policy is placed on it."}
	for _, p := range d.Policies {
		policies.Add(p.Policy, string(p.State), p.Object)
	}
	problems := output.Table{Header: "PROBLEM WITH\tNODE\tREASON\tMESSAGE", Empty: "It has reported no problem."}
	for _, p := range d.Problems {
		problems.Add(p.With, p.Node, p.Reason, p.Message)
	}
	return output.Sections(d.Hub.Warning(style), facts.Text(style), policies.Text(style), d.text(style), problems.Text(style))
}

func moment(t metav1.Time) string {
	return fmt.Sprintf("%s (%s)", t.UTC().Format(time.RFC3339), relative(t))
}
