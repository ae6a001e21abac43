package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Unknown is the standing of a policy whose Secrets the user may not read, and of
// every policy while the hub is not running.
const Unknown health.State = "Unknown"

// Cluster is one Spoke, with the hub's own code to say what it should hold.
type Cluster struct {
	*Snapshot

	Spoke   *hubv1.Spoke
	Catalog *placement.Catalog
	Entries map[names.Digest]report.Entry

	hub          client.Client
	hubNamespace string
	inputs       Inputs
}

// ReadCluster reads all that bears on one Spoke.
func ReadCluster(ctx context.Context, hub Hub, hubNamespace, name string) (*Cluster, error) {
	s, err := Read(ctx, hub, client.MatchingFields{metav1.ObjectNameField: name})
	if err != nil {
		return nil, err
	}
	if len(s.Spokes) == 0 {
		return nil, fmt.Errorf("the hub has no Spoke %q; hubward status lists those that it has", name)
	}
	c := &Cluster{Snapshot: s, Spoke: &s.Spokes[0], Catalog: placement.NewCatalog(hubNamespace), hub: hub, hubNamespace: hubNamespace}
	if c.Entries, err = report.Entries(new(s.Reports[name])); err != nil {
		return nil, err
	}
	if c.inputs, err = s.Inputs(ctx, hub, hubNamespace); err != nil {
		return nil, err
	}
	c.Catalog.Add(c.inputs.Objects...)
	return c, nil
}

// Held returns what the cluster last reported to have under a key.
func (c *Cluster) Held(key kinds.Key) rollout.Observed {
	entry := c.Entries[key.ID()]
	return rollout.Observed{Exists: entry.PackedHolding != nil, Hash: entry.GetHash()}
}

// Targets returns a policy's places on this cluster: its own, and those in
// namespaces that it lends.
func (c *Cluster) Targets(policy *placement.Policy) []placement.Target {
	return slices.DeleteFunc(c.Catalog.Targets(policy), func(t placement.Target) bool { return t.Cluster != c.Spoke.Name })
}

// SharedNamespace returns where a policy's Secrets and ConfigMaps come from.
func (c *Cluster) SharedNamespace(policy *placement.Policy) string {
	return cmp.Or(policy.Key.Namespace, c.hubNamespace)
}

// Shown returns a standing as far as it can be told, which is not at all from the
// reports that a stopped hub has left.
func (c *Cluster) Shown(standing health.State) health.State {
	if c.Hub.Stopped() {
		return Unknown
	}
	return standing
}

// Judge returns the leader's verdict on one target. That compares hashes, so the
// Secrets that go there are read, with the key that hashes them, and no others.
func (c *Cluster) Judge(ctx context.Context, policy *placement.Policy, target placement.Target) (health.Evaluation, error) {
	namespace, entry := c.SharedNamespace(policy), c.Entries[target.Key.ID()]
	unknown := health.Evaluation{State: Unknown, Causes: append(slices.Clone(entry.Causes), hubv1.Cause{
		Reason: "Forbidden", Message: "you may not read the Secrets or ConfigMaps in " + namespace + " that the policy names, or the hub's Secret " + names.DigestKeySecret + ", so see the policy's status",
	})}
	if policy.Plan != nil && target.Fault == nil {
		// A suspended policy is judged by its spec, though nothing is sent.
		head, _ := policy.Head().Render(c.Spoke)
		_, sent := c.Catalog.Decide(target.Key, c.Spoke, c.Held(target.Key))
		var needed []client.Object
		for _, attachment := range slices.Concat(head.GetAttachments(), sent.GetAttachments()) {
			needed = append(needed, StandIn(attachment.GetKind(), &metav1.ObjectMeta{Namespace: namespace, Name: attachment.GetName()}))
		}
		if len(needed) > 0 {
			needed = append(needed, StandIn("Secret", &metav1.ObjectMeta{Namespace: c.hubNamespace, Name: names.DigestKeySecret}))
		}
		for _, shared := range needed {
			if err := c.hub.Get(ctx, client.ObjectKeyFromObject(shared), shared); apierrors.IsForbidden(err) {
				return unknown, nil
			} else if client.IgnoreNotFound(err) != nil {
				return health.Evaluation{}, fmt.Errorf("reading %s, on which the verdict depends: %w", client.ObjectKeyFromObject(shared), err)
			}
			c.Catalog.Add(shared)
		}
	}
	verdict := health.Evaluator(policy)(target, entry)
	if c.inputs.Blind.Has(namespace) && slices.ContainsFunc(verdict.Causes, func(cause hubv1.Cause) bool { return cause.Reason == render.ReasonNotShared }) {
		return unknown, nil
	}
	return verdict, nil
}
