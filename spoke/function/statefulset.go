package function

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/function/render"
)

const (
	// restartedAnnotation is how `kubectl rollout restart` works.
	restartedAnnotation = "kubectl.kubernetes.io/restartedAt"

	// inputsKey is the entry of status.written for inputsDigest. It is a stored format.
	inputsKey = "StatefulSetInputs"
)

func (s *syncer) statefulSet(want *appsv1.StatefulSetSpec) part {
	set := &appsv1.StatefulSet{ObjectMeta: s.meta(render.Name(s.function.Name))}
	return part{
		kind: statefulSetKind, condition: spokev1.StatefulSetReady, obj: set, wanted: want != nil,
		fingerprint: func() (names.Digest, error) {
			return names.DigestOfJSON([]*appsv1.StatefulSetSpec{want, withoutReplicas(set)})
		},
		reset: func() {
			old := set.Spec
			set.Spec = *want.DeepCopy()
			set.Spec.Replicas = old.Replicas
			if at, ok := old.Template.Annotations[restartedAnnotation]; ok {
				set.Spec.Template.Annotations[restartedAnnotation] = at
			}
		},
		scale:  func() { set.Spec.Replicas = new(render.Replicas(&s.function.Spec, set.Spec.Replicas)) },
		inputs: func() (names.Digest, error) { return inputsDigest(&s.function.Spec, want, set) },
		fits:   func() bool { return fitsInputs(s.function, want, set) },
	}
}

func withoutReplicas(set *appsv1.StatefulSet) *appsv1.StatefulSetSpec {
	spec := set.Spec
	spec.Replicas = nil
	return &spec
}

// inputsDigest covers a StatefulSet, and all that it is rendered from but Hubward's own code
// and the chart's images. While it stays the same, nobody has asked for new pods.
func inputsDigest(spec *spokev1.FunctionSpec, want *appsv1.StatefulSetSpec, set *appsv1.StatefulSet) (names.Digest, error) {
	return names.DigestOfJSON(struct {
		Spec       *spokev1.FunctionSpec
		References string
		Nodes      *corev1.NodeAffinity
		Stored     *appsv1.StatefulSetSpec
	}{render.Inputs(spec), want.Template.Annotations[render.ReferencesAnnotation], nodeAffinity(want), withoutReplicas(set)})
}

// fitsInputs reports whether a StatefulSet has all that users have asked for. That stays so when
// a spec comes to say `hostnameVerification: false` of pods from the time when that was the default.
func fitsInputs(f *spokev1.Function, want *appsv1.StatefulSetSpec, set *appsv1.StatefulSet) bool {
	recorded, found := f.Status.Written[inputsKey]
	if !found {
		return wasWrittenFor(f, want, set)
	}
	isRecorded := func(spec *spokev1.FunctionSpec) bool {
		digest, err := inputsDigest(spec, want, set)
		return err == nil && digest.String() == recorded
	}
	return isRecorded(&f.Spec) || isRecorded(render.WithoutNeedlessOptOuts(&f.Spec, &set.Spec.Template.Spec))
}

// nodeAffinity includes what a lent namespace requires.
func nodeAffinity(spec *appsv1.StatefulSetSpec) *corev1.NodeAffinity {
	return ptr.Deref(spec.Template.Spec.Affinity, corev1.Affinity{}).NodeAffinity
}

// wasWrittenFor reports whether a StatefulSet was written for this generation and these
// references. It stands in for inputsDigest, which a status of format version 1 lacks.
func wasWrittenFor(f *spokev1.Function, want *appsv1.StatefulSetSpec, set *appsv1.StatefulSet) bool {
	unwritten := []string{reasons.Paused, reasons.Conflict, reasons.Invalid, reasons.NotAllowed, reasons.SecretMissing, reasons.ConfigMapMissing, reasons.KeyMissing}
	c := meta.FindStatusCondition(f.Status.Conditions, spokev1.StatefulSetReady)
	return f.Status.Written[statefulSetKind] != "" && c != nil && c.ObservedGeneration == f.Generation &&
		!slices.Contains(unwritten, c.Reason) && !strings.HasPrefix(c.Message, refusedPrefix) &&
		set.Spec.Template.Annotations[render.ReferencesAnnotation] == want.Template.Annotations[render.ReferencesAnnotation] &&
		equality.Semantic.DeepEqual(nodeAffinity(&set.Spec), nodeAffinity(want)) && len(fixedDifferences(&set.Spec, want)) == 0
}

// fixedDifferences names the fields that differ, of those which an update cannot change.
func fixedDifferences(stored, want *appsv1.StatefulSetSpec) (fields []string) {
	const defaultHistory = 10
	sameClaim := func(a, b corev1.PersistentVolumeClaim) bool {
		return equality.Semantic.DeepEqual(a.ObjectMeta, b.ObjectMeta) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}
	add := func(field string, same bool) {
		if !same {
			fields = append(fields, field)
		}
	}
	add("selector", equality.Semantic.DeepEqual(stored.Selector, want.Selector))
	add("serviceName", stored.ServiceName == want.ServiceName)
	add("podManagementPolicy", stored.PodManagementPolicy == want.PodManagementPolicy)
	add("revisionHistoryLimit", ptr.Deref(stored.RevisionHistoryLimit, defaultHistory) == ptr.Deref(want.RevisionHistoryLimit, defaultHistory))
	add("volumeClaimTemplates", slices.EqualFunc(stored.VolumeClaimTemplates, want.VolumeClaimTemplates, sameClaim))
	return fields
}

// replace deletes a StatefulSet that cannot be updated to next, so that the following reconcile
// creates it. It returns refusal if no fixed field explains that, and deletes nothing
// that the cluster would not let it make again.
func (s *syncer) replace(ctx context.Context, stored, next *appsv1.StatefulSet, refusal error) (*partStatus, error) {
	fields := strings.Join(fixedDifferences(&stored.Spec, &next.Spec), ", ")
	if fields == "" {
		return nil, refusal
	}
	trial := &appsv1.StatefulSet{ObjectMeta: s.meta(next.Name), Spec: next.Spec}
	trial.Labels, trial.Annotations = next.Labels, next.Annotations
	if err := s.GetClient().Create(ctx, trial, client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return nil, fmt.Errorf("it must be made again, since it differs in %s: %w", fields, err)
	}

	policy := ptr.Deref(stored.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	if policy.WhenDeleted != appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		if err := s.delete(ctx, stored); err != nil {
			return nil, err
		}
	} else if err := s.deleteButClaims(ctx, stored); err != nil {
		return nil, err
	}
	s.GetEventRecorder(names.Manager).Eventf(s.function, nil, corev1.EventTypeNormal, reasons.StatefulSetReplaced, "Reconcile",
		"Replacing the StatefulSet %s and its pods, since %s cannot be changed", stored.Name, fields)
	return new(progressing("the StatefulSet %s is being made again, since %s cannot be changed", stored.Name, fields)), nil
}

// deleteButClaims deletes a StatefulSet that owns its claims, and its pods, which its
// successor could not give other volumes.
func (s *syncer) deleteButClaims(ctx context.Context, set *appsv1.StatefulSet) error {
	pods, err := s.pods(ctx)
	if err != nil {
		return err
	}
	if err := kube.Delete(ctx, s.GetClient(), set, client.PropagationPolicy(metav1.DeletePropagationOrphan)); err != nil {
		return err
	}
	for i := range pods {
		if err := s.delete(ctx, &pods[i]); err != nil {
			return err
		}
	}
	return nil
}
