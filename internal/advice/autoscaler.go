package advice

import (
	"context"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Autoscaler is a HorizontalPodAutoscaler.
type Autoscaler = autoscalingv2.HorizontalPodAutoscaler

// NewAutoscaler returns one for a workload, under its name.
func NewAutoscaler(target spokev1.TargetReference, values spokev1.AutoscalerValues) *Autoscaler {
	hpa := &Autoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"},
		ObjectMeta: metav1.ObjectMeta{Namespace: target.Namespace, Name: target.Name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: target.APIVersion, Kind: target.Kind, Name: target.Name},
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ResourceMetricSourceType,
				Resource: &autoscalingv2.ResourceMetricSource{
					Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType},
				},
			}},
		},
	}
	SetAutoscaler(hpa, values)
	return hpa
}

// AutoscalerValues returns nil unless hpa scales on the pods' CPU utilization.
func AutoscalerValues(hpa *Autoscaler) *spokev1.AutoscalerValues {
	target := cpuTarget(hpa)
	if target == nil {
		return nil
	}
	return &spokev1.AutoscalerValues{
		MinReplicas: ptr.Deref(hpa.Spec.MinReplicas, 1), MaxReplicas: hpa.Spec.MaxReplicas, CPUUtilization: ptr.Deref(target.AverageUtilization, 0),
	}
}

// SetAutoscaler takes an hpa that has AutoscalerValues. Its other metrics stay.
func SetAutoscaler(hpa *Autoscaler, values spokev1.AutoscalerValues) {
	hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas = &values.MinReplicas, values.MaxReplicas
	cpuTarget(hpa).AverageUtilization = &values.CPUUtilization
}

func cpuTarget(hpa *Autoscaler) *autoscalingv2.MetricTarget {
	if hpa == nil {
		return nil
	}
	for _, metric := range hpa.Spec.Metrics {
		if r := metric.Resource; r != nil && r.Name == corev1.ResourceCPU && r.Target.Type == autoscalingv2.UtilizationMetricType {
			return &r.Target
		}
	}
	return nil
}

// FindAutoscaler returns a workload's autoscaler, or nil.
func FindAutoscaler(ctx context.Context, c client.Reader, target spokev1.TargetReference) (*Autoscaler, error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	if err := c.List(ctx, &list, client.InNamespace(target.Namespace)); err != nil {
		return nil, fmt.Errorf("listing the autoscalers: %w", err)
	}
	for i, hpa := range list.Items {
		if ref := hpa.Spec.ScaleTargetRef; ref.Kind == target.Kind && ref.Name == target.Name {
			return &list.Items[i], nil
		}
	}
	return nil, nil
}

// AdoptAutoscaler creates or changes a workload's autoscaler, as an HPA
// Recommendation says. hpa is the present one, or nil.
func (l *Live) AdoptAutoscaler(ctx context.Context, rec *spokev1.Recommendation, hpa *Autoscaler) (*Record, error) {
	current, advised := rec.Status.Current, rec.Status.Advised.Autoscaler
	if advised == nil || !l.Has(current) || (hpa == nil) != (current.Autoscaler == nil) || !equality.Semantic.DeepEqual(AutoscalerValues(hpa), current.Autoscaler) {
		return nil, ErrStale
	}
	record := &Record{Time: metav1.Now(), Before: spokev1.Values{Autoscaler: current.Autoscaler}, After: spokev1.Values{Autoscaler: advised}}
	record.Phase, record.Message = spokev1.AdoptionAdopted, Change(record.Before, record.After)
	if hpa == nil {
		hpa = NewAutoscaler(l.Ref, *advised)
		record.Before.Replicas = current.Replicas
		setRecord(hpa, spokev1.RecommenderHPA, record)
		return record, l.client.Create(ctx, hpa, fieldOwner)
	}
	SetAutoscaler(hpa, *advised)
	setRecord(hpa, spokev1.RecommenderHPA, record)
	return record, l.client.Update(ctx, hpa, fieldOwner)
}

// UndoAutoscaler puts hpa back as it was. One that was created is deleted, and
// the workload gets its former replicas.
func (l *Live) UndoAutoscaler(ctx context.Context, hpa *Autoscaler, why string) (*Record, error) {
	if hpa == nil {
		return nil, ErrNothingToUndo
	}
	record := RecordOf(hpa, spokev1.RecommenderHPA)
	switch {
	case record == nil || record.Phase == spokev1.AdoptionUndone || record.After.Autoscaler == nil:
		return nil, ErrNothingToUndo
	case !equality.Semantic.DeepEqual(AutoscalerValues(hpa), record.After.Autoscaler):
		return nil, ErrChanged
	}
	record.Phase, record.Message = spokev1.AdoptionUndone, why+": "+Change(record.After, record.Before)
	if before := record.Before.Autoscaler; before != nil {
		SetAutoscaler(hpa, *before)
		setRecord(hpa, spokev1.RecommenderHPA, record)
		return record, l.client.Update(ctx, hpa, fieldOwner)
	}
	if err := l.client.Delete(ctx, hpa, client.Preconditions{UID: &hpa.UID, ResourceVersion: &hpa.ResourceVersion}); err != nil {
		return nil, err
	}
	err := WithLive(ctx, l.client, l.Ref, func(l *Live) error {
		return l.write(ctx, spokev1.RecommenderHPA, record, spokev1.Values{Replicas: record.Before.Replicas})
	})
	if err != nil {
		// Not wrapped: a conflict must not make the caller start over.
		return nil, errors.New("the autoscaler is deleted, but the replicas are not put back: " + err.Error())
	}
	return record, nil
}
