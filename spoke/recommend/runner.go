package recommend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

const (
	progressInterval = time.Second

	// runTimeout bounds one attempt. The next attempt resumes where it stopped.
	runTimeout = time.Hour
)

var (
	errSuperseded = errors.New("the rule has changed")
	errTainted    = errors.New("some of the run's advice was given while Prometheus had other clusters' series")
)

// runner reconciles one cluster's rules. Nothing else writes their status.
type runner struct {
	cluster     *provider.Cluster
	kills       oom.Reader
	background  *backgroundErrors
	openHistory func(context.Context, *provider.Cluster, history.Window) usageReader
}

// reconcile starts or resumes a rule's run if one is due, and returns the delay until the next.
func (r *runner) reconcile(ctx context.Context, name string) (time.Duration, error) {
	// Read from the API server, because a stale cache would start a run twice.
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
	status := &statusWriter{cluster: r.cluster, rule: rule, written: *rule.Status.DeepCopy()}

	if isDue(rule, time.Now()) {
		startRun(rule, time.Now())
		log.FromContext(ctx).V(1).Info("Starting a run", "run", rule.Status.RunNumber, "generation", rule.Generation, "request", rule.Status.Run.Request)
	}
	if !rule.Status.Run.Complete {
		// Store the run's number before any Recommendation refers to it.
		if err := status.write(ctx); err != nil {
			return 0, err
		}
		switch err = r.attempt(ctx, rule, status); {
		case errors.Is(err, errSuperseded):
			return 0, nil
		case errors.Is(err, errTainted):
			startRun(rule, time.Now())
			return time.Second, status.write(ctx)
		}
	}
	setConditions(rule, err, r.background.of(rule), r.cluster.Settings.Recommendations.AllowAdoption)
	if err := errors.Join(err, status.write(ctx)); err != nil {
		return 0, err
	}
	return untilNext(rule, time.Now()), nil
}

// attempt works on the rule's run, and reports progress until that ends.
func (r *runner) attempt(ctx context.Context, rule *spokev1.RecommendationRule, status *statusWriter) error {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	run := newRun(r, rule.DeepCopy())
	done := make(chan error, 1)
	go func() { done <- run.do(ctx) }()

	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			// Not every batch shows that a store is shared, so what the stalled attempts did finish is in doubt too.
			if run.resumed && conditions.GetReason(rule, meta.StalledCondition) == reasons.SharedPrometheus && !errors.Is(err, history.ErrShared) {
				return errTainted
			}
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
			_ = status.write(ctx) // The final write reports any error.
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

// isDue reports whether a new run should start. That includes a run that keeps failing for some targets,
// so that the advice on the others is renewed.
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

// startRun starts a run in the status. A scheduled run of an unchanged rule keeps the conditions.
func startRun(rule *spokev1.RecommendationRule, now time.Time) {
	s := &rule.Status
	s.RunNumber++
	if s.Run == nil || isEdited(rule, s.Run) || !conditions.Has(rule, meta.ReadyCondition) {
		kube.MarkReconciling(rule, reasons.Running, fmt.Sprintf("run %d is under way", s.RunNumber))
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

// statusWriter writes a rule's status when it has changed.
type statusWriter struct {
	cluster *provider.Cluster
	rule    *spokev1.RecommendationRule
	written spokev1.RecommendationRuleStatus
}

// write fails if the rule was deleted and created again. An edit is no conflict, because the status names
// the generation that it describes.
func (r *statusWriter) write(ctx context.Context) (err error) {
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
