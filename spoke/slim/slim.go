// Package slim cuts the objects that a cluster has by the thousand down to the
// fields that the spoke reads, before they enter its cache.
package slim

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// Transform slims Nodes and Pods, and empties the Secrets and ConfigMaps that no
// hub delivered. It is a cache's transform, so it may be applied twice.
func Transform(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Node:
		return node(obj), nil
	case *corev1.Pod:
		return pod(obj), nil
	case *corev1.Secret:
		if isForeign(&obj.ObjectMeta) {
			return &corev1.Secret{ObjectMeta: foreignMeta(obj.ObjectMeta), Type: obj.Type, Immutable: obj.Immutable}, nil
		}
	case *corev1.ConfigMap:
		if isForeign(&obj.ObjectMeta) {
			return &corev1.ConfigMap{ObjectMeta: foreignMeta(obj.ObjectMeta), Immutable: obj.Immutable}, nil
		}
	}
	if obj, ok := obj.(metav1.Object); ok {
		obj.SetManagedFields(nil)
	}
	return obj, nil
}

// Changed drops updates to fields that the cache does not keep, such as a node's
// heartbeat. It lets resyncs through.
var Changed = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	if e.ObjectOld.GetResourceVersion() == e.ObjectNew.GetResourceVersion() {
		return true
	}
	old := e.ObjectOld.DeepCopyObject().(client.Object)
	old.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	return !equality.Semantic.DeepEqual(old, e.ObjectNew)
}}

// Requests returns what the scheduler counts for a slimmed Pod.
func Requests(pod *corev1.Pod) corev1.ResourceList { return pod.Spec.Overhead }

// HasEnded reports whether a Pod takes no room any more.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func node(full *corev1.Node) *corev1.Node {
	info := full.Status.NodeInfo
	slimmed := &corev1.Node{
		ObjectMeta: meta(full.ObjectMeta),
		Spec:       corev1.NodeSpec{Taints: full.Spec.Taints, Unschedulable: full.Spec.Unschedulable},
		Status: corev1.NodeStatus{Allocatable: full.Status.Allocatable, NodeInfo: corev1.NodeSystemInfo{
			ContainerRuntimeVersion: info.ContainerRuntimeVersion, KubeletVersion: info.KubeletVersion,
			OperatingSystem: info.OperatingSystem, OSImage: info.OSImage, Architecture: info.Architecture,
		}},
	}
	for _, c := range full.Status.Conditions {
		if c.Type == corev1.NodeReady {
			slimmed.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}}
		}
	}
	return slimmed
}

func pod(full *corev1.Pod) *corev1.Pod {
	slimmed := &corev1.Pod{ObjectMeta: meta(full.ObjectMeta), Spec: corev1.PodSpec{NodeName: full.Spec.NodeName}}
	if HasEnded(full) {
		slimmed.Status.Phase = full.Status.Phase
	} else if requests := resource.PodRequests(full, resource.PodResourcesOptions{UseStatusResources: true}); len(requests) > 0 {
		// Overhead is added to the sum, so a second pass finds the same one.
		slimmed.Spec.Overhead = shared(requests)
	}

	switch {
	case full.Labels[names.ManagedByLabel] == names.Manager:
		slimmed.OwnerReferences = full.OwnerReferences
		slimmed.Status = corev1.PodStatus{
			Phase: full.Status.Phase, Reason: full.Status.Reason, Message: full.Status.Message, Conditions: full.Status.Conditions,
			InitContainerStatuses: causes(full.Status.InitContainerStatuses), ContainerStatuses: causes(full.Status.ContainerStatuses),
		}
	case full.Namespace == names.Agent:
		slimmed.OwnerReferences = full.OwnerReferences
		slimmed.Status.Conditions = slices.DeleteFunc(slices.Clone(full.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })
		slimmed.Status.ContainerStatuses = causes(full.Status.ContainerStatuses)
	}
	slimmed.Status.EphemeralContainerStatuses = oomKills(full)
	return slimmed
}

// causes keeps what says why a container is not running.
func causes(statuses []corev1.ContainerStatus) (kept []corev1.ContainerStatus) {
	for _, c := range statuses {
		kept = append(kept, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: c.Ready, RestartCount: c.RestartCount, State: c.State, LastTerminationState: c.LastTerminationState,
		})
	}
	return kept
}

func meta(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp, Labels: m.Labels,
	}
}

func isForeign(m *metav1.ObjectMeta) bool {
	return m.Labels[spokev1.DeliveredLabel] == "" && m.Labels[names.ManagedByLabel] != names.Manager
}

// foreignMeta is enough to take back an object that has lost its labels.
func foreignMeta(m metav1.ObjectMeta) metav1.ObjectMeta {
	m.ManagedFields, m.Annotations = nil, maps.Clone(m.Annotations)
	delete(m.Annotations, corev1.LastAppliedConfigAnnotation) // It repeats the data.
	return m
}
