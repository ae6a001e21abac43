package nodes

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// AgentCache selects the one object of a kind that belongs to the agent. RBAC
// allows no wider watch.
func AgentCache() cache.Config {
	return cache.Config{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, names.Agent)}
}

// Cache lists the kinds that only this package reads, and what a cluster's
// cache keeps of them.
func Cache() map[client.Object]cache.ByObject {
	global := cache.ByObject{Field: AgentCache().FieldSelector}
	namespaced := func() cache.ByObject {
		return cache.ByObject{Namespaces: map[string]cache.Config{names.Agent: AgentCache()}}
	}
	return map[client.Object]cache.ByObject{
		&spokev1.NodeState{}:         {},
		&corev1.Node{}:               {Transform: slim},
		&corev1.Pod{}:                {Transform: slim},
		&corev1.Namespace{}:          global,
		&rbacv1.ClusterRole{}:        global,
		&rbacv1.ClusterRoleBinding{}: global,
		&corev1.ServiceAccount{}:     namespaced(),
		&corev1.ResourceQuota{}:      namespaced(),
		&rbacv1.Role{}:               namespaced(),
		&rbacv1.RoleBinding{}:        namespaced(),
		&appsv1.DaemonSet{}:          namespaced(),
	}
}

// slim keeps only the fields of a Node or Pod that are read.
func slim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Node:
		info := obj.Status.NodeInfo
		slimmed := &corev1.Node{ObjectMeta: slimMeta(obj.ObjectMeta), Spec: corev1.NodeSpec{Taints: obj.Spec.Taints}}
		slimmed.Status.NodeInfo = corev1.NodeSystemInfo{
			ContainerRuntimeVersion: info.ContainerRuntimeVersion, KubeletVersion: info.KubeletVersion,
			OperatingSystem: info.OperatingSystem, OSImage: info.OSImage,
		}
		for _, c := range obj.Status.Conditions {
			if c.Type == corev1.NodeReady {
				slimmed.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}}
			}
		}
		return slimmed, nil
	case *corev1.Pod:
		slimmed := &corev1.Pod{ObjectMeta: slimMeta(obj.ObjectMeta), Spec: corev1.PodSpec{NodeName: obj.Spec.NodeName}}
		if hasEnded(obj) {
			slimmed.Status.Phase = obj.Status.Phase
		}
		if isAgent(obj) {
			slimmed.Status.Conditions = slices.DeleteFunc(slices.Clone(obj.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })
			for _, c := range obj.Status.ContainerStatuses {
				slimmed.Status.ContainerStatuses = append(slimmed.Status.ContainerStatuses, corev1.ContainerStatus{State: corev1.ContainerState{Waiting: c.State.Waiting}})
			}
		}
		return slimmed, nil
	}
	return obj, nil
}

func slimMeta(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp, Labels: m.Labels,
	}
}

// relevant drops updates to fields that the cache does not keep, such as a
// node's heartbeat. It lets resyncs through.
var relevant = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	if e.ObjectOld.GetResourceVersion() == e.ObjectNew.GetResourceVersion() {
		return true
	}
	old := e.ObjectOld.DeepCopyObject().(client.Object)
	old.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	return !equality.Semantic.DeepEqual(old, e.ObjectNew)
}}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isAgent(pod *corev1.Pod) bool {
	return pod.Namespace == names.Agent && pod.Labels[nameLabel] == names.Agent
}
