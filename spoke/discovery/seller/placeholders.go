package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/slim"
)

// The chart's admission policy keeps the second to placeholders and buyers' pods.
// +kubebuilder:rbac:groups="",namespace=hubward-spoke,resources=pods,verbs=create;delete
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=patch

const placeholderPrefix = "hubward-placeholder"

// isPlaceholder does not ask for an owner, which a restore drops.
func isPlaceholder(pod *corev1.Pod, spokeNamespace string) bool {
	return pod.Namespace == spokeNamespace && pod.Labels[spokev1.PlaceholderLabel] != "" && strings.HasPrefix(pod.Name, placeholderPrefix)
}

// nodeOf returns the node that a placeholder is on, or waits for.
func nodeOf(pod *corev1.Pod) string {
	if affinity := pod.Spec.Affinity; pod.Spec.NodeName == "" && affinity != nil && affinity.NodeAffinity != nil {
		for _, term := range cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{}).NodeSelectorTerms {
			if len(term.MatchFields) > 0 {
				return strings.Join(term.MatchFields[0].Values, ",")
			}
		}
	}
	return pod.Spec.NodeName
}

// hasRoom reports whether the scheduler counts a pod against a node.
func hasRoom(pod *corev1.Pod, node string) bool {
	return !slim.HasEnded(pod) && (pod.Spec.NodeName == node || pod.Status.NominatedNodeName == node)
}

func placeholderName(loan, node string, amounts market.Amounts) string {
	return names.Child(placeholderPrefix, loan, node, fmt.Sprint(amounts))
}

// placeholder returns a pod that keeps room on a node. The chart's ConfigMap owns it, so that it
// goes when no spoke is left to hand the room over.
func placeholder(cluster *provider.Cluster, owner *corev1.ConfigMap, loan, node string, amounts market.Amounts) *corev1.Pod {
	agent := cluster.Settings.NodeAgent
	onNode := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: placeholderName(loan, node, amounts),
			Labels:          map[string]string{names.ManagedByLabel: names.Manager, spokev1.PlaceholderLabel: loan},
			Annotations:     map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}},
			}},
			AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(0)), ImagePullSecrets: agent.ImagePullSecrets,
			SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			Containers: []corev1.Container{{
				Name: "placeholder", Image: agent.Image, ImagePullPolicy: agent.ImagePullPolicy, Command: []string{"sleep", "infinity"},
				Resources: resourcesOf(amounts),
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// resourcesOf sets limits only where Kubernetes demands them. What is left of memory may be too
// little to start in.
func resourcesOf(amounts market.Amounts) corev1.ResourceRequirements {
	limits := maps.Clone(amounts)
	maps.DeleteFunc(limits, func(name string, _ int64) bool { return isUsual(name) })
	return corev1.ResourceRequirements{Requests: market.List(amounts), Limits: market.List(limits)}
}

// applyHold brings a loan's placeholders on a node in line with its hold. It deletes one only once
// each pod that takes its place has the room, or the provider's own waiting pods would get there
// first. It reports whether it has let go of any room.
func (r *surveyReconciler) applyHold(ctx context.Context, loan, node string, h *hold, existing []*corev1.Pod) (released bool, _ error) {
	c, successors := r.cluster.GetClient(), slices.Clone(h.handed)
	var errs []error
	secured := true
	if len(h.amounts) > 0 {
		name := placeholderName(loan, node, h.amounts)
		if i := slices.IndexFunc(existing, func(pod *corev1.Pod) bool { return pod.Name == name && !slim.HasEnded(pod) }); i >= 0 {
			successors, existing = append(successors, existing[i]), slices.Delete(slices.Clone(existing), i, i+1)
		} else {
			secured, errs = false, append(errs, r.createPlaceholder(ctx, loan, node, h.amounts))
		}
	}
	// An older scheduler tries the waiting pods again only when a bound pod goes. So a placeholder that
	// is only nominated hands nothing over yet, and goes before one that is bound.
	existing = slices.SortedFunc(slices.Values(existing), func(a, b *corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
	bound := slices.ContainsFunc(existing, func(pod *corev1.Pod) bool { return hasRoom(pod, node) && pod.Spec.NodeName != "" })
	if slices.ContainsFunc(existing, func(pod *corev1.Pod) bool { return hasRoom(pod, node) }) {
		for _, pod := range successors {
			if hasRoom(pod, node) {
				continue
			}
			// The scheduler clears a nomination when it fails to place the pod, so that must come first.
			if secured = false; bound && slim.IsUnschedulable(pod) {
				errs = append(errs, nominate(ctx, c, pod, node))
			}
		}
	}
	for _, pod := range existing {
		if secured || !hasRoom(pod, node) {
			released, errs = released || hasRoom(pod, node), append(errs, kube.Delete(ctx, c, pod.DeepCopy()))
		}
	}
	return released, errors.Join(errs...)
}

func (r *surveyReconciler) createPlaceholder(ctx context.Context, loan, node string, amounts market.Amounts) error {
	c, owner := r.cluster.GetClient(), &corev1.ConfigMap{}
	err := c.Get(ctx, client.ObjectKey{Namespace: r.cluster.Namespace, Name: names.SpokeConfigMap}, owner)
	if err == nil {
		err = c.Create(ctx, placeholder(r.cluster, owner, loan, node, amounts))
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("making a placeholder pod: %w", err)
	}
	return nil
}

// nominate has the scheduler keep room on a node for a pod, against all of the same priority or less.
func nominate(ctx context.Context, c client.Client, pod *corev1.Pod, node string) error {
	nominated := pod.DeepCopy()
	nominated.Status.NominatedNodeName = node
	err := c.Status().Patch(ctx, nominated, client.MergeFromWithOptions(pod, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("nominating a node for the pod %s: %w", pod.Name, err)
	}
	return nil
}
