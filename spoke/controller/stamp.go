package controller

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// stampAnnotation is a stored format.
const stampAnnotation = "hubward.dev/made-as"

func stampFor(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

// Stamp records on an object the namespace and name under which the spoke creates it.
// A copy has the labels and owners of its original, but a stamp that does not fit it.
// Unlike a UID, the stamp still fits after a restore from a backup.
func Stamp(obj metav1.Object) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{stampAnnotation: stampFor(obj)}))
}

// HasOwnStamp reports whether an object has a stamp that fits it.
func HasOwnStamp(obj metav1.Object) bool {
	return obj.GetAnnotations()[stampAnnotation] == stampFor(obj)
}

// IsCopy reports whether an object has the stamp of another.
func IsCopy(obj metav1.Object) bool {
	return obj.GetAnnotations()[stampAnnotation] != "" && !HasOwnStamp(obj)
}
