package kubelet

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// roleReconciler fills aggregated ClusterRoles, such as admin, which would otherwise allow nothing.
// It orders the rules as the real controller does, so the two can run side by side.
type roleReconciler struct{ *Kubelet }

func (r roleReconciler) Reconcile(ctx context.Context, role *rbacv1.ClusterRole) (reconcile.Result, error) {
	if role.AggregationRule == nil {
		return reconcile.Result{}, nil
	}
	var rules []rbacv1.PolicyRule
	for i := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&role.AggregationRule.ClusterRoleSelectors[i])
		if err != nil {
			return reconcile.Result{}, reconcile.TerminalError(err)
		}
		var parts rbacv1.ClusterRoleList
		if err := r.cached.List(ctx, &parts, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return reconcile.Result{}, err
		}
		slices.SortFunc(parts.Items, func(a, b rbacv1.ClusterRole) int { return strings.Compare(a.Name, b.Name) })
		for _, part := range parts.Items {
			for _, rule := range part.Rules {
				if part.Name != role.Name && !slices.ContainsFunc(rules, func(has rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(has, rule) }) {
					rules = append(rules, rule)
				}
			}
		}
	}
	if equality.Semantic.DeepEqual(rules, role.Rules) {
		return reconcile.Result{}, nil
	}
	role.Rules = rules
	return reconcile.Result{}, ignoreStale(r.cached.Update(ctx, role))
}

// aggregatedRoles enqueues those that a role may be a part of.
func (k *Kubelet) aggregatedRoles(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var roles rbacv1.ClusterRoleList
	_ = k.cached.List(ctx, &roles, client.UnsafeDisableDeepCopy) // The cache fails only while it stops.
	for i := range roles.Items {
		if roles.Items[i].AggregationRule != nil {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&roles.Items[i])})
		}
	}
	return requests
}
