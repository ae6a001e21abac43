package kinds

import (
	"cmp"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Key names a spoke object, and so the policy that delivers it.
type Key struct {
	// Kind is the spoke kind.
	Kind      string
	Namespace string
	Name      string
}

// Key returns the key of a policy or spoke object of this kind.
func (k *Kind) Key(obj metav1.Object) Key {
	return Key{Kind: k.Name, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// String returns kind/name, or kind/namespace/name.
func (k Key) String() string { return path.Join(k.Kind, k.Namespace, k.Name) }

// ParseKey is the inverse of String.
func ParseKey(s string) (key Key, ok bool) {
	switch parts := strings.Split(s, "/"); len(parts) {
	case 2:
		key = Key{Kind: parts[0], Name: parts[1]}
	case 3:
		key = Key{Kind: parts[0], Namespace: parts[1], Name: parts[2]}
	}
	return key, key.Name != ""
}

// ID stands for the key where its text would take too much room.
func (k Key) ID() names.Digest { return names.DigestOf(k.Kind + "/" + k.Namespace + "/" + k.Name) }

// GetNamespace returns the key's namespace.
func (k Key) GetNamespace() string { return k.Namespace }

// NamespacedName returns the key as a client takes it.
func (k Key) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: k.Namespace, Name: k.Name}
}

// Bought returns the key of the same object in the namespace of a contract.
func (k Key) Bought(contract string) Key {
	k.Namespace = names.BoughtNamespace(contract)
	return k
}

// RecordName is the name of the Secret in which a spoke keeps what it last
// received for this key.
func (k Key) RecordName() string { return names.Child("record", k.Kind, k.Namespace, k.Name) }

// RecordBatches marks the Secrets that hold many records. No object can have its name, so after a
// rollback a spoke that knows no batches deletes them as unused copies, and none outlives the truth.
var RecordBatches = Key{Kind: spokev1.RegistryConfigKind, Name: "RECORDS"}

// IsRecordBatch reports whether a Secret of the records' type holds many, and has the name that the spoke gave it.
func IsRecordBatch(secret metav1.Object) bool {
	marks := secret.GetAnnotations()
	return marks[spokev1.DeliveredAsAnnotation] == RecordBatches.String() && marks[spokev1.CopyAnnotation] == secret.GetName()
}

// IsRecord is IsRecordBatch for a Secret with any number of records.
func IsRecord(secret metav1.Object) bool {
	key, marked := ParseKey(secret.GetAnnotations()[spokev1.DeliveredAsAnnotation])
	return IsRecordBatch(secret) || (marked && secret.GetName() == key.RecordName())
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}
