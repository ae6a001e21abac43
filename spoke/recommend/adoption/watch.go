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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		if advice.IsUnsizable(err) {
			return nil // It has no pods to harm, and must not hold up the other workloads.
		} else if err != nil {
			return err
		}
		limits, pods, now := r.rule.Spec.AutoAdoption, podset.Of(live.Workload, podset.NewIndex()), time.Now()
		progressed := noteProgress(limits, live, record, now)
		phase, why := nextPhase(limits, live, record, harm(limits, record, kills.Of(pods), r.kills.Crashes(pods)), now)
		if end := record.LastProgress().Add(limits.Watch.Duration); phase == spokev1.AdoptionWatching && (r.next.due.IsZero() || end.Before(r.next.due)) {
			r.next.due = end
		}
		if phase == spokev1.AdoptionRollingOut {
			r.next.rollingOut++
		}
		if phase != record.Phase || progressed {
			// After a conflict the rule is reconciled again.
			return r.advance(ctx, live, name, record, phase, why)
		}
	}
	return nil
}

func (r *reconciler) advance(ctx context.Context, live *advice.Live, name spokev1.RecommenderName, record *advice.Record, phase spokev1.AdoptionPhase, why string) (err error) {
	switch phase {
	case spokev1.AdoptionUndone:
		if record, err = live.Undo(ctx, name, why); err == nil {
			r.event(live, corev1.EventTypeWarning, reasons.AdviceUndone, record)
		}
	case spokev1.AdoptionReverted:
		record.Revert()
		if err = live.SaveRecord(ctx, name, record); err == nil {
			r.event(live, corev1.EventTypeWarning, reasons.AdviceReverted, record)
		}
	default:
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

// noteProgress updates the record if its rollout has ended, which starts the watch, or has got further than
// ever. To spare writes, it notes the latter at most ten times in a rolloutTimeout.
func noteProgress(limits spokev1.AutoAdoption, live *advice.Live, record *advice.Record, now time.Time) bool {
	reached := progress(live)
	further := reached > record.Progress && now.Sub(record.LastProgress()) >= limits.RolloutTimeout.Duration/10
	if record.Phase != spokev1.AdoptionRollingOut || (!further && !isRolledOut(live)) {
		return false
	}
	record.Progress, record.ProgressTime = reached, metav1.NewTime(now)
	return true
}

// nextPhase returns the phase that a change should be in, and the reason if it ends early. harm says what
// has happened to the pods, if anything.
func nextPhase(limits spokev1.AutoAdoption, live *advice.Live, record *advice.Record, harm string, now time.Time) (spokev1.AdoptionPhase, string) {
	switch {
	case record.IsOverwritten(live.Workload):
		return spokev1.AdoptionReverted, ""
	case !live.Has(record.After) || isExempt(live):
		return spokev1.AdoptionAdopted, "someone has changed or paused it since, so it is no longer watched"
	case harm != "":
		return spokev1.AdoptionUndone, "undone, since " + harm
	}
	idle := now.Sub(record.LastProgress())
	if record.Phase == spokev1.AdoptionRollingOut && !isRolledOut(live) {
		switch {
		case hasFailed(live):
			return spokev1.AdoptionUndone, "undone, since the rollout passed its progress deadline or was aborted"
		case idle > limits.RolloutTimeout.Duration && !keepsOwnTime(live):
			return spokev1.AdoptionUndone, "undone, since the rollout made no progress for " + limits.RolloutTimeout.Duration.String()
		}
		return spokev1.AdoptionRollingOut, ""
	}
	if idle >= limits.Watch.Duration {
		return spokev1.AdoptionAdopted, ""
	}
	return spokev1.AdoptionWatching, ""
}
