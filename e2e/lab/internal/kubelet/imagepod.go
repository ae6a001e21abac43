package kubelet

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

const restartDelay = 2 * time.Second

// imagePod runs a pod whose images were all added: its init containers, and then
// its one container. Whoever made the pod, it is bound to controlPlaneNode.
type imagePod struct {
	kubelet *Kubelet
	object  *corev1.Pod
	dir     string
	ports   map[int]*process.Port

	// statuses has the init containers', and then the container's.
	statuses []corev1.ContainerStatus

	cancel context.CancelFunc
	done   chan struct{}
}

// syncImagePod starts or stops the processes of such a pod. object is empty if
// there is none of that name.
func (k *Kubelet) syncImagePod(ctx context.Context, key client.ObjectKey, object *corev1.Pod) error {
	if stored, found := k.imagePods.Load(key); found {
		r := stored.(*imagePod)
		if r.object.UID == object.UID && object.DeletionTimestamp == nil {
			return nil
		}
		r.cancel()
		<-r.done
		k.imagePods.Delete(key)
	}
	unknown := func(c corev1.Container) bool {
		_, found := k.images.Load(c.Image)
		return !found
	}
	containers := slices.Concat(object.Spec.InitContainers, object.Spec.Containers)
	if object.DeletionTimestamp != nil || len(object.Spec.Containers) != 1 || slices.ContainsFunc(containers, unknown) {
		return nil
	}
	if object.Spec.NodeName == "" {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: object.Name}, Target: corev1.ObjectReference{Name: controlPlaneNode}}
		return ignoreStale(k.cached.SubResource("binding").Create(ctx, object, binding))
	}

	r := &imagePod{kubelet: k, object: object.DeepCopy(), dir: filepath.Join(k.PodDir, string(object.UID)), ports: map[int]*process.Port{}, done: make(chan struct{})}
	for _, declared := range object.Spec.Containers[0].Ports {
		port, err := process.ReservePort()
		if err != nil {
			return err
		}
		r.ports[int(declared.ContainerPort)] = port
	}
	for _, c := range containers {
		r.statuses = append(r.statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: waiting("PodInitializing", "")})
	}
	life, cancel := context.WithCancel(k.life)
	r.cancel = cancel
	k.imagePods.Store(key, r)
	k.running.Go(func() {
		defer close(r.done)
		r.run(life, containers)
		for _, port := range r.ports {
			port.Release()
		}
		_ = os.RemoveAll(r.dir) // What is left goes with the lab's folder.
	})
	return nil
}

// ImagePodLog returns the file that gets the output of a pod's containers.
func (k *Kubelet) ImagePodLog(pod string) string { return filepath.Join(k.LogDir, k.Cluster+"."+pod) }

func (r *imagePod) run(ctx context.Context, containers []corev1.Container) {
	restarts := r.object.Spec.RestartPolicy != corev1.RestartPolicyNever
	for i := 0; i < len(containers) && ctx.Err() == nil; {
		status, isMain := &r.statuses[i], i == len(containers)-1
		end, err := r.runContainer(ctx, containers[i], status)
		switch {
		case err != nil:
			status.State = waiting("CreateContainerConfigError", err.Error())
		case end.ExitCode == 0 && !isMain:
			status.State, status.Ready = corev1.ContainerState{Terminated: end}, true
			i++
			continue
		case !restarts:
			status.State = corev1.ContainerState{Terminated: end}
			r.report(ctx, map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[end.ExitCode == 0])
			return
		default:
			status.State, status.LastTerminationState.Terminated = waiting("CrashLoopBackOff", ""), end
			status.RestartCount++
		}
		r.report(ctx, corev1.PodPending)
		select {
		case <-ctx.Done():
		case <-time.After(restartDelay):
		}
	}
}

// runContainer runs a container once. It is ready once its readiness probe has
// passed, which is all that the lab makes of a probe.
func (r *imagePod) runContainer(ctx context.Context, c corev1.Container, status *corev1.ContainerStatus) (*corev1.ContainerStateTerminated, error) {
	cmd, err := r.containerCommand(ctx, c)
	if err != nil {
		return nil, err
	}
	end := &corev1.ContainerStateTerminated{StartedAt: metav1.Now(), Reason: "Completed"}
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: end.StartedAt}}
	r.report(ctx, corev1.PodRunning)

	running, ended := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		defer ended()
		code, err := process.Run(ctx, cmd, r.kubelet.ImagePodLog(r.object.Name))
		if end.ExitCode, end.FinishedAt = int32(code), metav1.Now(); code != 0 {
			end.Reason = "Error"
		}
		result <- err
	}()
	if probe := c.ReadinessProbe; probe != nil && r.awaitProbe(running, c, probe) == nil {
		status.Ready = true
		r.report(ctx, corev1.PodRunning)
	}
	err = <-result
	status.Ready = false
	return end, err
}

func (r *imagePod) awaitProbe(ctx context.Context, c corev1.Container, probe *corev1.Probe) error {
	switch {
	case probe.TCPSocket != nil:
		return r.awaitPort(ctx, c, probe.TCPSocket.Port.String())
	case probe.Exec == nil:
		return errors.New("the lab runs only probes of a port or with a command")
	}
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		cmd, err := r.containerCommand(ctx, corev1.Container{Image: c.Image, Command: probe.Exec.Command})
		return err == nil && cmd.Run() == nil, err
	})
}

func (r *imagePod) awaitPort(ctx context.Context, c corev1.Container, name string) error {
	i := slices.IndexFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == name })
	if i < 0 {
		return errors.New("the probe names no declared port")
	}
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, false, func(context.Context) (bool, error) {
		conn, err := net.Dial("tcp", r.ports[int(c.Ports[i].ContainerPort)].Address())
		return err == nil && conn.Close() == nil, nil
	})
}

// report writes the pod's status, unless the pod is going.
func (r *imagePod) report(ctx context.Context, phase corev1.PodPhase) {
	last := len(r.statuses) - 1
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if r.statuses[last].Ready {
		ready.Status = corev1.ConditionTrue
	}
	_ = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod := &corev1.Pod{}
		if err := r.kubelet.live.Get(ctx, client.ObjectKeyFromObject(r.object), pod); err != nil || pod.UID != r.object.UID {
			return err
		}
		pod.Status.Phase, pod.Status.Conditions = phase, []corev1.PodCondition{ready}
		pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = slices.Clone(r.statuses[:last]), slices.Clone(r.statuses[last:])
		return r.kubelet.cached.Status().Update(ctx, pod)
	})
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}
