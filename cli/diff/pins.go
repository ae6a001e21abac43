package diff

import (
	"cmp"
	"context"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
)

// unknownDigest is pinned for a source that cannot be fetched, so that the spec still renders.
var unknownDigest = "sha256:" + strings.Repeat("0", 64)

// pinner renders a policy's spec as the hub will, once that has fetched and pinned its sources.
type pinner struct {
	*forecast

	catalog *placement.Catalog
	policy  *placement.Policy

	// renderers are by the ID of the source that each has a pin for.
	renderers map[string]*render.Renderer
}

func (f *forecast) pinner(catalog *placement.Catalog, policy *placement.Policy) *pinner {
	return &pinner{forecast: f, catalog: catalog, policy: policy, renderers: map[string]*render.Renderer{}}
}

// settle returns an outcome that no longer waits for the hub to fetch a source.
func (p *pinner) settle(ctx context.Context, o outcome, cluster string) outcome {
	if !o.pending {
		return o
	}
	spoke := p.catalog.ViewOf(p.policy, p.catalog.Spoke(cluster))
	ref := *p.policy.Head().Source(spoke)
	if p.renderers[ref.ID()] == nil {
		pin := source.Pin{Digest: unknownDigest}
		if err := p.sources.allowedFor(p.policy.Key).Check(ref); err != nil {
			pin = source.Pin{Error: err.Error()}
		} else if archive, err := p.sources.archive(ctx, p.policy, ref); err == nil {
			pin.Digest = source.Digest(archive)
		}
		p.renderers[ref.ID()] = p.renderer(p.policy, p.policy.Head().Content(), source.Pins{ref.ID(): pin})
	}
	apply, fault := p.renderers[ref.ID()].Render(spoke)
	if fault != nil {
		return failed(fault)
	}
	return outcome{spec: string(apply.GetSpec()), origin: originOf(&ref)}
}

func (f *forecast) renderer(policy *placement.Policy, content render.Content, pins source.Pins) *render.Renderer {
	return render.New(kinds.Named(policy.Key.Kind), content, pins, cmp.Or(policy.Key.Namespace, f.after.Namespace()), f.shared)
}

// stableRenderer returns the renderer of a bundle policy's last good revision, or nil. Clusters keep
// that while the hub cannot fetch a later one's source.
func (f *forecast) stableRenderer(policy *placement.Policy) *render.Renderer {
	for _, stored := range policy.Revisions {
		if stored.Name == policy.Plan.History.Stable() && kinds.Named(policy.Key.Kind).IsBundle {
			return f.renderer(policy, stored.Content, stored.Pins)
		}
	}
	return nil
}

func failed(fault *hubv1.Cause) outcome {
	return outcome{fault: fault.Message, pending: fault.Reason == reasons.SourcePending}
}
