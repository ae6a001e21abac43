// Package placement decides what each spoke should hold. The answer is a pure
// function of the hub's cache, so every replica gives the same one and nothing
// is stored for a pair of policy and cluster.
package placement

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Policy is a policy that is compiled for delivery. It is never modified.
type Policy struct {
	Object hubv1.Policy
	Key    kinds.Key

	// Seen is when the catalog first had the policy with this UID.
	Seen time.Time

	// Revisions are the stored revisions. The spec's revision may not be among them yet.
	Revisions []revision.Stored

	// Spec names the spec's content. It differs from the Plan's Head once a Secret has changed.
	Spec string

	// Snapshots are by revision. There are none unless the policy stages its Secrets.
	Snapshots map[string]render.Snapshots

	// Plan is nil if the policy is invalid.
	Plan *rollout.Plan

	// Grants are those of its namespace.
	Grants Grants

	// Picks are the zero value unless it has placement.pick.
	Picks hubv1.Picks

	id        names.Digest
	invalid   *hubv1.Cause
	selection *render.Selection
	picked    sets.Set[string]

	// released has each leaving cluster, and whether its copy may go.
	released map[string]bool

	// renderers are by revision.
	renderers map[string]*render.Renderer
}

// compile prepares a policy, and takes over what its last version has rendered.
// The caller holds mu.
func (c *Catalog) compile(key kinds.Key, obj hubv1.Policy) *Policy {
	p := &Policy{Object: obj, Key: key, Seen: time.Now(), Revisions: c.revisions[key], Grants: c.granted[key.Namespace], id: key.ID()}
	p.setPicks(obj.GetPolicyStatus().Picks)
	if before := c.policies[key]; before != nil && before.Object.GetUID() == obj.GetUID() {
		p.Seen = before.Seen
	}
	kind, placement := kinds.Named(key.Kind), obj.GetPolicySpec().Placement
	var err error
	if p.selection, err = render.Select(placement.ClusterSelector, placement.ClusterNames); err != nil {
		return p.fail(reasons.InvalidPlacement, "spec.placement.clusterSelector: %v", err)
	}
	for i, preference := range ptr.Deref(placement.Pick, hubv1.Pick{}).Prefer {
		if _, err := render.Select(&preference.ClusterSelector, nil); err != nil {
			return p.fail(reasons.InvalidPlacement, "spec.placement.pick.prefer[%d].clusterSelector: %v", i, err)
		}
	}
	var content render.Content
	if content, p.Spec, err = render.ContentOf(kind, obj); err != nil {
		return p.fail(reasons.InvalidTemplate, "spec.template: %v", err)
	}
	if rollout.StagesSecrets(obj) {
		p.Snapshots = revision.SnapshotsOf(p.Revisions)
	}
	return c.withHead(p, p.storedHead(), content, nil, c.policies[key])
}

// withHead gives p its plan and its renderers, of which it takes over from before what it
// can. content and pins are those of the head, in case that is not stored yet.
func (c *Catalog) withHead(p *Policy, head string, content render.Content, pins source.Pins, before *Policy) *Policy {
	var err error
	if p.Plan, err = rollout.NewPlan(p.Key.String(), p.Object, head, revision.HistoryOf(p.Revisions)); err != nil {
		return p.fail(reasons.InvalidRollout, "%v", err)
	}
	revisions := map[string]revision.Stored{head: {Content: content, Pins: pins}}
	for _, stored := range p.Revisions {
		if stored.Name == head {
			stored.Content = content
		}
		revisions[stored.Name] = stored
	}
	p.renderers = map[string]*render.Renderer{}
	for name, r := range revisions {
		// An earlier revision does without its sources, so that a rollback always works.
		snapshots, needsLive := p.Snapshots[name], name == head
		if before != nil && before.renderers[name] != nil && before.renderers[name].RendersWith(r.Pins, snapshots, needsLive) {
			p.renderers[name] = before.renderers[name]
		} else {
			p.renderers[name] = render.New(kinds.Named(p.Key.Kind), r.Content, r.Pins, c.sharedNamespace(p), c.shared).WithSnapshots(snapshots, needsLive)
		}
	}
	return p
}

// sharedNamespace is where a policy's Secrets and ConfigMaps are.
func (c *Catalog) sharedNamespace(p *Policy) string { return cmp.Or(p.Key.Namespace, c.namespace) }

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
	return (p.picked == nil || p.picked.Has(spoke.Name)) && p.Matches(spoke)
}

