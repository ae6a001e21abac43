// Package fluidos imports the Solvers, Discoveries, Reservations and Flavors of a
// FLUIDOS node, in their forms from before 0.1 too.
package fluidos

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// Claims reports whether a kind is FLUIDOS's.
func Claims(kind schema.GroupKind) bool { return strings.HasSuffix(kind.Group, ".fluidos.eu") }

// results are the kinds that FLUIDOS's controllers write.
var results = map[string]string{
	"PeeringCandidate": "it is an offer that a search found; a Discovery or Solver finds those of Hubward's fleet",
	"Transaction":      "it is a step of a purchase from a FLUIDOS node; a Solver buys anew",
	"Contract":         "it records a purchase from a FLUIDOS node, which Hubward cannot take over; a Solver buys anew",
	"Allocation":       "it is a result of a Contract with a FLUIDOS node; a provider gets a new one for each purchase",
	"KnownCluster":     "it is a node that FLUIDOS has found; a cluster becomes known to Hubward by joining the hub",
}

var otherKinds = map[string]string{
	"Broker":           "clusters find each other through the hub; join each to it",
	"ServiceBlueprint": "Hubward lends capacity, and no services",
}

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	solvers := slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return o.Kind != "Solver" })
	// madeBySolver reports whether a Solver of the input has the step that makes o.
	madeBySolver := func(o *manifest.Object, step string) bool {
		name := manifest.Peek[string](o.At("spec", "solverID"))
		return slices.ContainsFunc(solvers, func(s *manifest.Object) bool {
			return s.Name == name && s.MayShareNamespace(o) && manifest.Peek[bool](s.At("spec", step))
		})
	}
	for _, o := range objects {
		switch {
		case o.Kind == "Discovery" && madeBySolver(o, "findCandidate"), o.Kind == "Reservation" && madeBySolver(o, "reserveAndBuy"):
			o.Dismiss("it is a result of the Solver that its solverID names, which makes its own")
		case results[o.Kind] != "":
			o.Dismiss("%s", results[o.Kind])
		case converters[o.Kind] == nil:
			o.LeaveOut("%s", cmp.Or(otherKinds[o.Kind], "FLUIDOS has no such kind"))
		case !isSlice(o.At("spec")):
			o.LeaveOut("it is for a VM, a service or a sensor, and Hubward lends only what FLUIDOS calls a K8Slice")
		default:
			converters[o.Kind](o)
		}
	}
}

var converters = map[string]func(*manifest.Object){
	"Solver": convertSolver, "Discovery": convertDiscovery, "Reservation": convertReservation, "Flavor": convertFlavor, "Flavour": convertFlavor,
}

// isSlice takes a spec's type of flavor, wherever its kind and release have that.
func isSlice(spec manifest.Field) bool {
	for _, path := range [][]string{{"selector", "flavorType"}, {"selector", "type"}, {"configuration", "type"}, {"flavorType", "typeIdentifier"}, {"type"}} {
		if name := manifest.Take[string](spec.At(path...)); !slices.Contains([]string{"", "K8Slice", "k8s-fluidos"}, name) {
			return false
		}
	}
	return true
}
