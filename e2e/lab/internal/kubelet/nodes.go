package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hubward/hubward/e2e/lab/internal/nodetree"
)

// Machine is what stands behind a Node.
type Machine struct {
	// Root is the folder that a hostPath of / means.
	Root string
	// Wrapper goes before the command of each pod on the node.
	Wrapper []string

	// adopted is true where the lab chose Root, and so lays it out. It did so
	// last for runtime.
	adopted bool
	runtime string
}

// SetMachine says what stands behind a Node that is yet to be created. Any
// other Node gets a folder in NodeDir.
func (k *Kubelet) SetMachine(node string, machine Machine) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.machines[node] = &machine
}

// NodeRoot returns the folder that stands for a node's file system.
func (k *Kubelet) NodeRoot(node string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if machine := k.machines[node]; machine != nil {
		return machine.Root
	}
	return filepath.Join(k.NodeDir, node)
}

// machineOf returns a node's machine, with its folder laid out.
func (k *Kubelet) machineOf(ctx context.Context, name string) (Machine, error) {
	if name == controlPlaneNode {
		return Machine{Root: filepath.Join(k.NodeDir, name)}, nil
	}
	var node corev1.Node
	if err := k.cached.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return Machine{}, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	runtime := node.Status.NodeInfo.ContainerRuntimeVersion
	if machine := k.machines[name]; machine == nil || machine.adopted && machine.runtime != runtime {
		root := filepath.Join(k.NodeDir, name)
		if err := nodetree.Write(root, runtime); err != nil {
			return Machine{}, fmt.Errorf("laying out the folder of the node %s: %w", name, err)
		}
		k.machines[name] = &Machine{Root: root, adopted: true, runtime: runtime}
	}
	return *k.machines[name], nil
}

// nodeReconciler completes a new Node as its kubelet and the node lifecycle
// controller would. A Ready condition that somebody else set is left alone.
type nodeReconciler struct{ *Kubelet }

func (r nodeReconciler) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if _, err := r.machineOf(ctx, node.Name); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	ready := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if ready < 0 {
		node.Status.Conditions = append(node.Status.Conditions, ReadyCondition())
		return reconcile.Result{}, ignoreStale(r.cached.Status().Update(ctx, node))
	}

	before := node.DeepCopy()
	node.Labels = labels.Merge(WellKnownLabels(node), node.Labels)
	if node.Status.Conditions[ready].Status == corev1.ConditionTrue {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
	}
	if equality.Semantic.DeepEqual(before, node) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, ignoreStale(r.cached.Update(ctx, node))
}

// WellKnownLabels returns the labels that a kubelet gives its Node.
func WellKnownLabels(node *corev1.Node) labels.Set {
	set := labels.Set{
		corev1.LabelOSStable:   cmp.Or(node.Status.NodeInfo.OperatingSystem, "linux"),
		corev1.LabelArchStable: cmp.Or(node.Status.NodeInfo.Architecture, "amd64"),
	}
	if len(node.Name) <= 63 {
		set[corev1.LabelHostname] = node.Name
	}
	return set
}

// ReadyCondition is the condition of a node that has just become ready.
func ReadyCondition() corev1.NodeCondition {
	now := metav1.Now()
	return corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "simulated by the lab",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
}
