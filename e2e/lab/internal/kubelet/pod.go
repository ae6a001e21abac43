package kubelet

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// Pod is a pod's process, with the folder and the ports that stand in for its
// sandbox.
type Pod struct {
	*process.Process
	// Object is the pod as it was when it started. It must not be changed.
	Object *corev1.Pod

	target Target
	dir    string
	ports  map[int32]*process.Port

	// files guards dir's content, and tokenDue.
	files    sync.Mutex
	tokenDue time.Time
}

// Addresses maps the name and the number of each declared port to where it
// listens on loopback.
func (p *Pod) Addresses() map[string]string {
	addresses := map[string]string{}
	for _, declared := range p.Object.Spec.Containers[0].Ports {
		address := p.ports[declared.ContainerPort].Address()
		addresses[declared.Name], addresses[strconv.Itoa(int(declared.ContainerPort))] = address, address
	}
	return addresses
}

func (k *Kubelet) reconcilePod(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := &corev1.Pod{}
	err := k.cached.Get(ctx, request.NamespacedName, object)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if err := k.syncImagePod(ctx, request.NamespacedName, object); err != nil {
		return reconcile.Result{}, err
	}
	k.mu.Lock()
	pod := k.pods[request.NamespacedName]
	k.mu.Unlock()

	switch {
	case pod != nil && (object.UID != pod.Object.UID || object.DeletionTimestamp != nil):
		// The process's end brings another event.
		pod.Terminate(time.Duration(ptr.Deref(object.DeletionGracePeriodSeconds, 0)) * time.Second)
		return reconcile.Result{}, nil
	case object.DeletionTimestamp != nil:
		return reconcile.Result{}, ignoreStale(k.cached.Delete(ctx, object, client.GracePeriodSeconds(0), client.Preconditions{UID: &object.UID}))
	case apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case !isOurs(object):
		return reconcile.Result{}, k.simulate(ctx, object)
	case pod == nil:
		if pod, err = k.startPod(object.DeepCopy()); err != nil {
			return reconcile.Result{}, err
		}
	}

	before, state := object.DeepCopy(), pod.Status()
	setPodStatus(object, state)
	if err := k.updateStatus(ctx, before, object); err != nil || state.PID == 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: time.Minute}, k.refreshFiles(ctx, pod)
}

func (k *Kubelet) startPod(object *corev1.Pod) (*Pod, error) {
	pod := &Pod{
		Object: object,
		target: Target{Workload: metav1.GetControllerOf(object).Name, Slot: object.Annotations[slotAnnotation]},
		dir:    filepath.Join(k.PodDir, object.Name),
		ports:  map[int32]*process.Port{},
	}
	container := object.Spec.Containers[0]
	for _, declared := range container.Ports {
		port, err := process.ReservePort()
		if err != nil {
			return nil, err
		}
		pod.ports[declared.ContainerPort] = port
	}
	changed := func() {
		select {
		case k.changes <- event.GenericEvent{Object: object}:
		case <-k.life.Done():
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	name := k.processName(pod.target, object.Spec.NodeName)
	spec := process.Spec{
		LogFile: filepath.Join(k.LogDir, name),
		PIDFile: filepath.Join(k.PIDDir, name),
		Command: func(ctx context.Context) (*exec.Cmd, error) { return k.command(ctx, pod) },
		Held:    func() bool { return k.held(pod.target) },
		Changed: changed,
		Once:    object.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
	}
	if probe := container.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		spec.Probe = process.HTTPProbe(http.DefaultClient, "http://"+pod.Addresses()[probe.HTTPGet.Port.String()]+probe.HTTPGet.Path)
	}
	pod.Process = process.Start(k.life, spec)
	k.pods[client.ObjectKeyFromObject(object)] = pod
	k.running.Go(func() {
		<-pod.Done()
		k.removePod(pod)
		changed()
	})
	return pod, nil
}

func (k *Kubelet) removePod(pod *Pod) {
	k.mu.Lock()
	delete(k.pods, client.ObjectKeyFromObject(pod.Object))
	k.mu.Unlock()
	for _, port := range pod.ports {
		port.Release()
	}
	_ = os.RemoveAll(pod.dir) // What is left goes with the lab's folder.
}

// podsBeside enqueues the pods that might mount an object.
func (k *Kubelet) podsBeside(_ context.Context, object client.Object) []reconcile.Request {
	k.mu.Lock()
	defer k.mu.Unlock()
	var requests []reconcile.Request
	for key := range k.pods {
		if key.Namespace == object.GetNamespace() {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}
