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

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/function/render"
	"github.com/hubward/hubward/spoke/lent"
)

const (
	statefulSetKind = "StatefulSet"
	vpaKind         = "VerticalPodAutoscaler"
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

	// inputs is set for the part whose pods a new rendering would restart. It covers obj's spec
	// and what users have asked for. fits says whether obj still has all of that.
	inputs func() (names.Digest, error)
	fits   func() bool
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

func (s *syncer) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.function.Namespace, Name: name}
}

func (s *syncer) service(want *corev1.ServiceSpec) part {
	service := &corev1.Service{ObjectMeta: s.meta(render.ServiceName(s.function.Name))}
	return newPart("Service", spokev1.ServiceReady, service, &service.Spec, want)
}

func (s *syncer) hpa(want *autoscalingv2.HorizontalPodAutoscalerSpec) part {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: s.meta(render.Name(s.function.Name))}
	return newPart("HorizontalPodAutoscaler", spokev1.HPAReady, hpa, &hpa.Spec, want)
}

func (s *syncer) vpa(want *vpav1.VerticalPodAutoscalerSpec) part {
	vpa := &vpav1.VerticalPodAutoscaler{ObjectMeta: s.meta(render.Name(s.function.Name))}
	return newPart(vpaKind, spokev1.VPAReady, vpa, &vpa.Spec, want)
}

// syncParts brings every part in line, and returns a status for each that is
// wanted, the StatefulSet's first. A Function that cannot be rendered keeps
// what it has.
func (s *syncer) syncParts(ctx context.Context) ([]partStatus, error) {
	f := s.function
	refs, err := s.readReferences(ctx)
	if err != nil {
		return nil, err
	}
	f.Status.ObservedReferences = refs.versions
	spec, err := render.StatefulSet(f, s.Settings.Functions, refs.digest.String())
	switch {
	case errors.Is(err, render.ErrNotAllowed):
		return s.leaveParts(ctx, failed(reasons.NotAllowed, "%v", err))
	case err != nil:
		return s.leaveParts(ctx, failed(reasons.Invalid, "%v", err))
	case refs.missing != nil:
		return s.leaveParts(ctx, *refs.missing)
	}
	if err := s.confine(ctx, &spec.Template.Spec); err != nil {
		return nil, err
	}

	var statuses []partStatus
	for _, part := range []part{s.statefulSet(&spec), s.service(new(render.Service(f))), s.hpa(render.HPA(f)), s.vpa(render.VPA(f))} {
		st, err := s.syncPart(ctx, part)
		switch {
		case err != nil:
			return nil, err
		case st == nil:
			meta.RemoveStatusCondition(&f.Status.Conditions, part.condition)
			continue
		}
		setCondition(f, part.condition, *st)
		if statuses = append(statuses, *st); st.reason == reasons.Conflict && part.kind == statefulSetKind {
			break // The autoscalers would act on someone else's.
		}
	}
	return statuses, nil
}

// confine keeps a pod in a lent namespace to the nodes that are lent.
func (s *syncer) confine(ctx context.Context, pod *corev1.PodSpec) error {
	namespace := &corev1.Namespace{}
	if err := s.GetClient().Get(ctx, client.ObjectKey{Name: s.function.Namespace}, namespace); err != nil {
		return fmt.Errorf("reading the namespace: %w", err)
	}
	lent.Confine(namespace, pod)
	return nil
}

// syncPart returns no status for a part that is rightly absent.
func (s *syncer) syncPart(ctx context.Context, part part) (*partStatus, error) {
	if !part.wanted {
		return s.remove(ctx, part, s.GetClient())
	}
	blocked, err := s.ensure(ctx, part)
	if err != nil {
		return nil, err
	}
	switch obj := part.obj.(type) {
	case *appsv1.StatefulSet:
		if s.setReplicas(obj); blocked == nil {
			return s.podsStatus(ctx, obj)
		}
	case *autoscalingv2.HorizontalPodAutoscaler:
		if blocked == nil {
			return new(hpaStatus(obj)), nil
		}
	}
	if blocked == nil {
		return new(ready(reasons.Applied, "the %s %s is as it should be", part.kind, part.obj.GetName())), nil
	}
	return blocked, nil
}

// leaveParts changes no part. It reports why, and counts the pods that still run.
func (s *syncer) leaveParts(ctx context.Context, why partStatus) ([]partStatus, error) {
	set := s.statefulSet(nil).obj.(*appsv1.StatefulSet)
	if err := s.GetClient().Get(ctx, client.ObjectKeyFromObject(set), set); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	s.setReplicas(set)
	setCondition(s.function, spokev1.StatefulSetReady, why)
	return []partStatus{why}, nil
}

// setReplicas copies the StatefulSet's numbers, if there is one of ours.
func (s *syncer) setReplicas(set *appsv1.StatefulSet) {
	f := s.function
	if set.UID == "" || !s.owns(set) {
		set = &appsv1.StatefulSet{}
	}
	f.Status.DesiredReplicas = render.Replicas(&f.Spec, set.Spec.Replicas)
	f.Status.Replicas, f.Status.ReadyReplicas = set.Status.Replicas, set.Status.ReadyReplicas
	f.Status.Selector = render.Selector(f.Name).String()
}
