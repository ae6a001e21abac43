package seller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/lent"
)

// waitError says what provision is waiting for. A watch event follows, so it needs no retry.
type waitError string

func (e waitError) Error() string { return string(e) }

// provision creates or repairs an Allocation's namespace. The buyer is let in last, once all that
// confines it is in force. It returns when the credentials must be renewed.
func (r *allocationReconciler) provision(ctx context.Context, a *spokev1.Allocation, found findings, now time.Time) (time.Duration, error) {
	c, settings := r.cluster.GetClient(), r.cluster.Settings.Discovery
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.BoughtNamespace(a.Name)}}
	made, err := controllerutil.CreateOrUpdate(ctx, c, namespace, func() error {
		switch {
		case namespace.UID != "" && !isFor(namespace, a):
			return fmt.Errorf("the namespace %s exists, and Hubward did not make it", namespace.Name)
		case namespace.DeletionTimestamp != nil:
			return waitError("the namespace was deleted, and will be made again once it is gone")
		}
		if err := lent.Mark(namespace, a, found.closed); err != nil {
			return err
		}
		namespace.Annotations[recordAnnotation] = recordOf(a)
		return controllerutil.SetControllerReference(a, namespace, c.Scheme(), controllerutil.WithBlockOwnerDeletion(false))
	})
	if err != nil {
		return 0, err
	}
	if made == controllerutil.OperationResultCreated {
		// Pods need it, and the controller manager may be a moment behind.
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
		if err := c.Create(ctx, account); client.IgnoreAlreadyExists(err) != nil {
			return 0, fmt.Errorf("making the default ServiceAccount: %w", err)
		}
	}

	p := newParts(namespace.Name)
	if err := r.ensure(ctx, p.confinement(a, settings, found.ownRanges)); err != nil {
		return 0, err
	}
	// Admission goes by the quota's status, and lets everything through until it has one.
	if !equality.Semantic.DeepEqual(p.quota.Status.Hard, p.quota.Spec.Hard) {
		return 0, waitError("waiting for the provider's controller manager to put the ResourceQuota in force")
	}
	var renewIn time.Duration
	if !settings.GivesKubeconfigs() || len(a.Spec.BuyerKey) == 0 {
		a.Status.SealedCredentials, a.Status.Credentials = nil, nil
		err = r.revokeAccess(ctx, namespace.Name)
	} else if err = r.ensure(ctx, p.access()); err == nil {
		renewIn, err = r.issueToken(ctx, a, p.account, now)
	}
	if err == nil {
		a.Status.Namespace = namespace.Name
	}
	return renewIn, err
}

func (r *allocationReconciler) ensure(ctx context.Context, parts []part) error {
	for _, p := range parts {
		_, err := controllerutil.CreateOrUpdate(ctx, r.cluster.GetClient(), p.obj, func() error {
			if !spokev1.IsPaused(p.obj) {
				p.mutate()
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("keeping the %s: %w", kube.Describe(p.obj), err)
		}
	}
	return nil
}

// lentNamespace returns an Allocation's namespace, or nil if it has none or that is being deleted.
// If the cache does not show a new namespace yet, its event triggers another reconcile.
func lentNamespace(ctx context.Context, reader client.Reader, a *spokev1.Allocation) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	if err := reader.Get(ctx, client.ObjectKey{Name: names.BoughtNamespace(a.Name)}, namespace); err != nil || !isFor(namespace, a) || namespace.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return namespace, nil
}

// deleteNamespace stops the buyer's access at once, since the namespace may take minutes.
func (r *allocationReconciler) deleteNamespace(ctx context.Context, namespace *corev1.Namespace) error {
	if err := r.revokeAccess(ctx, namespace.Name); err != nil {
		return err
	}
	return kube.Delete(ctx, r.cluster.GetClient(), namespace)
}

func (r *allocationReconciler) revokeAccess(ctx context.Context, namespace string) error {
	for _, obj := range []client.Object{&rbacv1.RoleBinding{}, &corev1.ServiceAccount{}} {
		err := r.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: namespace, Name: buyerName}, obj)
		if err == nil {
			err = kube.Delete(ctx, r.cluster.GetClient(), obj)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// isFor reports whether a namespace was made for an Allocation. Either mark is
// enough, so that the other can be repaired.
func isFor(namespace *corev1.Namespace, a *spokev1.Allocation) bool {
	return namespace.Labels[spokev1.AllocationLabel] == a.Name || metav1.IsControlledBy(namespace, a)
}
