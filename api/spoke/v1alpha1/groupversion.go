// Package v1alpha1 holds the kinds of spoke.hubward.dev: what a cluster runs,
// whether a hub delivered it or its owner applied it by hand.
//
// +kubebuilder:object:generate=true
// +groupName=spoke.hubward.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "spoke.hubward.dev", Version: "v1alpha1"}

// The kinds of this group.
const (
	RegistryConfigKind     = "RegistryConfig"
	TuningKind             = "Tuning"
	NodeStateKind          = "NodeState"
	FunctionKind           = "Function"
	RecommendationRuleKind = "RecommendationRule"
	AllocationKind         = "Allocation"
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
