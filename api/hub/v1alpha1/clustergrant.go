package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterGrant gives some namespaces the clusters on which their policies may be placed.
// Grants add up. A policy in a namespace that has none is placed only under its contracts.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cgrant,categories=hubward
// +kubebuilder:printcolumn:name="Namespaces",type=string,JSONPath=`.spec.namespaces`
// +kubebuilder:printcolumn:name="Clusters",type=string,JSONPath=`.spec.clusterSelector`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says who gets which clusters.
	Spec ClusterGrantSpec `json:"spec"`
}

// ClusterGrantSpec says who gets which clusters.
type ClusterGrantSpec struct {
	// Namespaces are on the hub.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be the name of one namespace, such as team-a; there are no wildcards"
	Namespaces []string `json:"namespaces"`

	// ClusterSelector selects Spokes by their labels on the hub. {} selects every cluster.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
}

// ClusterGrantList is a list of ClusterGrants.
// +kubebuilder:object:root=true
type ClusterGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterGrant `json:"items"`
}

func init() { register(&ClusterGrant{}, &ClusterGrantList{}) }
