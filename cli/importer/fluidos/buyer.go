package fluidos

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// These are constants of FLUIDOS, and fields in Hubward.
const (
	contractLength = 365 * 24 * time.Hour
	solverTimeout  = 5 * time.Minute
)

const (
	intentAnnotation = "fluidos.eu/intent-id"
	nodeIDLabel      = "fluidos.eu/node-id"

	whyNoSolverID = "Hubward links a Solver to what it makes by itself"
)

func convertSolver(o *manifest.Object) {
	spec, solver := o.At("spec"), newSolver()
	solver.Spec.Selector, solver.Spec.Request = readSelector(spec.At("selector"))
	if intent := manifest.Take[string](spec.At("intentID")); intent != "" {
		solver.Annotations = map[string]string{intentAnnotation: intent}
	}
	if !manifest.Take[bool](spec.At("findCandidate")) {
		spec.At("findCandidate").Note("a Solver always looks for candidates, which costs nothing")
	}
	purchase(&solver.Spec, spec.At("reserveAndBuy"))
	for _, spelling := range []string{"establishPeering", "enstablishPeering"} {
		spec.At(spelling).Drop("there is no Liqo peering or virtual node; a purchase gives a namespace on the provider, and a kubeconfig for it")
	}
	o.Produce(solver, "")
}

func convertDiscovery(o *manifest.Object) {
	spec, discovery := o.At("spec"), &spokev1.Discovery{}
	discovery.Spec.Selector, _ = readSelector(spec.At("selector"))
	discovery.Spec.Subscribe = manifest.Take[bool](spec.At("subscribe"))
	spec.At("solverID").Dismiss(whyNoSolverID)
	o.Produce(discovery, "")
}

// convertReservation makes a Solver that buys only from the same seller. A
// Reservation would have to name a candidate that no Discovery has found yet.
func convertReservation(o *manifest.Object) {
	spec, solver := o.At("spec"), newSolver()
	seller := spec.At("seller", "nodeID")
	id := manifest.Take[string](seller)
	if id == "" || len(validation.IsValidLabelValue(id)) > 0 {
		seller.Refuse("must be the ID of a FLUIDOS node")
	}
	solver.Spec.Selector.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{nodeIDLabel: id}}
	o.At().Note("becomes a Solver that takes offers only from its seller; give that cluster's Spoke on the hub the label %s=%s", nodeIDLabel, id)

	amounts, old := spec.At("configuration", "data"), spec.At("partition").Present()
	if old {
		amounts = spec.At("partition")
	}
	solver.Spec.Selector.Architecture = manifest.Take[string](amounts.At("architecture"))
	solver.Spec.Request = readAmounts(amounts, old)
	solver.Spec.Selector.Piece = onOneNode(solver.Spec.Request)

	if !manifest.Take[bool](spec.At("reserve")) {
		spec.At("purchase").Dismiss("without reserve, FLUIDOS buys nothing")
	} else if !spec.At("purchase").Set() {
		spec.At("reserve").Warn("dropped: a Solver holds nothing until it buys; for a hold, make a Reservation of one of its candidates")
	}
	purchase(&solver.Spec, spec.At("purchase"))

	spec.At("solverID").Dismiss(whyNoSolverID)
	spec.At("peeringCandidate").Dismiss("the Solver finds the seller's offers anew")
	spec.At("seller").Dismiss("of all this only nodeID is needed, since the hub knows each cluster by its certificate")
	spec.At("buyer").Dismiss("the buyer is the cluster that this is applied on")
	spec.At("ingressTelemetryEndpoint").Drop("a provider sends no telemetry")
	o.Produce(solver, names.Joined(o.Name, "reservation"))
}

func newSolver() *spokev1.Solver {
	return &spokev1.Solver{Spec: spokev1.SolverSpec{Timeout: metav1.Duration{Duration: solverTimeout}}}
}

func purchase(spec *spokev1.SolverSpec, wanted manifest.Field) {
	switch {
	case !manifest.Take[bool](wanted):
	case spec.Request.Cpu().IsZero() || spec.Request.Memory().IsZero():
		wanted.Warn("dropped, so the Solver only searches: a purchase needs amounts of cpu and memory, where FLUIDOS took all of a flavor; set request and purchase")
	default:
		spec.Purchase, spec.Duration.Duration = true, contractLength
		wanted.Note("applying the Solver buys anew, for a year as in FLUIDOS; shorten its duration if a provider's maxDuration is less")
	}
}

// onOneNode returns what must fit on one node, since a slice is part of one.
func onOneNode(request corev1.ResourceList) corev1.ResourceList {
	piece := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount, ok := request[name]; ok {
			piece[name] = amount
		}
	}
	if len(piece) == 0 {
		return nil
	}
	return piece
}
