package nodestate

import (
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Change is a node's entry from one object, before and after. Either may be nil.
type Change struct {
	From, To *spokev1.NodeEntry
}

// IsNone reports whether the entry stays as it is.
func (c Change) IsNone() bool {
	return c.From == c.To || (c.From != nil && c.To != nil && c.From.Hash == c.To.Hash)
}

// Overlaps reports whether two changes concern one setting, and so must be made
// together. When a registry, a sysctl or the profile passes from one object to another,
// holding back only one change would leave the node with both entries, or with neither.
func (c Change) Overlaps(other Change) bool {
	return !c.IsNone() && !other.IsNone() &&
		(share(c.From, other.From) || share(c.From, other.To) || share(c.To, other.From) || share(c.To, other.To))
}

func share(a, b *spokev1.NodeEntry) bool {
	if a == nil || b == nil {
		return false
	}
	for key := range a.Sysctls {
		if _, ok := b.Sysctls[key]; ok {
			return true
		}
	}
	return (a.Profile != nil && b.Profile != nil) || slices.ContainsFunc(a.Registries, func(r spokev1.Registry) bool {
		return slices.ContainsFunc(b.Registries, func(other spokev1.Registry) bool { return r.Name == other.Name })
	})
}
