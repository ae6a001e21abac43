package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The labels and annotations of a bundle's objects.
const (
	// BundleLabel is on every object that a bundle applies, so that it can be watched. The
	// annotation of the same key names the bundle. Neither makes an object the bundle's
	// to delete: that takes an entry in its inventory.
	BundleLabel = "hubward.dev/bundle"

	// PruneAnnotation is "false" on an object that stays when it leaves its bundle. Claims,
	// volumes, Namespaces and CRDs stay unless it is "true".
	PruneAnnotation = "hubward.dev/prune"

	// RecreateAnnotation is "true" on an object that may be deleted and created again, to
	// change an immutable field. A claim, volume, Namespace or CRD needs PruneAnnotation too.
	RecreateAnnotation = "hubward.dev/recreate"

	// ChartAnnotation is set by the spoke on a CRD of a chart's crds/, as in "ingress@4.12.1".
	ChartAnnotation = "hubward.dev/chart"
)

// BundleFinalizer holds a bundle until its objects are removed.
const BundleFinalizer = "hubward.dev/bundle"

// InventorySecretType is the type of the Secret in which the spoke lists a bundle's objects.
const InventorySecretType = "hubward.dev/inventory"

// MaxListedObjects bounds the objects that a bundle's status lists.
const MaxListedObjects = 100

// BundleStatus is the status of a Bundle or a ClusterBundle.
type BundleStatus struct {
	Status `json:",inline"`

	// SourceDigest is the digest of the chart or artifact that was last rendered.
	// +optional
	SourceDigest string `json:"sourceDigest,omitempty"`

	// WaitingSince is when the bundle began to wait for its objects. The timeout runs from then.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	// ObjectCount is how many objects the bundle has.
	// +optional
	ObjectCount int32 `json:"objectCount,omitempty"`

	// Objects lists up to 100 of them. Those that are not healthy come first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Objects []ObjectHealth `json:"objects,omitempty"`

	// Kept names up to 100 objects that have left the bundle, and stay on the cluster.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Kept []string `json:"kept,omitempty"`
}

// ObjectHealth is the health of one object of a bundle.
type ObjectHealth struct {
	// Object is its kind, and its name after its namespace, as in "Deployment shop/web".
	Object string `json:"object"`

	// State is Ready, Progressing or Failed.
	State State `json:"state"`

	// Message says why it is not ready.
	// +optional
	Message string `json:"message,omitempty"`
}
