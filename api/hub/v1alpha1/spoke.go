package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Spoke is a cluster of the fleet. Its labels decide which policies it gets.
// Enrolment makes it, or adopts one that was made beforehand.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=spk,categories=hubward
// +kubebuilder:printcolumn:name="Connected",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].message`
// +kubebuilder:printcolumn:name="Kubernetes",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Spoke struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the hub's administrator has decided about the cluster.
	// +optional
	Spec SpokeSpec `json:"spec,omitzero"`

	// Status is what the hub knows of the cluster.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status SpokeStatus `json:"status,omitzero"`
}

// ConnectedCondition is true while a Spoke has a stream to a live gateway.
const ConnectedCondition = "Connected"

// SpokeSpec is what the hub's administrator has decided about a cluster.
type SpokeSpec struct {
	// Revoked cuts the cluster off. It keeps what it holds.
	// +optional
	Revoked bool `json:"revoked,omitempty"`

	// ExpireAfterDisconnected deletes the Spoke once it has been disconnected
	// for this long, unless it is revoked. Absent, it stays.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}(h|m|s))+$') && duration(self) > duration('0s')",message="must be a positive duration in hours, minutes or seconds, such as 720h"
	// +optional
	ExpireAfterDisconnected *metav1.Duration `json:"expireAfterDisconnected,omitempty"`
}

// SpokeStatus is what the hub knows of a cluster.
type SpokeStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	Versions `json:",inline"`

	// Conditions has Connected, and Ready, which repeats it for kstatus.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Versions are what a cluster says it runs.
type Versions struct {
	// Version is the spoke's Hubward version.
	// +optional
	Version string `json:"version,omitempty"`

	// KubernetesVersion is the version of the cluster's API server.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
}

// SpokeList is a list of Spokes.
// +kubebuilder:object:root=true
type SpokeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Spoke `json:"items"`
}

// GetConditions returns the status's conditions.
func (in *Spoke) GetConditions() []metav1.Condition { return in.Status.Conditions }

// SetConditions replaces the status's conditions.
func (in *Spoke) SetConditions(c []metav1.Condition) { in.Status.Conditions = c }
