package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterBundle applies manifests, a Helm chart or an OCI artifact anywhere on the
// cluster, with the role that the spoke chart's bundles.clusterRole names.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=hubward
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objectCount`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterBundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what to apply.
	Spec ClusterBundleSpec `json:"spec"`

	// Status says whether it is applied and healthy.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status BundleStatus `json:"status,omitzero"`
}

// ClusterBundleSpec is a Bundle's spec, with a namespace.
type ClusterBundleSpec struct {
	BundleSpec `json:",inline"`

	// TargetNamespace is the namespace of the Helm release, and of the objects that name
	// none. It is created if it is missing, and never deleted. Absent, it is default.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	TargetNamespace string `json:"targetNamespace,omitempty"`
}

// ClusterBundleList is a list of ClusterBundles.
// +kubebuilder:object:root=true
type ClusterBundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterBundle `json:"items"`
}

func init() { register(&ClusterBundle{}, &ClusterBundleList{}) }

// GetConditions returns the status's conditions.
func (in *ClusterBundle) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *ClusterBundle) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }

// GetStatus returns the part of the status that every deliverable kind has.
func (in *ClusterBundle) GetStatus() *Status { return &in.Status.Status }

// GetBundleSpec returns the part of the spec that a Bundle has too.
func (in *ClusterBundle) GetBundleSpec() *BundleSpec { return &in.Spec.BundleSpec }

// GetBundleStatus returns the status.
func (in *ClusterBundle) GetBundleStatus() *BundleStatus { return &in.Status }

// GetTargetNamespace returns the namespace of the objects that name none.
func (in *ClusterBundle) GetTargetNamespace() string {
	return cmp.Or(in.Spec.TargetNamespace, metav1.NamespaceDefault)
}
