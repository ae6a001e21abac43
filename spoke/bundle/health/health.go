// Package health says whether an object of a bundle does its job. It follows kstatus, except
// where that would call an object ready which is not, or wait for one that never will be.
package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/inventory"
)

// A namespace's administrator may not read StorageClasses, so the spoke reads them itself.
// +kubebuilder:rbac:groups=storage.k8s.io,resources=storageclasses,verbs=get

// Result is the health of one object.
type Result struct {
	State   spokev1.State
	Message string

	// Crashing is true of a workload that is progressing, and whose pods keep crashing. They may
	// only be waiting for another object of the bundle.
	Crashing bool

	// Unproven is true of one whose pods are ready, but have crashed too recently to count.
	Unproven bool

	// Stuck is a pod of an earlier revision that must be deleted before its StatefulSet can go on.
	Stuck *metav1.ObjectMeta
}

// Ready is the result for a healthy object.
var Ready = Result{State: spokev1.StateReady}

// Progressing returns the result for an object that is on its way.
func Progressing(format string, args ...any) Result {
	return Result{State: spokev1.StateProgressing, Message: fmt.Sprintf(format, args...)}
}

// Failed returns the result for an object that will not become healthy by itself.
func Failed(format string, args ...any) Result {
	return Result{State: spokev1.StateFailed, Message: fmt.Sprintf(format, args...)}
}

// Checker evaluates the objects of one bundle.
type Checker struct {
	// Workloads reads pods with the bundle's rights, and StorageClasses with the spoke's.
	Workloads      kubernetes.Interface
	StorageClasses client.Reader

	Expressions Expressions
}

// Of returns an object's health.
func (c Checker) Of(ctx context.Context, obj *unstructured.Unstructured, resource access.Resource) Result {
	if obj.GetDeletionTimestamp() != nil {
		return Progressing("it is being deleted")
	}
	kind := obj.GroupVersionKind().GroupKind()
	if check, ok := c.Expressions[kind]; ok {
		return check.of(ctx, obj)
	}
	switch {
	case inventory.RunsOnce(obj):
		return c.ofJob(ctx, obj)
	case IsWorkload(obj):
		return c.ofWorkload(ctx, obj)
	case kind == schema.GroupKind{Kind: "Pod"}:
		return ofPod(obj)
	case kind == schema.GroupKind{Kind: "Service"}:
		return ofService(typed[corev1.Service](obj))
	case kind == schema.GroupKind{Kind: "PersistentVolumeClaim"}:
		return c.ofClaim(ctx, typed[corev1.PersistentVolumeClaim](obj))
	case kind.Kind == "APIService", !access.IsBuiltIn(kind.Group):
		return ofCustom(obj, resource)
	default:
		return ofKstatus(obj)
	}
}

// typed converts an object that the API server has validated.
func typed[T any](obj *unstructured.Unstructured) *T {
	into := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, into)
	return into
}

func ofKstatus(obj *unstructured.Unstructured) Result {
	result, err := status.Compute(obj)
	switch {
	case err != nil:
		return Progressing("its status cannot be read, so give its kind a check in healthChecks: %v", err)
	case result.Status == status.CurrentStatus:
		return Ready
	case result.Status == status.FailedStatus:
		return Failed("%s", result.Message)
	default:
		return Progressing("%s", result.Message)
	}
}

func ofService(service *corev1.Service) Result {
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0 {
		return Progressing("its load balancer has no address yet")
	}
	return Ready
}

// ofClaim counts a claim that waits for its first pod as ready. If a pod of the bundle needs it,
// that pod's workload is not.
func (c Checker) ofClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) Result {
	switch claim.Status.Phase {
	case corev1.ClaimBound:
		return Ready
	case corev1.ClaimLost:
		return Failed("it has lost its volume")
	default:
	}
	name, class := ptr.Deref(claim.Spec.StorageClassName, ""), &storagev1.StorageClass{}
	if name == "" {
		return Progressing("it is not bound, and has no StorageClass")
	}
	if err := c.StorageClasses.Get(ctx, client.ObjectKey{Name: name}, class); err != nil {
		return Progressing("it is not bound: %v", err)
	}
	if ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer && claim.Annotations["volume.kubernetes.io/selected-node"] == "" {
		return Ready
	}
	return Progressing("it is not bound")
}

// quietKinds have the status subresource, which their controllers leave empty by default. A group
// alone stands for all of its kinds.
var quietKinds = []string{
	"networking.istio.io", "security.istio.io", "telemetry.istio.io", "extensions.istio.io", "metallb.io",
	"AlertmanagerConfig.monitoring.coreos.com", "PodMonitor.monitoring.coreos.com", "Probe.monitoring.coreos.com",
	"PrometheusRule.monitoring.coreos.com", "ScrapeConfig.monitoring.coreos.com", "ServiceMonitor.monitoring.coreos.com",
	"CiliumNetworkPolicy.cilium.io", "CiliumClusterwideNetworkPolicy.cilium.io", "IngressClassParams.elbv2.k8s.aws",
}

// readyConditions are those by which kinds commonly say that they work.
var readyConditions = []string{"Ready", "Available", "Accepted", "Programmed"}

// busyConditions say that a controller is at work. It may write one before any of readyConditions.
var busyConditions = []string{"Issuing", "Pending", "Progressing", "Provisioning"}

func ofCustom(obj *unstructured.Unstructured, resource access.Resource) Result {
	if result := ofKstatus(obj); result != Ready {
		return result
	}
	kind := obj.GroupVersionKind().GroupKind()
	reported, _ := obj.Object["status"].(map[string]any)
	if len(reported) == 0 && resource.HasStatus && !slices.Contains(quietKinds, kind.Group) && !slices.Contains(quietKinds, kind.String()) {
		return Progressing("it has no status yet; if its kind never gets one, say so in healthChecks")
	}
	conditions := typed[struct {
		Conditions []metav1.Condition `json:"conditions"`
	}](&unstructured.Unstructured{Object: reported}).Conditions
	saysReady := slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return slices.Contains(readyConditions, c.Type) })
	for _, condition := range conditions {
		switch {
		case !saysReady && slices.Contains(busyConditions, condition.Type) && condition.Status == metav1.ConditionTrue:
			return Progressing("%s", strings.TrimSuffix("it is "+condition.Type+": "+condition.Message, ": "))
		case !slices.Contains(readyConditions, condition.Type):
		case condition.ObservedGeneration != 0 && condition.ObservedGeneration < obj.GetGeneration():
			return Progressing("its controller has not seen this generation yet")
		case condition.Status != metav1.ConditionTrue:
			return Progressing("%s", strings.TrimSuffix("it is not "+condition.Type+": "+condition.Message, ": "))
		}
	}
	return Ready
}
