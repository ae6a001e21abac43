package recommend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

const (
	progressInterval = time.Second

	// runTimeout bounds one attempt. The next takes up where it stopped.
	runTimeout = time.Hour
)

var errSuperseded = errors.New("the rule has changed")

// runner runs one cluster's rules. It alone writes their status.
type runner struct {
	cluster *provider.Cluster
	kills   *oom.Journal

	background *background
}

// reconcile starts or resumes a rule's run if one is due, and returns when the
// next is.
func (r *runner) reconcile(ctx context.Context, name string) (time.Duration, error) {
	// A cache that is behind would start a run twice.
	rule := &spokev1.RecommendationRule{}
	err := r.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, rule)
	switch {
	case apierrors.IsNotFound(err):
		err = removeAll(ctx, r.cluster, name)
		r.cluster.Failures.Post(ruleKey(name), failures.EntryOf(nil, err))
		return 0, err
	case err != nil || rule.DeletionTimestamp != nil:
		return 0, err
	}
	status := &reporter{cluster: r.cluster, rule: rule, written: *rule.Status.DeepCopy()}

	if isDue(rule, time.Now()) {
		begin(rule, time.Now())
	}
	if !rule.Status.Run.Complete {
		// The number is stored before any Recommendation bears it.
		if err := status.write(ctx); err != nil {
			return 0, err
		}
		if err = r.attempt(ctx, rule, status); errors.Is(err, errSuperseded) {
			return 0, nil
		}
	}
	conclude(rule, err, r.background.failureOf(rule), r.cluster.Settings.Recommendations.AllowAdoption)
	if err := errors.Join(err, status.write(ctx)); err != nil {
		return 0, err
	}
	return untilNext(rule, time.Now()), nil
}

// attempt works on the rule's run, and reports progress until that ends.
func (r *runner) attempt(ctx context.Context, rule *spokev1.RecommendationRule, status *reporter) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	run := newRun(r.cluster, r.kills, rule.DeepCopy())
	done := make(chan error, 1)
	go func() { done <- run.do(ctx) }()

	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			setProgress(rule, run)
			if err == nil {
				rule.Status.Run.Complete, rule.Status.LastRunTime, rule.Status.Savings = true, new(metav1.Now()), run.tally.Sum()
			}
			return err
		case <-ticker.C:
			if r.isSuperseded(ctx, rule) {
				cancel()
				return errors.Join(errSuperseded, <-done)
			}
			setProgress(rule, run)
			_ = status.write(ctx) // The last write says it all.
		}
	}
}

func (r *runner) isSuperseded(ctx context.Context, rule *spokev1.RecommendationRule) bool {
	cached := &spokev1.RecommendationRule{}
	if err := r.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(rule), cached); err != nil {
		return apierrors.IsNotFound(err)
	}
	return !kube.Behind(cached.ResourceVersion, rule.ResourceVersion) && (cached.UID != rule.UID || isEdited(cached, rule.Status.Run))
}

func ruleKey(name string) kinds.Key {
	return kinds.Key{Kind: spokev1.RecommendationRuleKind, Name: name}
}

func isEdited(rule *spokev1.RecommendationRule, since *spokev1.RuleRun) bool {
	request := rule.Annotations[spokev1.RunRequestAnnotation]
	return since.Generation != rule.Generation || (request != "" && request != since.Request)
}

// isDue reports whether a new run should start. One that keeps failing in part
// is also given up at the interval, so that the rest of the advice is renewed.
func isDue(rule *spokev1.RecommendationRule, now time.Time) bool {
	run, interval := rule.Status.Run, rule.Spec.RunInterval
	return run == nil || isEdited(rule, run) || (interval != nil && !now.Before(run.StartTime.Add(interval.Duration)))
}

// untilNext returns zero for never.
func untilNext(rule *spokev1.RecommendationRule, now time.Time) time.Duration {
	if rule.Spec.RunInterval == nil {
		return 0
	}
	return max(time.Second, rule.Status.Run.StartTime.Add(rule.Spec.RunInterval.Duration).Sub(now))
}

// begin leaves the conditions alone for a run that only renews the advice.
func begin(rule *spokev1.RecommendationRule, now time.Time) {
	s := &rule.Status
	s.RunNumber++
	if s.Run == nil || isEdited(rule, s.Run) || !conditions.Has(rule, "Ready") {
		kube.MarkReconciling(rule, "Running", fmt.Sprintf("run %d is under way", s.RunNumber))
	}
	s.ObservedGeneration = rule.Generation
	s.Run = &spokev1.RuleRun{Generation: rule.Generation, Request: rule.Annotations[spokev1.RunRequestAnnotation], StartTime: metav1.NewTime(now)}
}

func setProgress(rule *spokev1.RecommendationRule, run *run) {
	if targets := run.targets.Load(); targets >= 0 {
		s := rule.Status.Run
		s.Targets, s.Done = targets, run.done.Load()
		s.Progress = fmt.Sprintf("%d/%d", s.Done, s.Targets)
	}
}

// reporter writes a rule's status when it has changed.
type reporter struct {
	cluster *provider.Cluster
	rule    *spokev1.RecommendationRule
	written spokev1.RecommendationRuleStatus
}

// write fails on a rule that was made again, but not on one that was edited:
// the status names its generation.
func (r *reporter) write(ctx context.Context) (err error) {
	defer func() { r.cluster.Failures.Post(ruleKey(r.rule.Name), failures.EntryOf(r.rule, err)) }()
	if equality.Semantic.DeepEqual(r.written, r.rule.Status) {
		return nil
	}
	if err := r.cluster.GetClient().Status().Patch(ctx, r.rule.DeepCopy(), kube.StatusOfSameObject(r.rule.Status)); err != nil {
		return fmt.Errorf("writing the rule's status: %w", err)
	}
	r.written = *r.rule.Status.DeepCopy()
	return nil
}
