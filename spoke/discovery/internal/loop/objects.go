package loop

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/provider"
)

// ForObjects returns a Pass over objects of example's kind. reconcile changes only
// the status, which is then written if it differs; or it writes the object itself,
// and returns. It never sees a version older than one that it wrote. gone, which
// may be nil, is for an object that does not exist or is being deleted. An error of
// either becomes an event, and shows in the object's conditions if it has any.
func ForObjects[T client.Object](
	cluster *provider.Cluster, example T,
	reconcile func(context.Context, T) (time.Duration, error), gone func(context.Context, client.ObjectKey) error,
) Pass {
	var written sync.Map
	c := cluster.GetClient()
	return func(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
		obj := example.DeepCopyObject().(T)
		err := c.Get(ctx, key, obj)
		if gone != nil && (apierrors.IsNotFound(err) || obj.GetDeletionTimestamp() != nil) {
			written.Delete(key)
			obj.SetNamespace(key.Namespace)
			obj.SetName(key.Name)
			return 0, Warn(cluster, obj, gone(ctx, key))
		}
		if err != nil {
			written.Delete(key)
			return 0, client.IgnoreNotFound(err)
		}
		if version, ok := written.Load(key); ok && kube.Behind(obj.GetResourceVersion(), version.(string)) {
			return 0, ErrBehind
		}

		before := obj.DeepCopyObject().(T)
		wait, err := reconcile(ctx, obj)
		if conditioned, ok := client.Object(obj).(conditions.Setter); ok {
			showFailure(conditioned, err)
		}
		if obj.GetResourceVersion() == before.GetResourceVersion() && !equality.Semantic.DeepEqual(before, obj) {
			err = errors.Join(err, UpdateStatus(ctx, c, obj))
		}
		written.Store(key, obj.GetResourceVersion())
		return wait, Warn(cluster, obj, err)
	}
}

// UpdateStatus writes an object's status.
func UpdateStatus(ctx context.Context, c client.Client, obj client.Object) error {
	if err := c.Status().Update(ctx, obj); err != nil {
		return fmt.Errorf("writing the status of the %s %s: %w", kindOf(obj), obj.GetName(), err)
	}
	return nil
}

func kindOf(obj client.Object) string { return reflect.TypeOf(obj).Elem().Name() }

// Delete deletes this very object, unless it is going or gone.
func Delete(ctx context.Context, c client.Client, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the %s %s: %w", kindOf(obj), obj.GetName(), err)
	}
	return nil
}

// AddAll queues every cached object that the options select.
func (l *Loop) AddAll(ctx context.Context, list client.ObjectList, opts ...client.ListOption) {
	err := l.cluster.GetClient().List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			l.Add(client.ObjectKeyFromObject(item.(client.Object)))
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Could not list what to reconcile", "controller", l.name)
	}
}
