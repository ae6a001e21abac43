package delivery

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

// writeCopy makes the cluster hold one Secret or ConfigMap.
func (s *syncer) writeCopy(ctx context.Context, want client.Object) (spokev1.ReferenceVersion, error) {
	live := want.DeepCopyObject().(client.Object)
	kind, replace := spokev1.ConfigMapReference, false
	err := s.ensure(ctx, live, func() error {
		live.GetAnnotations()[spokev1.CopyAnnotation] = live.GetName()
		switch live := live.(type) {
		case *corev1.Secret:
			want := want.(*corev1.Secret).DeepCopy()
			kind, live.Data = spokev1.SecretReference, want.Data
			replace = live.Type != want.Type || live.Immutable != nil
		case *corev1.ConfigMap:
			want := want.(*corev1.ConfigMap).DeepCopy()
			live.Data, live.BinaryData = want.Data, want.BinaryData
			replace = live.Immutable != nil
		}
		if replace {
			// No update can make these changes. The deletion triggers another reconcile.
			return errors.Join(s.delete(ctx, live), kube.ErrStale)
		}
		return nil
	})
	return spokev1.ReferenceVersion{Kind: kind, Name: live.GetName(), Version: live.GetResourceVersion()}, err
}

// deleteCopies deletes the key's Secrets and ConfigMaps, but for those that its
// record has. They lie in one namespace, so a clone in any other is not among them.
func (s *syncer) deleteCopies(ctx context.Context) error {
	ours := []client.ListOption{client.InNamespace(cmp.Or(s.key.Namespace, s.cluster.Namespace)), client.MatchingFields{deliveredAsIndex: s.key.String()}}
	deleteIfUnused := func(item runtime.Object) error {
		obj := item.(client.Object)
		if obj.GetAnnotations()[spokev1.CopyAnnotation] != obj.GetName() || s.history.recorded.hasCopy(obj) {
			return nil
		}
		return s.delete(ctx, obj)
	}
	for _, list := range []client.ObjectList{&corev1.SecretList{}, &corev1.ConfigMapList{}} {
		if err := s.cluster.GetClient().List(ctx, list, ours...); err != nil {
			return err
		}
		if err := meta.EachListItem(list, deleteIfUnused); err != nil {
			return err
		}
	}
	return nil
}
