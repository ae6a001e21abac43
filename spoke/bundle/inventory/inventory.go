// Package inventory records which objects each of a cluster's bundles has applied. Only
// an entry here lets a bundle delete an object, and no object is in two bundles at once.
package inventory

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/internal/names"
)

// ID names an object, in any version of its kind.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns an object's ID.
func IDOf(obj *unstructured.Unstructured) ID {
	return ID{Group: obj.GroupVersionKind().Group, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// ReleaseID returns the ID under which a bundle holds a Helm release.
func ReleaseID(namespace, name string) ID {
	return ID{Group: "helm.sh", Kind: "release", Namespace: namespace, Name: name}
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// String names the object for people.
func (id ID) String() string { return id.Kind + " " + path.Join(id.Namespace, id.Name) }

// Compare orders IDs.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Entry is one object of a bundle. It is a stored format.
type Entry struct {
	ID

	// Version is the API version in which the object was applied.
	Version string `json:"version"`

	// UID is empty from before the object is created until that has been recorded.
	UID types.UID `json:"uid,omitempty"`

	// Hash identifies the manifest that was last applied.
	Hash names.Digest `json:"hash,omitempty"`

	// Outcome is how a Job or a Pod ended, so that it does not run again once it is cleaned up.
	Outcome Outcome `json:"outcome,omitempty"`

	// Rolling is true from before a workload is changed until it is ready.
	Rolling bool `json:"rolling,omitempty"`

	// Left is set once the object is no longer in the bundle, and is not to be deleted.
	Left Departure `json:"left,omitempty"`
}

// Departure says why an object that has left a bundle is still there.
type Departure string

// The departures. In both cases, another bundle may take the object.
const (
	Kept    Departure = "Kept"
	Offered Departure = "Offered"
)

// Inventory is what the spoke remembers of one bundle. It is a stored format.
type Inventory struct {
	Entries map[ID]Entry `json:"-"`

	// Applied identifies the last version that was applied whole, and Ready the last that became healthy.
	Applied names.Digest `json:"applied,omitempty"`
	Ready   names.Digest `json:"ready,omitempty"`

	// Unrenderable identifies a version whose rendering took too much memory or time.
	Unrenderable names.Digest `json:"unrenderable,omitempty"`

	// Releases are the bundle's Helm releases. There are two while one replaces another.
	Releases []ID `json:"releases,omitempty"`

	// OfferedReleases are those that a deleted bundle leaves to another, until that one holds them.
	OfferedReleases []ID `json:"offeredReleases,omitempty"`

	// Source is the archive that was last rendered.
	Source Source `json:"source,omitzero"`
}

// Source pins the archive of a bundle that fetches for itself.
type Source struct {
	Address string `json:"address"`
	Digest  string `json:"digest"`

	// Spec identifies the spec for which it was fetched.
	Spec names.Digest `json:"spec"`
}

// Sorted returns the entries in a fixed order.
func (inv *Inventory) Sorted() []Entry {
	return slices.SortedFunc(maps.Values(inv.Entries), func(a, b Entry) int { return a.Compare(b.ID) })
}

// KeptObjects names the objects that have left the bundle, and stay.
func (inv *Inventory) KeptObjects() (kept []string) {
	for _, entry := range inv.Sorted() {
		if entry.Left == Kept {
			kept = append(kept, entry.String())
		}
	}
	return kept
}
