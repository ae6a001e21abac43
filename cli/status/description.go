package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/kinds"
)

// description is what `hubward describe` prints.
type description struct {
	Hub liveness.Status `json:"hub"`
	spokeRow
	CreatedAt metav1.Time `json:"createdAt"`

	// Stream is the cluster's latest stream, if it has had one.
	Stream   hubv1.Stream `json:"stream,omitzero"`
	Policies []placeRow   `json:"policies"`
	market
	Problems []problem `json:"problems"`
}

// placeRow is the state of one policy on the cluster.
type placeRow struct {
	Policy string       `json:"policy"`
	Object string       `json:"object"`
	State  health.State `json:"standing"`
}

// describe lists all of the cluster's problems. A policy's status has room for only a
// few, and may name none of this cluster's.
func describe(ctx context.Context, c *fleet.Cluster) (description, error) {
	report := c.Report(c.Spoke.Name)
	d := description{
		Hub: c.Hub, spokeRow: newSpokeRow(c.Model, c.Spoke), CreatedAt: c.Spoke.CreationTimestamp, Stream: report.Stream,
		Policies: []placeRow{}, market: newMarket(c.Model, c.Spoke.Name), Problems: []problem{},
	}
	d.Problems = append(d.Problems, linkProblems(c.Model, c.Spoke)...)
	addProblems := func(key kinds.Key, causes []hubv1.Cause) {
		for _, cause := range causes {
			if p := (problem{With: fleet.ObjectName(key), Cause: cause}); !slices.Contains(d.Problems, p) {
				d.Problems = append(d.Problems, p)
			}
		}
	}
	for _, reported := range report.Problems {
		addProblems(kinds.Key(reported.ObjectReference), reported.Causes)
	}
	for _, policy := range c.SortedPolicies() {
		places, err := c.ReadPlaces(ctx, policy)
		if err != nil {
			return d, err
		}
		for _, p := range places {
			d.Policies = append(d.Policies, placeRow{fleet.PolicyName(policy.Key), fleet.ObjectName(p.Key), c.Shown(p.State)})
			// An unreachable place's cause is the connection, which has lines of its own.
			if p.State != health.Unreachable {
				addProblems(p.Key, p.Causes)
			}
		}
	}
	return d, nil
}

// Text returns the facts, and then a table for each list.
func (d description) Text(style output.Style) string {
	var facts output.Table
	facts.Add("Name:", d.Name)
	facts.Add("Labels:", labels.Set(d.Labels).String())
	facts.Add("Created:", timestamp(d.CreatedAt))
	facts.Add("Connected:", string(d.Connected))
	if d.Connected != metav1.ConditionTrue {
		facts.Add("Why not:", strings.TrimSuffix(d.Reason+": "+d.Message, ": "))
	} else if d.Stream.Replica != "" {
		facts.Add("Since:", timestamp(d.Stream.OpenedAt)+", to "+d.Stream.Replica)
	}
	if d.Scheduling != "" {
		facts.Add("Scheduling:", d.Scheduling)
	}
	if c := d.Capacity; c != nil {
		facts.Add("Nodes:", fmt.Sprintf("%d (%s), with %s CPU and %s of memory free", c.Nodes, strings.Join(c.Architectures, ", "), c.Free.Cpu(), c.Free.Memory()))
	}
	facts.Add("Last seen:", d.lastSeen(timestamp))
	facts.Add("Hubward:", d.Version)
	facts.Add("Kubernetes:", d.KubernetesVersion)
	if d.Certificate != nil {
		facts.Add("Certificate:", fmt.Sprintf("until %s, from the %s CA", timestamp(d.Certificate.ExpiresAt), strings.ToLower(string(d.Certificate.CA))))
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

func timestamp(t metav1.Time) string {
	return fmt.Sprintf("%s (%s)", t.UTC().Format(time.RFC3339), relative(t))
}
