package render

import (
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/source"
)

// Pins returns the revision's pins.
func (r *Renderer) Pins() source.Pins { return r.pins }

// Source returns the chart or artifact that a spoke needs for the revision, or nil.
func (r *Renderer) Source(spoke *hubv1.Spoke) *source.Ref {
	if !r.kind.IsBundle || r.broken != nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	v, _ := r.variantFor(spoke)
	return v.source
}

// resolveSource fills in a bundle's variant: what it needs fetched, and the digest.
func (r *Renderer) resolveSource(v *variant) {
	var ref *source.Ref
	spec, err := r.kind.EditBundle(v.spec, func(spec *spokev1.BundleSpec) {
		var digest string
		if ref = source.Of(spec); ref != nil {
			digest = r.pins[ref.ID()].Digest
		}
		source.Resolve(spec, digest)
	})
	if v.spec = spec; err != nil {
		v.fault = r.invalidOverrides(err)
	}
	if ref == nil {
		return
	}
	if strings.Contains(ref.ID(), Opening) {
		v.fault = fault(reasons.InvalidPlaceholder, "the address %s can have no placeholder; give clusters another source with an override", ref.Address())
		return
	}
	v.source = ref
	switch pin := r.pins[ref.ID()]; {
	case pin.Digest != "":
	case pin.Error != "":
		v.fault = fault(reasons.SourceFailed, "%s", pin.Error)
	default:
		v.fault = fault(reasons.SourcePending, "the hub is fetching %s", ref.Address())
	}
}
