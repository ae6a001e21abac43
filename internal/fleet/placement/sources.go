package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
)

// Sources returns the charts and artifacts that a policy's clusters need for one of its
// revisions. Overrides can give them different ones.
func (c *Catalog) Sources(policy *Policy, revision string) []source.Ref {
	renderer := policy.renderers[revision]
	if renderer == nil {
		return nil
	}
	targets := []Target{{Spoke: &hubv1.Spoke{}}}
	if len(renderer.Content().Overrides) > 0 {
		targets = c.Targets(policy)
	}
	refs := map[string]source.Ref{}
	for _, target := range targets {
		if target.Spoke == nil {
			continue
		}
		if ref := renderer.Source(target.Spoke); ref != nil {
			refs[ref.ID()] = *ref
		}
	}
	return slices.Collect(maps.Values(refs))
}

// PinFor returns the pin under which one of a spoke's objects has an archive, in any
// revision. Without one, the archive is not the spoke's to download.
func (c *Catalog) PinFor(key kinds.Key, spoke *hubv1.Spoke, digest string) (source.Pin, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	policy := c.policyFor(key, spoke.Name)
	if spoke = c.viewOf(policy, spoke); policy == nil || (policy.Key == key && !policy.Selects(spoke) && !policy.stillServes(spoke)) {
		return source.Pin{}, false
	}
	var found source.Pin
	for _, renderer := range policy.renderers {
		if ref := renderer.Source(spoke); ref != nil && found.Error == "" && renderer.Pins()[ref.ID()].Digest == digest {
			found = renderer.Pins()[ref.ID()]
		}
	}
	return found, found.Digest != ""
}

// PinnedDigests returns the archives that any stored revision has pinned.
func (c *Catalog) PinnedDigests() sets.Set[string] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	digests := sets.New[string]()
	for _, revisions := range c.revisions {
		for _, stored := range revisions {
			for _, pin := range stored.Pins {
				digests.Insert(pin.Digest)
			}
		}
	}
	return digests
}

// pinsOf returns the pins of the revisions that have any.
func pinsOf(revisions []revision.Stored) map[string]source.Pins {
	pins := map[string]source.Pins{}
	for _, stored := range revisions {
		if len(stored.Pins) > 0 {
			pins[stored.Name] = stored.Pins
		}
	}
	return pins
}
