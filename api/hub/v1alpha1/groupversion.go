// Package v1alpha1 holds the kinds of hub.hubward.dev: a fleet's clusters, and
// the policies that are placed on them.
//
// +kubebuilder:object:generate=true
// +groupName=hub.hubward.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "hub.hubward.dev", Version: "v1alpha1"}

// The policy kinds of this group.
const (
	RegistryPolicyKind       = "RegistryPolicy"
	TuningPolicyKind         = "TuningPolicy"
	FunctionPolicyKind       = "FunctionPolicy"
	RecommendationPolicyKind = "RecommendationPolicy"
)

var knownTypes []runtime.Object

// register is called by the file of each kind.
func register(types ...runtime.Object) { knownTypes = append(knownTypes, types...) }

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, knownTypes...)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
