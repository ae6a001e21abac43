package adoption

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/oom"
	"github.com/hubward/hubward/spoke/recommend/podset"
)

// watch checks the rule's changes that are in these phases. An error on one workload does not keep the
// others from being undone.
func (r *reconciler) watch(ctx context.Context, phases ...spokev1.AdoptionPhase) error {
	kills, err := r.kills.Snapshot(ctx)
	if err != nil {
		return err
	}
	var values []string
	for _, phase := range phases {
		values = append(values, string(phase))
	}
	inPhase, err := labels.NewRequirement(advice.PhaseLabel, selection.In, values)
	if err != nil {
		return err
	}
	var failures []error
	listed := sets.New[schema.GroupKind]()
	for _, selector := range r.rule.Spec.ResourceSelectors {
		kind := advice.GroupKind(selector.APIVersion, selector.Kind)
		if !advice.IsWorkload(selector) || listed.Has(kind) {
			continue
		}
		listed.Insert(kind)
		err := advice.Each(ctx, r.cluster.GetAPIReader(), advice.ListOf(selector), func(obj *unstructured.Unstructured) error {
			if err := r.check(ctx, obj, kills); err != nil {
				failures = append(failures, fmt.Errorf("watching the %s %s: %w", strings.ToLower(kind.Kind), client.ObjectKeyFromObject(obj), err))
			}
			return nil
		}, client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*inPhase)})
		// The run reports a kind that cannot be listed at all.
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
			failures = append(failures, fmt.Errorf("listing the changed workloads of kind %s: %w", kind, err))
		}
	}
	r.uncounted = len(failures) > 0
	return errors.Join(failures...)
}

func (r *reconciler) check(ctx context.Context, obj *unstructured.Unstructured, kills oom.Snapshot) error {
	for _, name := range advice.Adoptable {
		record := advice.RecordOf(obj, name)
		if !record.Open() || record.Rule != r.rule.Name {
			continue
		}
		live, err := advice.NewLive(ctx, r.cluster.GetClient(), obj)
		if err != nil {
			return err
		}
		phase, why := nextPhase(r.rule.Spec.AutoAdoption, live, record, kills.Of(podset.Of(live.Workload, podset.NewIndex())), time.Now())
		if end := record.Time.Add(r.rule.Spec.AutoAdoption.Watch.Duration); phase == spokev1.AdoptionWatching && (r.next.due.IsZero() || end.Before(r.next.due)) {
			r.next.due = end
		}
		if phase == spokev1.AdoptionRollingOut {
			r.next.rollingOut++
		}
		if phase != record.Phase {
			// After a conflict the rule is reconciled again.
			return r.advance(ctx, live, name, record, phase, why)
		}
	}
	return nil
}

func (r *reconciler) advance(ctx context.Context, live *advice.Live, name spokev1.RecommenderName, record *advice.Record, phase spokev1.AdoptionPhase, why string) (err error) {
	if phase == spokev1.AdoptionUndone {
		if record, err = live.Undo(ctx, name, why); err == nil {
			r.event(live, corev1.EventTypeWarning, reasons.AdviceUndone, record)
		}
	} else {
		if record.Phase = phase; why != "" {
			record.Message += "; " + why
		}
		err = live.SaveRecord(ctx, name, record)
	}
	if err != nil {
		return fmt.Errorf("moving its change to the phase %s: %w", phase, err)
	}
	spec := spokev1.RecommendationSpec{Rule: r.rule.Name, Recommender: name, TargetRef: live.Ref}
	return r.report(ctx, client.ObjectKey{Namespace: live.Ref.Namespace, Name: advice.Name(spec)}, record.AdoptionStatus)
}

// nextPhase returns the phase that a change should be in, and the reason if it ends early.
func nextPhase(limits spokev1.AutoAdoption, live *advice.Live, record *advice.Record, kills []oom.Kill, now time.Time) (spokev1.AdoptionPhase, string) {
	if !live.Has(record.After) || spokev1.IsPaused(live.Object) {
		return spokev1.AdoptionAdopted, "someone has changed or paused it since, so it is no longer watched"
	}
	for _, kill := range kills {
		if !kill.Time.Before(record.Time.Time) && !record.GaveMemory(kill.Container) {
			return spokev1.AdoptionUndone, fmt.Sprintf("undone, since the container %s of the pod %s was OOM-killed", kill.Container, kill.Pod)
		}
	}
	age := now.Sub(record.Time.Time)
	if record.Phase == spokev1.AdoptionRollingOut && !isRolledOut(live) {
		switch {
		case hasFailed(live):
			return spokev1.AdoptionUndone, "undone, since the rollout passed its progress deadline"
		case age > limits.RolloutTimeout.Duration:
			return spokev1.AdoptionUndone, "undone, since it did not roll out within " + limits.RolloutTimeout.Duration.String()
		}
		return spokev1.AdoptionRollingOut, ""
	}
	if age >= limits.Watch.Duration {
		return spokev1.AdoptionAdopted, ""
	}
	return spokev1.AdoptionWatching, ""
}
