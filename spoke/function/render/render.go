// Package render turns a Function into the objects that run it. Everything here
// is a pure function of its arguments.
//
// Users' text never enters a script. It travels in arguments and environment
// variables, which the fixed scripts in scripts/ pass on in quotes.
package render

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

const (
	// ReferencesAnnotation changes with the content of the Secrets and ConfigMaps
	// that the pods read, and so rolls them.
	ReferencesAnnotation = "hubward.dev/references"

	componentLabel = "app.kubernetes.io/component"

	// maxName leaves room for the revision in a pod's controller-revision-hash.
	maxName = 52
)

var (
	grpcPort    = corev1.ContainerPort{Name: "tcp-grpc", ContainerPort: 9093, Protocol: corev1.ProtocolTCP}
	metricsPort = corev1.ContainerPort{Name: "http-metrics", ContainerPort: 9094, Protocol: corev1.ProtocolTCP}
)

// Name returns the name of a Function's StatefulSet and autoscalers.
func Name(function string) string {
	if name := function + "-function"; len(name) <= maxName && len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	suffix := "-" + names.DigestOf(function).String()[:12]
	readable := "fn-" + strings.ReplaceAll(function, ".", "-")
	return readable[:min(len(readable), maxName-len(suffix))] + suffix
}

// ServiceName returns the name of a Function's Service.
func ServiceName(function string) string { return Name(function) + "-headless" }

// JobName returns the name of a Function's clean-up Job.
func JobName(function string) string { return Name(function) + "-cleanup" }

// Labels are on everything that is made for a Function.
func Labels(function string) labels.Set {
	return labels.Set{names.ManagedByLabel: names.Manager, spokev1.FunctionLabel: Name(function)}
}

// Selector selects the pods that run a Function, but not its clean-up.
func Selector(function string) labels.Set {
	return labels.Set{spokev1.FunctionLabel: Name(function), componentLabel: "instance"}
}

// StatefulSet renders a Function's StatefulSet, but for its Replicas. references
// is the value of ReferencesAnnotation. An error says what to change.
func StatefulSet(f *spokev1.Function, allowed settings.Functions, references string) (appsv1.StatefulSetSpec, error) {
	template, err := instancePod(f.DeepCopy(), allowed)
	if err != nil {
		return appsv1.StatefulSetSpec{}, err
	}
	template.Annotations[ReferencesAnnotation] = references
	return appsv1.StatefulSetSpec{
		Selector:            &metav1.LabelSelector{MatchLabels: Selector(f.Name)},
		ServiceName:         ServiceName(f.Name),
		PodManagementPolicy: appsv1.ParallelPodManagement,
		Template:            template,

		VolumeClaimTemplates:                 claimTemplates(f),
		PersistentVolumeClaimRetentionPolicy: f.Spec.PersistentVolumeClaimRetentionPolicy.DeepCopy(),
	}, cmp.Or(permit(f, &template, allowed), permitClaims(f, allowed))
}

func claimTemplates(f *spokev1.Function) (claims []corev1.PersistentVolumeClaim) {
	for _, t := range f.DeepCopy().Spec.VolumeClaimTemplates {
		claims = append(claims, corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: t.Metadata.Name, Labels: t.Metadata.Labels, Annotations: t.Metadata.Annotations},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: t.Spec.AccessModes, Resources: t.Spec.Resources, StorageClassName: t.Spec.StorageClassName,
				VolumeMode: new(corev1.PersistentVolumeFilesystem),
			},
		})
	}
	return claims
}

// Inputs returns the part of a spec that its StatefulSet is rendered from. The rest can
// change without a new pod.
func Inputs(spec *spokev1.FunctionSpec) *spokev1.FunctionSpec {
	s := spec.DeepCopy()
	if !s.ShowPreciseParallelism {
		s.Replicas, s.MinReplicas = nil, nil
	}
	s.MaxReplicas, s.CleanupSubscription, s.CleanupImage, s.Pulsar.CleanupAuthConfig = nil, false, "", nil
	s.Pod.BuiltinAutoscaler, s.Pod.AutoScalingMetrics, s.Pod.AutoScalingBehavior, s.Pod.VPA = nil, nil, nil, nil
	return s
}

// Replicas returns what the StatefulSet's replicas should be, given what they
// are. An autoscaler's choice stands, but it never leaves or reaches zero.
func Replicas(spec *spokev1.FunctionSpec, current *int32) int32 {
	replicas := ptr.Deref(spec.Replicas, 1)
	switch {
	case replicas == 0:
		return 0
	case spec.MaxReplicas != nil && ptr.Deref(current, 0) > 0:
		return *current
	default:
		return max(replicas, ptr.Deref(spec.MinReplicas, 0))
	}
}

// Service renders a Function's headless Service.
func Service(f *spokev1.Function) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: Selector(f.Name)}
	for _, port := range []corev1.ContainerPort{grpcPort, metricsPort} {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
		})
	}
	return spec
}

// identity is how Pulsar knows a function.
type identity struct{ tenant, namespace, name, cluster string }

func identify(f *spokev1.Function) identity {
	s := &f.Spec
	return identity{cmp.Or(s.Tenant, "public"), cmp.Or(s.Namespace, "default"), cmp.Or(s.Name, f.Name), cmp.Or(s.ClusterName, "kubernetes")}
}

func (i identity) join(separator string) string {
	return i.tenant + separator + i.namespace + separator + i.name
}
