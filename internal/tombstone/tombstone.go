// Package tombstone writes Tombstones, the evidence on which clusters withdraw the
// objects of a policy that is gone.
package tombstone

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// Lifetime is how long a cluster may stay offline and still hear of a deletion.
const Lifetime = 90 * 24 * time.Hour

// HeldMessage is the cause and the fix for a Tombstone that IsHeld.
const HeldMessage = "more than three policies were deleted within a minute, so clusters keep this one; " +
	"apply it again, or have an administrator bring it back with hubward undelete, or confirm with: hubward rollout confirm --deletions"

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// Name is the name of the Tombstone for a key.
func Name(key kinds.Key) string { return names.Child(key.Kind, key.Namespace, key.Name) }

// Write creates the Tombstone for a deleted object of hubKind, unless that kind's CRD is being
// deleted. Such a deletion is an accident or an uninstall, and no reason to change the fleet.
func Write(ctx context.Context, hub cluster.Cluster, hubKind string, tombstone *hubv1.Tombstone) error {
	if deleted, err := CRDIsDeleted(ctx, hub, hubKind); err != nil || deleted {
		return err
	}
	return put(ctx, hub.GetClient(), tombstone)
}

// Prune has every cluster withdraw an object for which there is no policy.
func Prune(ctx context.Context, hub client.Writer, key kinds.Key) error {
	return put(ctx, hub, Until(key, time.Now().Add(Lifetime)))
}

func put(ctx context.Context, hub client.Writer, tombstone *hubv1.Tombstone) error {
	err := hub.Create(ctx, tombstone)
	if apierrors.IsAlreadyExists(err) {
		err = hub.Patch(ctx, tombstone, client.Merge)
	}
	if err != nil {
		return fmt.Errorf("writing the Tombstone for %s: %w", kinds.Key(tombstone.Spec.ObjectReference), err)
	}
	return nil
}

// Release lets clusters act on a Tombstone that the brake holds, unless it has changed since it was read.
func Release(ctx context.Context, hub client.Writer, held *hubv1.Tombstone) error {
	released := held.DeepCopy()
	delete(released.Labels, hubv1.HeldLabel)
	if err := hub.Patch(ctx, released, client.MergeFromWithOptions(held, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("releasing the Tombstone for %s: %w", kinds.Key(held.Spec.ObjectReference), err)
	}
	return nil
}

// WrittenAt returns when the Tombstone of a policy was last written.
func WrittenAt(tombstone *hubv1.Tombstone) time.Time { return tombstone.Spec.ExpiresAt.Add(-Lifetime) }

// IsHeld reports whether a Tombstone waits for a confirmation.
func IsHeld(tombstone *hubv1.Tombstone) bool {
	value, ok := tombstone.Labels[hubv1.HeldLabel]
	return ok && value != hubv1.HeldPending
}

// CRDIsDeleted reports whether the CRD of a hub kind is being deleted, or is gone.
func CRDIsDeleted(ctx context.Context, hub cluster.Cluster, kind string) (bool, error) {
	mapping, err := hub.GetRESTMapper().RESTMapping(hubv1.GroupVersion.WithKind(kind).GroupKind())
	if err != nil {
		return false, fmt.Errorf("finding the CRD of %s: %w", kind, err)
	}
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(crdKind)
	err = hub.GetAPIReader().Get(ctx, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the CRD of %s: %w", kind, err)
	}
	return apierrors.IsNotFound(err) || crd.DeletionTimestamp != nil, nil
}

// For returns the Tombstone for a key, with no expiry.
func For(key kinds.Key) *hubv1.Tombstone {
	return &hubv1.Tombstone{
		ObjectMeta: metav1.ObjectMeta{Name: Name(key)},
		Spec:       hubv1.TombstoneSpec{ObjectReference: hubv1.ObjectReference(key)},
	}
}

// Until returns the Tombstone for a key that expires at this time.
func Until(key kinds.Key, expiry time.Time) *hubv1.Tombstone {
	tombstone := For(key)
	tombstone.Spec.ExpiresAt = metav1.NewTime(expiry)
	return tombstone
}
