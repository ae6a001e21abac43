package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetView is a part of what a namespace may know of the fleet: its granted clusters, what
// those have of its policies, and the policies' revisions. The hub writes it, and `hubward`
// reads it for a user who may not list Spokes. It needs no backup.
// +kubebuilder:object:root=true
type FleetView struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Packed is the content, compressed. Its format may change with each release.
	Packed []byte `json:"packed"`
}

// FleetViewList is a list of FleetViews.
// +kubebuilder:object:root=true
type FleetViewList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FleetView `json:"items"`
}

func init() { register(&FleetView{}, &FleetViewList{}) }
