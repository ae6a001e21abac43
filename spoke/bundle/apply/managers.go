package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/access"
)

// The field managers. A chart's objects have Helm's, so that the helm command can still upgrade the release.
const (
	Manager     = names.Manager
	HelmManager = "helm"
)

// predecessors are the managers that write a bundle's objects or a Helm release's: those two, and
// the controllers of Flux and Fleet.
var predecessors = sets.New(Manager, HelmManager, "helm-controller", "fleetagent")

// inheritFields makes the set's manager that of every field which its predecessors wrote, so that
// the coming apply removes those which the manifest no longer has.
func (s *Set) inheritFields(ctx context.Context, it *item) error {
	c := it.change
	if c.live == nil {
		return nil
	}
	// An object that was neither a bundle's nor this release's keeps every field that it has.
	if _, marked := access.MarkOf(c.live); !marked && (s.Owns == nil || !s.Owns(c.live)) {
		return nil
	}
	live, entries := c.live.DeepCopy(), c.live.GetManagedFields()
	for i, entry := range entries {
		// The library takes over only what was updated.
		if entry.Manager != s.Manager && predecessors.Has(entry.Manager) {
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	live.SetManagedFields(entries)
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, predecessors, s.Manager)
	if err != nil || patch == nil {
		return err
	}
	return s.prepare(ctx, it, patch)
}

// ownAlone takes the fields that the set has just applied from whoever set the same values before
// a takeover. A field with two managers would stay when it is removed from the manifest.
func (s *Set) ownAlone(ctx context.Context, it *item, written *bundle.Object) (*bundle.Object, error) {
	entries := written.GetManagedFields()
	own := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == s.Manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
	if own < 0 {
		return written, nil
	}
	ours, changed := fieldsOf(entries[own]), false
	for i, entry := range entries {
		if theirs := fieldsOf(entry); i != own && entry.Subresource == "" && !theirs.Intersection(ours).Empty() {
			rest, err := theirs.Difference(ours).ToJSON()
			if err != nil {
				return nil, err
			}
			entries[i].FieldsV1, changed = metav1.NewFieldsV1(string(rest)), true
		}
	}
	if !changed {
		return written, nil
	}
	value, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	return s.Patch(ctx, it.resource, it.id, fmt.Appendf(nil,
		`[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"replace","path":"/metadata/managedFields","value":%s}]`, written.GetResourceVersion(), value), s.Manager)
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	_ = fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // The API server wrote it.
	return fields
}
