// Package placement decides what each spoke should hold. The answer is a pure
// function of the hub's cache, so every replica gives the same one and nothing
// is stored for a pair of policy and cluster.
package placement

import (
	"cmp"
	"fmt"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Policy is a policy made ready for delivery. It is never modified.
type Policy struct {
	Object hubv1.Policy
	Key    kinds.Key

	// Seen is when the catalog first had the policy with this UID.
	Seen time.Time

	// Revisions are those that are stored, which the spec's may not be yet.
	Revisions []revision.Stored

	// Plan is nil if the policy is invalid.
	Plan *rollout.Plan

	invalid   *hubv1.Cause
	selection *render.Selection

	// renderers are by revision.
	renderers map[string]*render.Renderer
}

// compile prepares a policy, and takes over what its last version has rendered.
// The caller holds mu.
func (c *Catalog) compile(key kinds.Key, obj hubv1.Policy) *Policy {
	p := &Policy{Object: obj, Key: key, Seen: time.Now(), Revisions: c.revisions[key], renderers: map[string]*render.Renderer{}}
	if before := c.policies[key]; before != nil && before.Object.GetUID() == obj.GetUID() {
		p.Seen = before.Seen
	}
	kind, placement := kinds.Named(key.Kind), obj.GetPolicySpec().Placement
	var err error
	if p.selection, err = render.Select(placement.ClusterSelector, placement.ClusterNames); err != nil {
		return p.fail("InvalidPlacement", "spec.placement.clusterSelector: %v", err)
	}
	content, head, err := render.ContentOf(kind, obj)
	if err != nil {
		return p.fail("InvalidTemplate", "spec.template: %v", err)
	}
	if p.Plan, err = rollout.NewPlan(key.String(), obj, head, revision.HistoryOf(p.Revisions)); err != nil {
		return p.fail("InvalidRollout", "%v", err)
	}

	contents := map[string]render.Content{}
	for _, stored := range p.Revisions {
		contents[stored.Name] = stored.Content
	}
	contents[head] = content
	for name, content := range contents {
		if before := c.policies[key]; before != nil && before.renderers[name] != nil {
			p.renderers[name] = before.renderers[name]
		} else {
			p.renderers[name] = render.New(kind, content, cmp.Or(key.Namespace, c.namespace), c.shared)
		}
	}
	return p
}

func (p *Policy) fail(reason, format string, args ...any) *Policy {
	p.Plan, p.invalid = nil, &hubv1.Cause{Reason: reason, Message: fmt.Sprintf(format, args...)}
	return p
}

// WithPlan returns the policy as it will be once a plan is recorded.
func (p *Policy) WithPlan(plan *rollout.Plan) *Policy {
	next := *p
	next.Plan = plan
	return &next
}

// Fault says why the spec can be delivered nowhere, if that is so.
func (p *Policy) Fault() *hubv1.Cause {
	if p.invalid != nil {
		return p.invalid
	}
	return p.Head().Fault()
}

// Head returns the renderer of the spec's revision, of a policy that has a Plan.
func (p *Policy) Head() *render.Renderer { return p.renderers[p.Plan.Head] }

// Selects reports whether the policy is placed on the spoke.
func (p *Policy) Selects(spoke *hubv1.Spoke) bool {
	return p.selection != nil && p.selection.Has(spoke)
}

// Check returns the hash under which a spoke has or gets a revision, or why it cannot.
func (p *Policy) Check(revision string, spoke *hubv1.Spoke, held rollout.Observed) (uint64, *hubv1.Cause) {
	renderer := p.renderers[revision]
	if renderer == nil {
		return 0, &hubv1.Cause{Reason: "RevisionMissing", Message: "the hub has no ControllerRevision for " + revision}
	}
	result := renderer.Check(spoke)
	if result.Fault != nil {
		return 0, result.Fault
	}
	if result.UnkeyedHash != 0 && held.Hash == p.Plan.Stamp(revision, result.UnkeyedHash, held) {
		return held.Hash, nil // It has yet to be rekeyed.
	}
	return p.Plan.Stamp(revision, result.Hash, held), nil
}

// HasContent reports whether a hash is that of a revision's content for a spoke, as
// a policy without stages delivers it.
func (p *Policy) HasContent(revision string, spoke *hubv1.Spoke, hash uint64) bool {
	renderer := p.renderers[revision]
	if renderer == nil {
		return false
	}
	result := renderer.Check(spoke)
	return result.Fault == nil && hash != 0 && (hash == result.Hash || hash == result.UnkeyedHash)
}

// serve says what the rollout calls for on a selected spoke.
func (p *Policy) serve(spoke *hubv1.Spoke, held rollout.Observed) (Action, *linkv1.Apply) {
	order := p.Plan.Serve(spoke, held)
	if order.Withdraw {
		return Withdraw, nil
	}
	// What was delivered before the policy had stages names no revision. Under a
	// hash that does, it goes on following its labels and its Secrets.
	if stable := p.Plan.History.Stable(); order.Revision == "" && p.Plan.Staged() && held.Exists && p.HasContent(stable, spoke, held.Hash) {
		order.Revision = stable
	}
	renderer := p.renderers[order.Revision]
	if renderer == nil {
		return Keep, nil
	}
	apply, fault := renderer.Render(spoke)
	if fault != nil {
		return Keep, nil
	}
	apply.Key, apply.Hash = wire.Key(p.Key), p.Plan.Stamp(order.Revision, apply.GetHash(), held)
	return Apply, apply
}
