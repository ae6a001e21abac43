// Package cleanup removes the finalizers that are left when a chart's controller has been
// uninstalled. A controller that is installed again puts them back.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
)

// Hub removes the finalizers of policies and Contracts. Deleting one then leaves no
// Tombstone, and so withdraws nothing from any cluster.
func Hub(ctx context.Context, env hook.Env) (string, error) {
	if err := checkGone(ctx, env, names.Hub); err != nil {
		return "", err
	}
	lists := []client.ObjectList{&hubv1.ContractList{}}
	for _, kind := range kinds.All {
		list, err := env.Client.Scheme().New(hubv1.GroupVersion.WithKind(kind.PolicyName + "List"))
		if err != nil {
			return "", err
		}
		lists = append(lists, list.(client.ObjectList))
	}
	removed, err := removeFinalizers(ctx, env.Client, lists...)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Removed %s of the hub's.", text.Count(removed, "finalizer")), removeRights(ctx, env.Client, names.Hub)
}

// Spoke removes the finalizers of bundles, Functions, Reservations and Allocations, all of which stay.
// So do lent namespaces, and the admission policies that confine them if there is any.
func Spoke(ctx context.Context, env hook.Env) (string, error) {
	if err := checkGone(ctx, env, names.Spoke); err != nil {
		return "", err
	}
	removed, err := removeFinalizers(ctx, env.Client, &spokev1.BundleList{}, &spokev1.ClusterBundleList{},
		&spokev1.FunctionList{}, &spokev1.ReservationList{}, &spokev1.AllocationList{})
	if err != nil {
		return "", err
	}
	outcome := fmt.Sprintf("Removed %s of the spoke's.", text.Count(removed, "finalizer"))
	var namespaces corev1.NamespaceList
	if err := env.Client.List(ctx, &namespaces, client.HasLabels{spokev1.AllocationLabel}); err != nil {
		return "", fmt.Errorf("listing the lent namespaces: %w", err)
	}
	if kept := slices.DeleteFunc(namespaces.Items, func(n corev1.Namespace) bool { return n.DeletionTimestamp != nil }); len(kept) > 0 {
		outcome += fmt.Sprintf(" Kept %s, confined and closed to the buyers. To remove one, delete its Allocation.", text.Count(len(kept), "lent namespace"))
	} else if err := removeConfinement(ctx, env.Client); err != nil {
		return "", err
	}
	return outcome, removeRights(ctx, env.Client, names.Spoke)
}

// removeConfinement deletes the admission policies that Helm keeps for lent namespaces.
func removeConfinement(ctx context.Context, c client.Client) error {
	for _, name := range []string{"hubward-lent-nodes", "hubward-lent-objects", "hubward-lent-pods"} {
		named := metav1.ObjectMeta{Name: name}
		for _, obj := range []client.Object{&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named}, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named}} {
			if err := c.Delete(ctx, obj); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting the %s: %w", kube.Describe(obj), err)
			}
		}
	}
	return nil
}

// checkGone fails while the chart is installed. A tool may have applied the hook like any
// other object, and a running controller would put its finalizers back. The
// ClusterRoleBinding alone does not count as installed, since it outlasts a deleted
// namespace.
func checkGone(ctx context.Context, env hook.Env, chart string) error {
	binding := &rbacv1.ClusterRoleBinding{}
	if err := env.Client.Get(ctx, client.ObjectKey{Name: chart}, binding); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the ClusterRoleBinding %s: %w", chart, err)
	}
	bound := kube.BoundNamespace(binding)
	if subjects := len(binding.Subjects); subjects > 1 || (subjects == 1 && bound == "") {
		return fmt.Errorf("%w: the ClusterRoleBinding %s gives its rights to another than the chart's ServiceAccount", hook.ErrInstalled, chart)
	}
	key := client.ObjectKey{Namespace: cmp.Or(bound, env.Namespace), Name: chart}
	if key.Namespace == "" {
		return nil
	}
	switch err := env.Client.Get(ctx, key, &appsv1.Deployment{}); {
	case err == nil:
		return fmt.Errorf("%w: the Deployment %s exists", hook.ErrInstalled, key)
	case apierrors.IsForbidden(err) && bound != "":
		return fmt.Errorf("%w, as far as these rights show: the ClusterRoleBinding %s exists", hook.ErrInstalled, chart)
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return fmt.Errorf("reading the Deployment %s: %w", key, err)
	case bound == "":
		return nil
	}
	// A cluster that another's spoke serves has no Deployment.
	if err := env.Client.Get(ctx, key, &corev1.ServiceAccount{}); err == nil {
		return fmt.Errorf("%w: the ServiceAccount %s exists, and has its rights", hook.ErrInstalled, key)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the ServiceAccount %s: %w", key, err)
	}
	return nil
}

func isOurs(name string) bool {
	return name == hubv1.TombstoneFinalizer || name == spokev1.ContractFinalizer || name == spokev1.FunctionFinalizer || name == spokev1.BundleFinalizer
}

// isUnderNotice is true for a deleted Allocation whose namespace must stay for now. It would go with the finalizer.
func isUnderNotice(obj client.Object) bool {
	a, isAllocation := obj.(*spokev1.Allocation)
	return isAllocation && a.DeletionTimestamp != nil && time.Now().Before(a.NoticeEnd())
}

func removeFinalizers(ctx context.Context, c client.Client, lists ...client.ObjectList) (removed int, _ error) {
	var errs []error
	for _, list := range lists {
		errs = append(errs, each(ctx, c, list, func(obj client.Object) error {
			// No kind has more than one.
			i := slices.IndexFunc(obj.GetFinalizers(), isOurs)
			if i < 0 || isUnderNotice(obj) {
				return nil
			}
			removed++
			name := obj.GetFinalizers()[i]
			return retry.RetryOnConflict(retry.DefaultRetry, func() error {
				if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
					return err
				}
				return kube.RemoveFinalizer(ctx, c, obj, name)
			})
		}))
	}
	return removed, errors.Join(errs...)
}

// each visits all of a kind's objects, even if some visits fail. It is no error if the
// kind's CRD or an object is gone.
func each(ctx context.Context, c client.Reader, list client.ObjectList, visit func(client.Object) error) error {
	if err := c.List(ctx, list); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	var errs []error
	err := meta.EachListItem(list, func(item runtime.Object) error {
		errs = append(errs, client.IgnoreNotFound(visit(item.(client.Object))))
		return nil
	})
	return errors.Join(append(errs, err)...)
}
