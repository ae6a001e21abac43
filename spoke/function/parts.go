package function

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/function/render"
	"github.com/hubward/hubward/spoke/lent"
)

const (
	statefulSetKind = "StatefulSet"
	vpaKind         = "VerticalPodAutoscaler"

	// restartedAnnotation is how `kubectl rollout restart` works.
	restartedAnnotation = "kubectl.kubernetes.io/restartedAt"
)

// part is one object that runs a Function.
type part struct {
	kind, condition string

	// obj starts with only a name, and ends up as the cluster has it.
	obj    client.Object
	wanted bool

	// fingerprint covers the rendered spec and obj's.
	fingerprint func() (names.Digest, error)

	// reset gives obj the rendered spec.
	reset func()

	// scale sets what the fingerprint leaves out. It may be nil.
	scale func()
}

// newPart is for an object whose whole spec is ours. want is nil if the part
// should not exist.
func newPart[S any](kind, condition string, obj client.Object, spec, want *S) part {
	return part{
		kind: kind, condition: condition, obj: obj, wanted: want != nil,
		fingerprint: func() (names.Digest, error) { return names.DigestOfJSON([]*S{want, spec}) },
		reset:       func() { *spec = *want },
	}
}

func (p *pass) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.function.Namespace, Name: name}
}

func (p *pass) statefulSet(want *appsv1.StatefulSetSpec) part {
	set := &appsv1.StatefulSet{ObjectMeta: p.meta(render.Name(p.function.Name))}
	return part{
		kind: statefulSetKind, condition: spokev1.StatefulSetReady, obj: set, wanted: want != nil,
		fingerprint: func() (names.Digest, error) {
			stored := set.Spec
			stored.Replicas = nil
			return names.DigestOfJSON([]*appsv1.StatefulSetSpec{want, &stored})
		},
		reset: func() {
			old := set.Spec
			set.Spec = *want.DeepCopy()
			set.Spec.Replicas = old.Replicas
			if at, ok := old.Template.Annotations[restartedAnnotation]; ok {
				set.Spec.Template.Annotations[restartedAnnotation] = at
			}
		},
		scale: func() { set.Spec.Replicas = new(render.Replicas(&p.function.Spec, set.Spec.Replicas)) },
	}
}

func (p *pass) service(want *corev1.ServiceSpec) part {
	service := &corev1.Service{ObjectMeta: p.meta(render.ServiceName(p.function.Name))}
	return newPart("Service", spokev1.ServiceReady, service, &service.Spec, want)
}

func (p *pass) hpa(want *autoscalingv2.HorizontalPodAutoscalerSpec) part {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: p.meta(render.Name(p.function.Name))}
	return newPart("HorizontalPodAutoscaler", spokev1.HPAReady, hpa, &hpa.Spec, want)
}

func (p *pass) vpa(want *vpav1.VerticalPodAutoscalerSpec) part {
	vpa := &vpav1.VerticalPodAutoscaler{ObjectMeta: p.meta(render.Name(p.function.Name))}
	return newPart(vpaKind, spokev1.VPAReady, vpa, &vpa.Spec, want)
}

// keepParts brings every part in line, and returns a verdict for each that is
// wanted, the StatefulSet's first. A Function that cannot be rendered keeps
// what it has.
func (p *pass) keepParts(ctx context.Context) ([]verdict, error) {
	f := p.function
	refs, err := p.readReferences(ctx)
	if err != nil {
		return nil, err
	}
	f.Status.ObservedReferences = refs.versions
	spec, err := render.StatefulSet(f, p.Settings.Functions, refs.digest.String())
	switch {
	case errors.Is(err, render.ErrNotAllowed):
		return p.standStill(ctx, failed("NotAllowed", "%v", err))
	case err != nil:
		return p.standStill(ctx, failed("Invalid", "%v", err))
	case refs.missing != nil:
		return p.standStill(ctx, *refs.missing)
	}
	if err := p.confine(ctx, &spec.Template.Spec); err != nil {
		return nil, err
	}

	var verdicts []verdict
	for _, part := range []part{p.statefulSet(&spec), p.service(new(render.Service(f))), p.hpa(render.HPA(f)), p.vpa(render.VPA(f))} {
		v, err := p.keep(ctx, part)
		switch {
		case err != nil:
			return nil, err
		case v == nil:
			meta.RemoveStatusCondition(&f.Status.Conditions, part.condition)
			continue
		}
		setCondition(f, part.condition, *v)
		if verdicts = append(verdicts, *v); v.reason == reasonConflict && part.kind == statefulSetKind {
			break // The autoscalers would act on someone else's.
		}
	}
	return verdicts, nil
}

// confine keeps a pod in a lent namespace to the nodes that are lent.
func (p *pass) confine(ctx context.Context, pod *corev1.PodSpec) error {
	namespace := &corev1.Namespace{}
	if err := p.GetClient().Get(ctx, client.ObjectKey{Name: p.function.Namespace}, namespace); err != nil {
		return fmt.Errorf("reading the namespace: %w", err)
	}
	lent.Confine(namespace, pod)
	return nil
}

// keep returns no verdict for a part that is rightly absent.
func (p *pass) keep(ctx context.Context, part part) (*verdict, error) {
	if !part.wanted {
		return p.remove(ctx, part, p.GetClient())
	}
	obstacle, err := p.ensure(ctx, part)
	if err != nil {
		return nil, err
	}
	switch obj := part.obj.(type) {
	case *appsv1.StatefulSet:
		if p.count(obj); obstacle == nil {
			return p.judgePods(ctx, obj)
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		if obstacle == nil {
			return new(judgeHPA(obj)), nil
		}
	}
	if obstacle == nil {
		return new(ready("Applied", "the %s %s is as it should be", part.kind, part.obj.GetName())), nil
	}
	return obstacle, nil
}

// standStill changes no part, and reports why beside the pods that still run.
func (p *pass) standStill(ctx context.Context, why verdict) ([]verdict, error) {
	set := p.statefulSet(nil).obj.(*appsv1.StatefulSet)
	if err := p.GetClient().Get(ctx, client.ObjectKeyFromObject(set), set); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	p.count(set)
	setCondition(p.function, spokev1.StatefulSetReady, why)
	return []verdict{why}, nil
}

// count copies the StatefulSet's numbers, if there is one of ours.
func (p *pass) count(set *appsv1.StatefulSet) {
	f := p.function
	if set.UID == "" || !p.owns(set) {
		set = &appsv1.StatefulSet{}
	}
	f.Status.DesiredReplicas = render.Replicas(&f.Spec, set.Spec.Replicas)
	f.Status.Replicas, f.Status.ReadyReplicas = set.Status.Replicas, set.Status.ReadyReplicas
	f.Status.Selector = render.Selector(f.Name).String()
}
