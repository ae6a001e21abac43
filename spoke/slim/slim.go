// Package slim cuts the objects that a cluster has by the thousand down to the
// fields that the spoke reads, before they enter its cache.
package slim

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	slimmed.Status.Capacity = hugePages(full.Status.Capacity)
	slimmed.Spec.PodCIDRs, slimmed.Status.Addresses = full.Spec.PodCIDRs, publicAddresses(full.Status.Addresses)
	for _, c := range full.Status.Conditions {
		if c.Type == corev1.NodeReady {
			slimmed.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}}
		}
	}
	return slimmed
}

// hugePages returns nil for the usual node, which has none.
func hugePages(capacity corev1.ResourceList) (pages corev1.ResourceList) {
	for name, amount := range capacity {
		if !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) || amount.IsZero() {
			continue
		}
		if pages == nil {
			pages = corev1.ResourceList{}
		}
		pages[name] = amount
	}
	return pages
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

// foreignMeta keeps enough for the spoke to recognise an object whose labels were removed.
func foreignMeta(m metav1.ObjectMeta) metav1.ObjectMeta {
	m.ManagedFields, m.Annotations = nil, maps.Clone(m.Annotations)
	delete(m.Annotations, corev1.LastAppliedConfigAnnotation) // It repeats the data.
	return m
}
