package kubelet

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// controlPlaneNode is where Deployments' pods are bound, so that they are
// deleted gracefully. It has no Node, and so takes no part in any node count.
const controlPlaneNode = "lab"

func (k *Kubelet) reconcileDeployment(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	deployment := &appsv1.Deployment{}
	if err := k.cached.Get(ctx, request.NamespacedName, deployment); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	set := podSet{key: request.NamespacedName, kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), owner: deployment, template: deployment.Spec.Template, rolling: true}
	ours := k.runs(deployment, set.template)
	if ours {
		for i := range int(ptr.Deref(deployment.Spec.Replicas, 1)) {
			set.slots = append(set.slots, slot{name: strconv.Itoa(i), node: controlPlaneNode})
		}
	}
	count, err := k.sync(ctx, set)
	if err != nil || !ours || k.simulates.Load() {
		return reconcile.Result{}, err
	}

	available := corev1.ConditionFalse
	if int(count.ready) >= len(set.slots) {
		available = corev1.ConditionTrue
	}
	before := deployment.DeepCopy()
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration:  deployment.Generation,
		Replicas:            count.total,
		UpdatedReplicas:     count.updated,
		ReadyReplicas:       count.ready,
		AvailableReplicas:   count.ready,
		UnavailableReplicas: int32(len(set.slots)) - count.ready,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: available},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	return reconcile.Result{}, k.updateStatus(ctx, before, deployment)
}

func (k *Kubelet) reconcileDaemonSet(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	daemonSet := &appsv1.DaemonSet{}
	if err := k.cached.Get(ctx, request.NamespacedName, daemonSet); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	set := podSet{key: request.NamespacedName, kind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"), owner: daemonSet, template: daemonSet.Spec.Template}
	ours := k.runs(daemonSet, set.template)
	if ours {
		var nodes corev1.NodeList
		if err := k.cached.List(ctx, &nodes); err != nil {
			return reconcile.Result{}, err
		}
		for _, node := range nodes.Items {
			present := len(k.Pods(Target{Workload: daemonSet.Name, Slot: node.Name})) > 0
			if daemonFits(set.template.Spec, &node, present) {
				set.slots = append(set.slots, slot{name: node.Name, node: node.Name})
			}
		}
	}
	count, err := k.sync(ctx, set)
	if err != nil || !ours || k.simulates.Load() {
		return reconcile.Result{}, err
	}

	before := daemonSet.DeepCopy()
	daemonSet.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     daemonSet.Generation,
		DesiredNumberScheduled: int32(len(set.slots)),
		CurrentNumberScheduled: count.total,
		UpdatedNumberScheduled: count.updated,
		NumberReady:            count.ready,
		NumberAvailable:        count.ready,
		NumberUnavailable:      int32(len(set.slots)) - count.ready,
	}
	return reconcile.Result{}, k.updateStatus(ctx, before, daemonSet)
}

// reconcileJob keeps one pod for a Job of Hubward's. It writes no status.
func (k *Kubelet) reconcileJob(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job := &batchv1.Job{}
	if err := k.cached.Get(ctx, request.NamespacedName, job); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	set := podSet{key: request.NamespacedName, kind: batchv1.SchemeGroupVersion.WithKind("Job"), owner: job, template: job.Spec.Template}
	if k.runs(job, set.template) {
		set.slots = []slot{{name: "0", node: controlPlaneNode}}
	} else if job.UID != "" {
		return reconcile.Result{}, nil
	}
	_, err := k.sync(ctx, set)
	return reconcile.Result{}, err
}

// runs tells whether a workload should have pods here. One that was not found
// is empty, and so should not.
func (k *Kubelet) runs(workload client.Object, template corev1.PodTemplateSpec) bool {
	containers := template.Spec.Containers
	return workload.GetDeletionTimestamp() == nil && len(containers) == 1 && k.Program(containers[0]) != ""
}

func (k *Kubelet) updateStatus(ctx context.Context, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return ignoreStale(k.cached.Status().Update(ctx, after))
}

// ignoreStale drops the errors that come of a cache that is behind: the event
// that brings it up to date also brings another try.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// every enqueues all objects of a kind, whatever the event.
func (k *Kubelet) every(kind client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		list := kind.DeepCopyObject().(client.ObjectList)
		if k.cached.List(ctx, list) != nil {
			return nil // The cache fails only while it stops.
		}
		var requests []reconcile.Request
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
		return requests
	})
}
