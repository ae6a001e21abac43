package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// populators is how many objects are being written at any moment.
	populators = 8

	// replicas is how many pods a workload has.
	replicas = 10

	databaseLabel = "example.com/database"
)

// pausedAgent is a DaemonSet that the spoke leaves alone, and that the lab cannot
// run. A thousand real agents would not fit on the machine.
const pausedAgent = `
apiVersion: v1
kind: Namespace
metadata:
  name: hubward-node
  labels: {app.kubernetes.io/managed-by: hubward-spoke}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hubward-node
  namespace: hubward-node
  labels: {app.kubernetes.io/managed-by: hubward-spoke}
  annotations: {hubward.dev/managed: "false"}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: hubward-node}}
  template:
    metadata: {labels: {app.kubernetes.io/name: hubward-node}}
    spec: {containers: [{name: agent, image: simulated}]}`

// simulateAgents answers Ready to every entry of every NodeState, until ctx ends.
func simulateAgents(ctx context.Context, cluster *lab.Cluster) error {
	queue := workqueue.NewTyped[*spokev1.NodeState]()
	context.AfterFunc(ctx, queue.ShutDown)
	for range populators {
		go func() {
			for state, ended := queue.Get(); !ended; state, ended = queue.Get() {
				if err := cluster.Client.Status().Update(ctx, answered(state)); err != nil && ctx.Err() == nil {
					log.Printf("answering for %s: %v", state.Name, err)
				}
				queue.Done(state)
			}
		}()
	}
	return errors.Join(cluster.Apply(ctx, pausedAgent), follow(ctx, cluster, &spokev1.NodeState{}, func(state *spokev1.NodeState, deleted bool) {
		if !deleted && state.Status.ObservedGeneration != state.Generation {
			queue.Add(state)
		}
	}))
}

func answered(state *spokev1.NodeState) *spokev1.NodeState {
	state = state.DeepCopy()
	state.ManagedFields, state.Status = nil, spokev1.NodeStateStatus{ObservedGeneration: state.Generation}
	for _, entry := range state.Spec.Entries {
		state.Status.Entries = append(state.Status.Entries, spokev1.NodeEntryStatus{Source: entry.Source, Hash: entry.Hash, State: spokev1.StateReady})
	}
	return state
}

func (r *nodesRun) populate(ctx context.Context) error {
	api, nodes := r.cluster.Client, series("node", r.Nodes)
	agents := &appsv1.DaemonSet{}
	if err := api.Get(ctx, client.ObjectKey{Namespace: lab.AgentNamespace, Name: "hubward-node"}, agents); err != nil {
		return err
	}
	return errors.Join(
		parallel(ctx, r.Nodes, populators, func(ctx context.Context, i int) error {
			return r.cluster.AddNodes(ctx, lab.Node{Name: nodes[i]})
		}),
		parallel(ctx, r.Nodes, populators, func(ctx context.Context, i int) error {
			agent := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: lab.AgentNamespace, Name: nodes[i], Labels: map[string]string{"app.kubernetes.io/name": "hubward-node"}},
				Spec:       corev1.PodSpec{NodeName: nodes[i], Containers: []corev1.Container{{Name: "agent", Image: "simulated"}}},
			}
			agent.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(agents, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
			if err := api.Create(ctx, agent); err != nil {
				return err
			}
			agent.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			return api.Status().Update(ctx, agent)
		}),
		parallel(ctx, r.Pods, populators, func(ctx context.Context, i int) error {
			return api.Create(ctx, workloadPod(i, nodes[i%r.Nodes]))
		}),
		parallel(ctx, configsPerKind, 1, func(ctx context.Context, i int) error {
			return errors.Join(api.Create(ctx, configOf(series("mirror", configsPerKind)[i])), api.Create(ctx, tuning(i)))
		}),
	)
}

// tuning sets one sysctl. The first also has a profile for the nodes that run a
// database, so that pods' labels matter.
func tuning(i int) *spokev1.Tuning {
	t := &spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: series("tuning", configsPerKind)[i]}}
	t.Spec.Sysctls = map[string]spokev1.SysctlValue{fmt.Sprintf("net.ipv4.conf.eth%d.rp_filter", i): "1"}
	if i == 0 {
		t.Spec.Profiles = []spokev1.Profile{{Name: "database", Data: "[sysctl]\nvm.swappiness=1\n"}}
		t.Spec.Recommend = []spokev1.Recommend{{Profile: "database", Match: []spokev1.Match{{
			LabelMatch: spokev1.LabelMatch{Type: spokev1.MatchPod, Label: databaseLabel},
		}}}}
	}
	return t
}

// workloadPod returns the i-th pod. One workload in a hundred is a database.
func workloadPod(i int, node string) *corev1.Pod {
	workload := i / replicas
	app := fmt.Sprintf("app-%d", workload)
	container := corev1.Container{Name: "app", Image: "registry.example.com/" + app + ":1.0", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(50+workload%10*50), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(int64(1+workload%7)*64*mebibyte, resource.BinarySI),
		},
	}}
	for n := range 8 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: strings.Repeat("v", 60)})
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: fmt.Sprintf("%s-%d", app, i),
			Labels:      map[string]string{"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.0", "pod-template-hash": fmt.Sprintf("%010x", workload)},
			Annotations: map[string]string{"example.com/notes": strings.Repeat("n", 1000)},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
	}
	if workload%100 == 0 {
		pod.Labels[databaseLabel] = "true"
	}
	return pod
}
