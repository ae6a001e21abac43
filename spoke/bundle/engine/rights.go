package engine

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/lent"
)

// The identities of bundles. The chart's admission policy limits whom the spoke may bind.
// +kubebuilder:rbac:groups="",namespace=hubward-spoke,resources=serviceaccounts,verbs=impersonate
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,resourceNames=hubward-bundles,verbs=create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=admin;hubward-buyer,verbs=bind

// bindingName is that of the RoleBinding which gives a namespace's Bundles their rights.
const bindingName = "hubward-bundles"

// ensureRights returns nil if the cluster's owner allows the bundle. One that the hub has placed
// is no longer applied once the owner has taken its namespace off the list.
func (s *syncer) ensureRights(ctx context.Context) error {
	if key := s.target.Key; key.Namespace == "" || s.isFromHub(s.bundle) {
		if err := s.cluster.Settings.Bundles.Check(key); err != nil {
			return problem.Stalled(reasons.NotAccepted, "%w", err)
		}
	}
	return s.bind(ctx)
}

func (s *syncer) namespace(ctx context.Context) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	return namespace, s.cluster.GetClient().Get(ctx, client.ObjectKey{Name: s.target.Key.Namespace}, namespace)
}

// bind gives a Bundle's identity the rights of the namespace's administrator, or of its buyer.
func (s *syncer) bind(ctx context.Context) error {
	key := s.target.Key
	if key.Namespace == "" || s.bound {
		return nil
	}
	if key.Namespace == s.cluster.Namespace || key.Namespace == names.Agent {
		return problem.Stalled(reasons.NotAccepted, "a Bundle in the namespace %s would have Hubward's own rights; use another", key.Namespace)
	}
	namespace, err := s.namespace(ctx)
	if err != nil {
		return err
	}
	role := "admin"
	if _, isLent := namespace.Labels[spokev1.AllocationLabel]; isLent {
		role = lent.BuyerRole
	}
	binding := rbacapply.RoleBinding(bindingName, key.Namespace).
		WithRoleRef(rbacapply.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName(role)).
		WithSubjects(rbacapply.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(s.cluster.Namespace).WithName(access.ServiceAccount(key)))
	if err := s.cluster.GetClient().Apply(ctx, binding, client.FieldOwner(names.Manager), client.ForceOwnership); err != nil {
		return fmt.Errorf("writing the RoleBinding %s: %w", bindingName, err)
	}
	s.bound = true
	return nil
}

// unbind takes those rights back once a namespace has no Bundle left.
func (r *reconciler) unbind(ctx context.Context, namespace string) error {
	if namespace == "" || slices.ContainsFunc(r.bundles(ctx), func(b spokev1.AnyBundle) bool { return b.GetNamespace() == namespace }) {
		return nil
	}
	binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: bindingName}}
	if err := r.cluster.GetClient().Delete(ctx, binding); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the RoleBinding %s/%s: %w", namespace, bindingName, err)
	}
	return nil
}
