package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tombstone records that a policy was deleted on purpose, so that clusters
// withdraw its object even if they only hear of it weeks later. A live policy
// of the same name beats it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=tomb,categories=hubward
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name="Held",type=string,JSONPath=`.metadata.labels.hubward\.dev/held`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Tombstone struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the object to withdraw.
	Spec TombstoneSpec `json:"spec"`
}

// TombstoneSpec names the object that clusters should withdraw.
// +kubebuilder:validation:XValidation:rule="self.kind == oldSelf.kind && self.name == oldSelf.name && has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__) || self.__namespace__ == oldSelf.__namespace__)",message="kind, namespace and name cannot change"
type TombstoneSpec struct {
	ObjectReference `json:",inline"`

	// ExpiresAt is when the hub deletes the Tombstone. A cluster that returns
	// later keeps the object, marked as orphaned.
	ExpiresAt metav1.Time `json:"expiresAt"`

	// Urgent lets the withdrawal ignore maintenance windows. It is copied from the policy.
	// +optional
	Urgent bool `json:"urgent,omitempty"`
}

// TombstoneList is a list of Tombstones.
// +kubebuilder:object:root=true
type TombstoneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tombstone `json:"items"`
}

func init() { register(&Tombstone{}, &TombstoneList{}) }
