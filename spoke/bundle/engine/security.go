package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/lent"
)

var evaluator = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

// podResources are those through which a pod can be created.
var podResources = []string{
	"*", "pods", "pods/ephemeralcontainers", "replicationcontrollers", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs",
}

// confinement holds a Bundle's pods to a Pod Security level. The namespace's label would do that
// too, but it would also hold other people's pods, so it is not Hubward's to set.
type confinement struct {
	level     podsecurity.Level
	namespace *corev1.Namespace
	roles     rbacclient.RoleInterface
}

// admit returns a problem if an object goes beyond the level. In a lent namespace, it also
// gives pods the node affinity and the limits that they need there.
func (c confinement) admit(ctx context.Context, obj *bundle.Object) error {
	for _, template := range podTemplatesIn(obj.Object, obj.GetKind() == "Pod", access.IsBuiltIn(obj.GroupVersionKind().Group)) {
		if err := c.admitPod(template); err != nil {
			return fmt.Errorf("%s: %w", bundle.Describe(obj), err)
		}
	}
	enforced, err := podsecurity.ParseLevel(c.namespace.Labels[podsecurity.EnforceLevelLabel])
	if err != nil {
		enforced = podsecurity.LevelPrivileged
	}
	if podsecurity.CompareLevels(enforced, c.level) >= 0 {
		return nil
	}
	if lets, err := c.letsCreatePods(ctx, obj); err != nil || !lets {
		return err
	}
	return problem.Stalled(reasons.NotAllowed, "%s may let a pod create others, which only the namespace can hold to the Pod Security level; label it %s=%s",
		bundle.Describe(obj), podsecurity.EnforceLevelLabel, c.level)
}

func (c confinement) admitPod(template map[string]any) error {
	pod := &corev1.PodTemplateSpec{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, pod); err != nil {
		return problem.Stalled(reasons.ApplyRefused, "its pod is not valid: %w", err)
	}
	checks, err := evaluator()
	if err != nil {
		return err
	}
	level := podsecurity.LevelVersion{Level: c.level, Version: podsecurity.LatestVersion()}
	if result := policy.AggregateCheckResults(checks.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		return problem.Stalled(reasons.NotAllowed, "the cluster's owner holds pods to the Pod Security level %s, in functions.podSecurity of its spoke chart: %s", c.level, result.ForbiddenDetail())
	}
	return confine(c.namespace, &pod.Spec, template["spec"].(map[string]any))
}

// confine copies what lent.Confine changes into a pod's manifest, which may have fields that this
// program does not know.
func confine(namespace *corev1.Namespace, pod *corev1.PodSpec, manifest map[string]any) error {
	confined := pod.DeepCopy()
	lent.Confine(namespace, confined)
	var errs []error
	set := func(into map[string]any, field string, before, after any) {
		if !equality.Semantic.DeepEqual(before, after) {
			converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(after)
			into[field], errs = converted, append(errs, err)
		}
	}
	setResources := func(field string, before, after []corev1.Container) {
		for i := range before {
			if container, ok := manifest[field].([]any)[i].(map[string]any); ok {
				set(container, "resources", &before[i].Resources, &after[i].Resources)
			}
		}
	}
	set(manifest, "affinity", pod.Affinity, confined.Affinity)
	setResources("initContainers", pod.InitContainers, confined.InitContainers)
	setResources("containers", pod.Containers, confined.Containers)
	return errors.Join(errs...)
}

// podTemplatesIn finds the maps whose spec is that of a pod. In a kind of Kubernetes's own, that
// includes a template with no containers, which could add to an object that is taken over.
func podTemplatesIn(value any, isPod, builtIn bool) (templates []map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		spec, _ := value["spec"].(map[string]any)
		if _, hasContainers := spec["containers"].([]any); hasContainers || (isPod && spec != nil) {
			return []map[string]any{value}
		}
		for key, field := range value {
			templates = append(templates, podTemplatesIn(field, builtIn && key == "template", builtIn)...)
		}
	case []any:
		for _, item := range value {
			templates = append(templates, podTemplatesIn(item, false, builtIn)...)
		}
	}
	return templates
}

// letsCreatePods reports whether a Role or a RoleBinding may give the right to create pods. A Bundle
// may not read ClusterRoles, so of those only view is known to be harmless.
func (c confinement) letsCreatePods(ctx context.Context, obj *bundle.Object) (bool, error) {
	var granted struct {
		Rules   []rbacv1.PolicyRule `json:"rules"`
		RoleRef rbacv1.RoleRef      `json:"roleRef"`
	}
	if obj.GroupVersionKind().Group != rbacv1.GroupName {
		return false, nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &granted); err != nil {
		return false, problem.Stalled(reasons.InvalidSpec, "the %s %s is malformed: %v", obj.GetKind(), obj.GetName(), err)
	}
	if obj.GetKind() == "RoleBinding" {
		if granted.RoleRef.Kind != "Role" {
			return granted.RoleRef.Name != "view", nil
		}
		// A Role that is not there yet is the bundle's own, and is checked itself.
		role, err := c.roles.Get(ctx, granted.RoleRef.Name, metav1.GetOptions{})
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		granted.Rules = role.Rules
	}
	overlap := func(a []string, b ...string) bool {
		return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
	}
	return slices.ContainsFunc(granted.Rules, func(rule rbacv1.PolicyRule) bool {
		return overlap(rule.Verbs, "*", "create", "update", "patch") && overlap(rule.Resources, podResources...)
	}), nil
}
