package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab/internal/kubelet"
	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// Workload is the processes of a Deployment, one of its replicas, or one node's
// agent. It stays valid while pods come and go.
type Workload struct {
	cluster   *Cluster
	namespace string
	target    kubelet.Target
}

// Hub returns every replica of the hub.
func (c *Cluster) Hub() Workload { return Workload{c, HubNamespace, kubelet.Target{Workload: hubName}} }

// Spoke returns every replica of the spoke.
func (c *Cluster) Spoke() Workload {
	return Workload{c, SpokeNamespace, kubelet.Target{Workload: spokeName}}
}

// Agent returns one node's agent.
func (c *Cluster) Agent(node string) Workload {
	return Workload{c, AgentNamespace, kubelet.Target{Workload: agentName, Slot: node}}
}

// Replica returns one replica of the hub or the spoke, counting from zero.
func (w Workload) Replica(index int) Workload {
	w.target.Slot = strconv.Itoa(index)
	return w
}

// Stop kills the processes with SIGKILL, and keeps them down until Start. Their
// pods stay, and turn not Ready. It may be called before there are any.
func (w Workload) Stop() { w.cluster.kubelet.Hold(w.target) }

// Start undoes Stop, and waits as WaitReady does.
func (w Workload) Start(ctx context.Context) error {
	w.Release()
	return w.WaitReady(ctx)
}

// Release undoes Stop without waiting, for where there may be no pod.
func (w Workload) Release() { w.cluster.kubelet.Release(w.target) }

// Restart is Stop and Start: a crash, after which the pods keep their names.
func (w Workload) Restart(ctx context.Context) error {
	w.Stop()
	return w.Start(ctx)
}

// Signal signals the process of the workload's one pod.
func (w Workload) Signal(signal os.Signal) error {
	pod, err := w.pod()
	if err != nil {
		return err
	}
	return pod.Signal(signal)
}

// WaitReady waits until the processes run and pass their probes, and until a
// whole Deployment has rolled out. It gives up early on a crash loop.
func (w Workload) WaitReady(ctx context.Context) error {
	return await(ctx, w.String(), func(ctx context.Context) error {
		pods := w.pods()
		for _, pod := range pods {
			if err := readiness(pod.Process); err != nil {
				return err
			}
		}
		if w.target.Slot == "" {
			return w.rolledOut(ctx, len(pods))
		}
		_, err := w.pod()
		return err
	})
}

// Log returns all that the processes have printed, over every restart and pod.
func (w Workload) Log() string {
	var log strings.Builder
	for _, file := range w.cluster.kubelet.LogFiles(w.target) {
		data, _ := os.ReadFile(file) // A process that never started has printed nothing.
		log.Write(data)
	}
	return log.String()
}

// Pod describes a pod and its process.
type Pod struct {
	Name string
	// PID is zero while the process is down.
	PID int
	// Kubeconfig is the path of the pod's own, whose token names its node.
	Kubeconfig string
	// Addresses maps the names of the pod's ports to where they listen.
	Addresses map[string]string
}

// Pod returns the workload's one pod. Of a Deployment with several, choose a
// Replica first.
func (w Workload) Pod() (Pod, error) {
	pod, err := w.pod()
	if err != nil {
		return Pod{}, err
	}
	return Pod{Name: pod.Object.Name, PID: pod.Status().PID, Kubeconfig: pod.Kubeconfig(), Addresses: pod.Addresses()}, nil
}

func (w Workload) String() string {
	return strings.TrimSuffix(w.target.Workload+"/"+w.target.Slot, "/") + " on " + w.cluster.Name
}

func (w Workload) pods() []*kubelet.Pod { return w.cluster.kubelet.Pods(w.target) }

func (w Workload) pod() (*kubelet.Pod, error) {
	pods := w.pods()
	if len(pods) != 1 {
		return nil, fmt.Errorf("%s has %d pods, not one", w, len(pods))
	}
	return pods[0], nil
}

func (w Workload) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	return deployment, w.cluster.Client.Get(ctx, client.ObjectKey{Namespace: w.namespace, Name: w.target.Workload}, deployment)
}

func (w Workload) rolledOut(ctx context.Context, running int) error {
	deployment, err := w.deployment(ctx)
	if err != nil {
		return err
	}
	status, want := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration != deployment.Generation || int32(running) != want ||
		status.Replicas != want || status.UpdatedReplicas != want || status.ReadyReplicas != want {
		return fmt.Errorf("of %d pods, %d are up to date and %d ready; see %s", want, status.UpdatedReplicas, status.ReadyReplicas,
			w.cluster.lab.path("logs", w.cluster.Name+".kubelet"))
	}
	return nil
}

var errCrashing = errors.New("it keeps crashing")

// readiness says why a process is not ready, with the end of its log.
func readiness(p *process.Process) error {
	status := p.Status()
	if status.Ready {
		return nil
	}
	err := errors.New(cmp.Or(status.Problem, "it runs, but fails its readiness probe"))
	if status.PID == 0 && status.Crashes >= 5 {
		err = fmt.Errorf("%w: %w", errCrashing, err)
	}
	log, _ := os.ReadFile(p.LogFile()) // A process that never started has none.
	return fmt.Errorf("%w; %s ends with:\n%s", err, p.LogFile(), log[max(0, len(log)-1500):])
}
