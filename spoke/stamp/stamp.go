// Package stamp records on an object the namespace and name under which the spoke
// made it. A copy has the labels and owners of its original, but a stamp that does
// not fit it. Unlike a UID, the stamp still fits after a restore from a backup.
package stamp

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// annotation is a stored format.
const annotation = "hubward.dev/made-as"

func identity(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

// Set stamps an object that has its namespace and name.
func Set(obj metav1.Object) {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{annotation: identity(obj)}))
}

// Fits reports whether an object has a stamp, and that is its own.
func Fits(obj metav1.Object) bool { return obj.GetAnnotations()[annotation] == identity(obj) }

// IsCopy reports whether an object has the stamp of another.
func IsCopy(obj metav1.Object) bool { return obj.GetAnnotations()[annotation] != "" && !Fits(obj) }
