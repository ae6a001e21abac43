// Package placement decides what each spoke should hold. The answer is a pure
// function of the hub's cache, so every replica gives the same one and nothing
// is stored for a pair of policy and cluster.
package placement

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
)

// Policy is a policy that is compiled for delivery. It is never modified.
type Policy struct {
	Object hubv1.Policy
	Key    kinds.Key

	// Seen is when the catalog first had the policy with this UID.
	Seen time.Time

	// Revisions are the stored revisions. The spec's revision may not be among them yet.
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
		return p.fail(reasons.InvalidPlacement, "spec.placement.clusterSelector: %v", err)
	}
	content, head, err := render.ContentOf(kind, obj)
	if err != nil {
		return p.fail(reasons.InvalidTemplate, "spec.template: %v", err)
	}
	if p.Plan, err = rollout.NewPlan(key.String(), obj, head, revision.HistoryOf(p.Revisions)); err != nil {
		return p.fail(reasons.InvalidRollout, "%v", err)
	}

	contents := map[string]render.Content{}
	for _, stored := range p.Revisions {
		contents[stored.Name] = stored.Content
	}
	contents[head] = content
	pins := pinsOf(p.Revisions)
	for name, content := range contents {
		if before := c.policies[key]; before != nil && before.renderers[name] != nil && maps.Equal(before.renderers[name].Pins(), pins[name]) {
			p.renderers[name] = before.renderers[name]
		} else {
			p.renderers[name] = render.New(kind, content, pins[name], cmp.Or(key.Namespace, c.namespace), c.shared)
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

// Fault returns the error that keeps the spec from every cluster, or nil.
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
func (p *Policy) Check(revision string, spoke *hubv1.Spoke, observed rollout.Observed) (uint64, *hubv1.Cause) {
	renderer := p.renderers[revision]
	if renderer == nil {
		return 0, &hubv1.Cause{Reason: reasons.RevisionMissing, Message: "the hub has no ControllerRevision for " + revision}
	}
	result := renderer.Check(spoke)
	if result.Fault != nil {
		return 0, result.Fault
	}
	if result.UnkeyedHash != 0 && observed.Hash == p.Plan.Stamp(revision, result.UnkeyedHash, observed) {
		return observed.Hash, nil // The cluster has the content under the unkeyed hash, which rekey will replace.
	}
	return p.Plan.Stamp(revision, result.Hash, observed), nil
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
func (p *Policy) serve(spoke *hubv1.Spoke, observed rollout.Observed) Decision {
	desired := p.Plan.Serve(spoke, observed)
	if desired.Withdraw {
		return Withdraw.because("the policy's first revision is rolled back")
	}
	// A hash from before the policy had stages names no revision. The cluster gets the same
	// content under a hash that does, so that it goes on following its labels and Secrets.
	if stable := p.Plan.History.Stable(); desired.Revision == "" && p.Plan.Staged() && observed.Exists && p.HasContent(stable, spoke, observed.Hash) {
		desired.Revision = stable
	}
	renderer := p.renderers[desired.Revision]
	if renderer == nil {
		return Keep.because("the rollout has no revision for the cluster at present")
	}
	apply, fault := renderer.Render(spoke)
	if fault != nil {
		return Keep.because(fault.Message)
	}
	apply.Key, apply.Hash = wire.Key(p.Key), p.Plan.Stamp(desired.Revision, apply.GetHash(), observed)
	why := "the policy selects the cluster, which is due the newest revision"
	if desired.Revision != p.Plan.Head {
		why = "the newest revision has failed or not reached the cluster, which is due " + desired.Revision
	}
	return Decision{Action: Apply, Why: why, Apply: apply}
}