// Matches reports whether the policy is placed on the spoke, or may pick it.
func (p *Policy) Matches(spoke *hubv1.Spoke) bool {
	return p.selection != nil && p.selection.Has(spoke) && p.IsGranted(spoke)
}

// Check returns the hash under which a spoke has or gets a revision, or why it cannot.
func (p *Policy) Check(revision string, spoke *hubv1.Spoke, observed rollout.Observed) (uint64, *hubv1.Cause) {
	renderer := p.renderers[revision]
	if renderer == nil {
		return 0, &hubv1.Cause{Reason: reasons.RevisionMissing, Message: "the hub has no ControllerRevision for " + revision}
	}
	result := renderer.Check(spoke)
	if fault := cmp.Or(result.Fault, unshared(renderer, spoke, observed)); fault != nil {
		return 0, fault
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

// ObservedRevision returns the revision that a cluster has, or the zero value if it has
// none or the hub cannot tell.
func (p *Policy) ObservedRevision(spoke *hubv1.Spoke, observed rollout.Observed) rollout.Revision {
	if !observed.Exists {
		return rollout.Revision{}
	}
	if has, known := p.Plan.RevisionOf(observed); known {
		return has
	}
	// Without stages a hash is of the content alone, which two revisions may share.
	var found rollout.Revision
	stable := p.Plan.History.Stable()
	for _, r := range p.Plan.History {
		if (found.Name == "" || found.Name != stable) && p.HasContent(r.Name, spoke, observed.Hash) {
			found = r
		}
	}
	return found
}

// CurrentRevision returns the revision whose present content a cluster has, or "" if there is none.
func (p *Policy) CurrentRevision(spoke *hubv1.Spoke, observed rollout.Observed) string {
	if p.Plan == nil {
		return ""
	}
	// The head may not be stored yet, and an earlier revision may have the same content.
	for _, revision := range []string{p.Plan.Serve(spoke, observed).Revision, p.Plan.Head, p.ObservedRevision(spoke, observed).Name} {
		if hash, fault := p.Check(revision, spoke, observed); fault == nil && hash == observed.Hash {
			return revision
		}
	}
	return ""
}

// serve says what the rollout calls for on a selected spoke.
func (p *Policy) serve(target Target, observed rollout.Observed) Decision {
	spoke, stable := target.Spoke, p.Plan.History.Stable()
	desired := p.Plan.Serve(spoke, observed)
	switch {
	case desired.Withdraw:
		return Withdraw.because("the policy's first revision is rolled back")
	case desired.Revision == "" && p.Plan.Staged() && observed.Exists && p.HasContent(stable, spoke, observed.Hash):
		// A hash from before the policy had stages names no revision. The cluster gets the same
		// content under a hash that does, so that it goes on following its labels and certificates.
		desired.Revision = stable
	case desired.Revision != "" && stable != "" && target.Window.Closed && (p.isRolledBack(spoke, observed) || (target.returning && !observed.Exists)):
		desired.Revision = stable // Only the way back may ignore the window, and not the next revision.
	}
	if p.renderers[desired.Revision] == nil {
		return Keep.because("the rollout has no revision for the cluster at present")
	}
	apply, fault := p.apply(desired.Revision, spoke, observed)
	if fault != nil {
		return Keep.because(fault.Message)
	}
	why := "the policy selects the cluster, which is due the newest revision"
	if desired.Revision != p.Plan.Head {
		why = "the newest revision has failed or not reached the cluster, which is due " + desired.Revision
	}
	return Decision{Action: Apply, Why: why, Apply: apply, SoakEndedAt: p.Plan.SoakEndedAt(spoke)}
}

// apply renders a revision that has a renderer, for the link.
func (p *Policy) apply(revision string, spoke *hubv1.Spoke, observed rollout.Observed) (*linkv1.Apply, *hubv1.Cause) {
	apply, fault := p.renderers[revision].Render(spoke)
	if fault = cmp.Or(fault, unshared(p.renderers[revision], spoke, observed)); fault == nil {
		apply.Key, apply.Hash = wire.Key(p.Key), p.Plan.Stamp(revision, apply.GetHash(), observed)
	}
	return apply, fault
}

// unshared keeps the snapshot of what is no longer shared from a cluster that has nothing yet.
func unshared(renderer *render.Renderer, spoke *hubv1.Spoke, observed rollout.Observed) *hubv1.Cause {
	if observed.Exists {
		return nil
	}
	return renderer.LostSource(spoke)
}
