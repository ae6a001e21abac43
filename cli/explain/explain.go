// Package explain is the command that says why one cluster has or lacks one policy,
// and what it gets. The hub's own code decides and renders; this package describes the result.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// explanation is about one policy and one cluster.
type explanation struct {
	Hub liveness.Status `json:"hub"`

	Policy   string `json:"policy"`
	Cluster  string `json:"cluster"`
	Selected bool   `json:"selected"`

	// Placement says why it is selected, or is not.
	Placement string `json:"placement"`

	// Picked says why a policy that has placement.pick has picked it, or has not.
	Picked string `json:"picked,omitempty"`

	// Objects has the policy's own object, and one for each namespace that the cluster lends
	// to the policy.
	Objects []object `json:"objects"`
}

// object is what becomes of the policy in one place.
type object struct {
	Name string `json:"name"`

	// State is empty where the policy is not placed.
	State health.State `json:"standing,omitempty"`

	// Action is Apply, Keep, Withdraw, Orphan or None, and Why says so in words.
	Action placement.Action `json:"action"`
	Why    string           `json:"why"`

	// Reported is the object's state in the cluster's last report, or Absent.
	Reported string        `json:"reported"`
	Causes   []hubv1.Cause `json:"causes,omitempty"`

	// Contents are a bundle's objects and their health.
	Contents *fleet.Contents `json:"contents,omitempty"`

	// reportsContents is true of a bundle that the cluster has.
	reportsContents bool

	// Gets is what the hub sends now. Next is what the policy's spec has for
	// the cluster, if that is held back.
	Gets *rendering `json:"gets,omitempty"`
	Next *rendering `json:"next,omitempty"`
}

// explain says why a cluster has or lacks a policy. It also answers for a deleted policy
// whose object the cluster still has.
func explain(ctx context.Context, c *fleet.Cluster, key kinds.Key) (explanation, error) {
	e := explanation{Hub: c.Hub, Policy: fleet.PolicyName(key), Cluster: c.Spoke.Name, Placement: "the hub has no such policy"}
	if err := c.CheckListed(kinds.Named(key.Kind)); err != nil {
		return e, err
	}
	policy := c.Catalog.Policy(key)
	left := reportedKeys(c, key)
	if policy == nil && len(left) == 0 {
		return e, fmt.Errorf("the hub has no %s, and %s has no such object; hubward status lists the policies", e.Policy, e.Cluster)
	}
	if policy != nil {
		view := c.Catalog.ViewOf(policy, c.Spoke)
		e.Placement = cmp.Or(whyNotGranted(policy, view), whyPlaced(policy.Object.GetPolicySpec().Placement, view))
		if changes := placement.DescribeRelabel(view.Labels, c.Spoke.Labels); changes != "" {
			e.Placement += "; it goes by the Spoke's earlier labels, since the brake has not let " + changes + " pass"
		}
		places, err := c.ReadPlaces(ctx, policy)
		if err != nil {
			return e, err
		}
		for _, place := range places {
			left = slices.DeleteFunc(left, func(k kinds.Key) bool { return k == place.Key })
			e.Selected, e.Objects = true, append(e.Objects, placed(c, policy, place))
		}
		if e.Selected && !policy.Matches(view) {
			e.Placement = "it provides one of spec.placement.contracts"
		}
		if policy.Pick() != nil && policy.Plan != nil && (policy.Matches(view) || policy.LeavingOf(e.Cluster) != nil) {
			e.Selected, e.Picked = policy.Matches(view), c.ExplainPick(policy, e.Cluster)
		}
	}
	for _, k := range left {
		// If the hub still sends an object there, it is for a policy of the same name in another
		// namespace.
		if object := unplaced(c, policy, k); object.Action != placement.Apply || k == key {
			e.Objects = append(e.Objects, object)
		}
	}
	if len(e.Objects) == 0 {
		e.Objects = []object{unplaced(c, policy, key)}
	}
	return e, nil
}

// reportedKeys returns where the cluster has an object for a policy: under its own key,
// and in the namespaces that it lends to the policy's.
func reportedKeys(c *fleet.Cluster, key kinds.Key) []kinds.Key {
	keys := []kinds.Key{key}
	for _, contract := range c.Contracts {
		if slices.Contains(contract.Spec.FunctionNamespaces, key.Namespace) {
			keys = append(keys, key.Bought(contract.Name))
		}
	}
	return slices.DeleteFunc(keys, func(k kinds.Key) bool { return !c.Observed(c.Spoke.Name, k).Exists })
}

func placed(c *fleet.Cluster, policy *placement.Policy, place fleet.Place) object {
	decision := c.Catalog.Explain(place.Key, c.Spoke, c.Observed(c.Spoke.Name, place.Key))
	action := decision.Action
	o := newObject(c, place.Key, action)
	o.State, o.Causes = c.Shown(place.State), place.Causes
	if policy.Plan == nil || place.Fault != nil {
		o.Why = "sends nothing, because of the problem below"
		return o
	}
	desired := policy.Plan.Serve(place.Spoke, c.Observed(c.Spoke.Name, place.Key))
	o.Why = cmp.Or(whyWaiting(decision, place.State), whyServed(policy, action, desired, place.State))
	if action == placement.Apply {
		o.Gets = newRendering(c, policy, revisionOf(policy, desired), decision.Apply)
	} else if place.State == fleet.Unknown {
		o.Action = placement.Action(fleet.Unknown)
	}
	if o.Gets == nil || o.Gets.Revision != policy.Plan.Head {
		if head, fault := policy.Head().Render(place.Spoke); fault == nil {
			o.Next = newRendering(c, policy, policy.Plan.Head, head)
		}
	}
	return o
}

func unplaced(c *fleet.Cluster, policy *placement.Policy, key kinds.Key) object {
	observed := c.Observed(c.Spoke.Name, key)
	decision := c.Catalog.Explain(key, c.Spoke, observed)
	o := newObject(c, key, decision.Action)
	o.Causes = c.Entry(c.Spoke.Name, key).Causes
	if o.Why = "sends nothing"; observed.Exists {
		o.Why = cmp.Or(whyWaiting(decision, ""), whyMoving(policy, c.Spoke.Name), whyLeft(policy, decision.Action))
	}
	return o
}

func newObject(c *fleet.Cluster, key kinds.Key, action placement.Action) object {
	o := object{Name: fleet.ObjectName(key), Action: action, Reported: "Absent"}
	if c.Observed(c.Spoke.Name, key).Exists {
		o.Reported = cmp.Or(stateNames[c.Entry(c.Spoke.Name, key).GetState()], "Progressing")
		o.Contents, o.reportsContents = c.Contents(c.Spoke.Name, key), kinds.Named(key.Kind).IsBundle
	} else if action != placement.Apply {
		o.Action = "None"
	}
	return o
}
