package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// ManagedAnnotation is "false" on a paused object: Hubward neither
	// overwrites nor deletes it until the annotation is gone.
	ManagedAnnotation = "hubward.dev/managed"

	// DeliveredLabel is "true" on every object that came from a hub.
	DeliveredLabel = "hubward.dev/delivered"

	// DeliveredAsAnnotation holds the kind and name under which an object was
	// delivered. Hubward changes no object that lacks it. A cluster's owner adds it to hand an object over.
	DeliveredAsAnnotation = "hubward.dev/delivered-as"

	// DeliveredToAnnotation holds the UID of kube-system on the cluster where a
	// delivered object was made. An object that somebody copied from another
	// cluster is theirs.
	DeliveredToAnnotation = "hubward.dev/delivered-to"

	// CopyAnnotation holds the name under which the spoke stored a Secret or ConfigMap for the hub,
	// so that one which somebody saved under another name is not taken for the spoke's.
	CopyAnnotation = "hubward.dev/copy"

	// RetiredAnnotation is on a delivered Function that the hub has withdrawn. It is "true" if the
	// hub places it nowhere else, and only then does its cleanupSubscription take effect.
	RetiredAnnotation = "hubward.dev/retired"

	// OrphanedLabel is "true" on a delivered object whose policy the hub does
	// not know.
	OrphanedLabel = "hubward.dev/orphaned"

	// AllocationLabel holds an Allocation's name, on the namespace that was made
	// for it.
	AllocationLabel = "hubward.dev/allocation"

	// PlaceholderLabel holds an Allocation's name, on the pods that keep room for it.
	PlaceholderLabel = "hubward.dev/placeholder-for"

	// SolverLabel names the Solver that made an object. A name that is too long
	// for a label is shortened.
	SolverLabel = "hubward.dev/solver"

	// DiscoveryLabel is the same for a Discovery.
	DiscoveryLabel = "hubward.dev/discovery"

	// ContractFinalizer holds a Reservation, Allocation or Contract until the
	// other parties can learn of its end.
	ContractFinalizer = "hubward.dev/contract"

	// FunctionFinalizer holds a Function until its subscription is removed.
	FunctionFinalizer = "hubward.dev/function"

	// LeftAnnotation is "true" on the spoke chart's ConfigMap of a cluster that has
	// left its hub. The spoke then destroys the cluster's key, and stands alone.
	LeftAnnotation = "hubward.dev/left"

	// ClusterLabel is "true" on a Secret in the spoke's namespace that holds the
	// kubeconfig of another cluster for the spoke to serve.
	ClusterLabel = "hubward.dev/cluster"
)

// The types of the Secrets that tie a cluster to its hub.
const (
	// IdentitySecretType holds the cluster's key and certificate.
	IdentitySecretType = "hubward.dev/identity"

	// RecordSecretType holds what the hub last sent for one object, or for a batch of them.
	RecordSecretType = "hubward.dev/record"
)

// IsPaused reports whether an object has ManagedAnnotation set to "false".
func IsPaused(obj metav1.Object) bool { return obj.GetAnnotations()[ManagedAnnotation] == "false" }

// MadeElsewhere reports whether a delivered object was made on another cluster than
// the one whose kube-system has this UID. One of format version 1 does not say.
func MadeElsewhere(obj metav1.Object, cluster types.UID) bool {
	to, says := obj.GetAnnotations()[DeliveredToAnnotation]
	return says && types.UID(to) != cluster
}
