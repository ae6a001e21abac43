// Package adoption applies the advice of rules with `adoption: Auto`, one step for each run, and undoes a
// step that does harm. All its state is on the workloads and the Recommendations, so a restart loses
// nothing.
package adoption

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

const (
	// poll is how often rollouts, OOM kills and crashes are checked.
	poll = 2 * time.Second

	maxMessageBytes = 900
)

// Adopter adopts the advice of one cluster's rules.
type Adopter struct {
	cluster *provider.Cluster
	kills   oom.Reader

	// summaries has each rule's last summary.
	summaries sync.Map
}

// summary is what the last reconcile of a rule found. It lets the next skip its API requests if nothing
// has changed.
type summary struct {
	ruleVersion  string
	killsVersion uint64
	rollingOut   int

	// due is when the first watch ends, or zero.
	due time.Time
}

// New returns an adopter.
func New(cl *provider.Cluster, kills oom.Reader) *Adopter {
	return &Adopter{cluster: cl, kills: kills}
}

// Reconcile checks the changes that a rule has made, and makes more if its concurrency allows. It returns
// the delay until the next call, or zero.
func (a *Adopter) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	if s := a.cluster.Settings; !s.Recommendations.AllowAdoption || s.Prometheus.Address == "" {
		return 0, nil
	}
	stored, _ := a.summaries.LoadAndDelete(name)
	last, _ := stored.(summary)
	r := &reconciler{Adopter: a, rule: &spokev1.RecommendationRule{}}
	if err := a.cluster.GetClient().Get(ctx, client.ObjectKey{Name: name}, r.rule); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	r.next = summary{ruleVersion: r.rule.ResourceVersion, killsVersion: a.kills.Version(), due: last.due}

	var err error
	switch {
	case last.ruleVersion != r.next.ruleVersion || last.killsVersion != r.next.killsVersion || (!last.due.IsZero() && time.Now().After(last.due)):
		r.next.due = time.Time{}
		err = errors.Join(r.watch(ctx, spokev1.AdoptionRollingOut, spokev1.AdoptionWatching), r.adoptPending(ctx))
	case last.rollingOut > 0:
		err = errors.Join(r.watch(ctx, spokev1.AdoptionRollingOut), r.adoptPending(ctx))
	}
	if err != nil {
		return 0, err
	}
	a.summaries.Store(name, r.next)
	if r.next.rollingOut == 0 && r.next.due.IsZero() {
		return 0, nil
	}
	return poll, nil
}

// reconciler holds the state of one reconcile of a rule.
type reconciler struct {
	*Adopter

	rule *spokev1.RecommendationRule
	next summary

	// uncounted is true if an error may have hidden some rollouts from the count.
	uncounted bool
}

var errConcurrencyReached = errors.New("as many changes are rolling out as the rule allows")

// adoptPending adopts the current run's advice, until as many changes are rolling out as the rule allows.
func (r *reconciler) adoptPending(ctx context.Context) error {
	rule, run := r.rule, r.rule.Status.Run
	full := func() bool { return r.next.rollingOut >= int(rule.Spec.Concurrency) }
	// A run that has failed in part has still given good advice on the rest, unless it read other clusters' series.
	runEnded := run != nil && run.Generation == rule.Generation && (run.Complete || conditions.IsStalled(rule)) &&
		conditions.GetReason(rule, meta.StalledCondition) != reasons.SharedPrometheus
	if rule.Spec.Adoption != spokev1.AdoptionAuto || rule.DeletionTimestamp != nil {
		return nil
	}
	if !runEnded || r.uncounted || full() {
		log.FromContext(ctx).V(1).Info("Adopting no advice for now", "runEnded", runEnded, "rollingOut", r.next.rollingOut, "rolloutsUncounted", r.uncounted)
		return nil
	}
	var failures []error
	err := advice.Each(ctx, r.cluster.GetAPIReader(), &spokev1.RecommendationList{}, func(rec *spokev1.Recommendation) error {
		switch {
		case full():
			return errConcurrencyReached
		case !metav1.IsControlledBy(rec, rule) || rec.Name != advice.Name(rec.Spec):
			return nil // It is a copy.
		case rec.Spec.Rule != rule.Name || rec.Status.RunNumber != rule.Status.RunNumber || rec.Status.Error != "":
			return nil
		}
		if err := r.adopt(ctx, rec); err != nil {
			failures = append(failures, err)
		}
		return nil
	}, client.MatchingLabels{spokev1.RuleLabel: names.Label(rule.Name), advice.PhaseLabel: string(spokev1.AdoptionPending)})
	if errors.Is(err, errConcurrencyReached) {
		err = nil
	}
	return errors.Join(append(failures, err)...)
}

func (r *reconciler) adopt(ctx context.Context, rec *spokev1.Recommendation) error {
	if rec.Spec.TargetRef.Namespace != rec.Namespace {
		return nil // The right to write a Recommendation must not reach into other namespaces.
	}
	var status spokev1.AdoptionStatus
	err := advice.WithLive(ctx, r.cluster.GetClient(), rec.Spec.TargetRef, func(live *advice.Live) error {
		if held := heldStatus(r.rule, rec, live, func(name string) bool { return r.isAutomatic(ctx, name) }); held != nil {
			status = *held
			return nil
		}
		record, err := live.Adopt(ctx, rec, float64(r.rule.Spec.AutoAdoption.MaxStepPercent)/100, r.rule.Name)
		if err == nil {
			status = record.AdoptionStatus
			r.next.rollingOut++
			r.event(live, corev1.EventTypeNormal, reasons.AdviceAdopted, record)
		}
		return err
	})
	switch {
	case errors.Is(err, advice.ErrStale), advice.IsUnsizable(err),
		apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		status = spokev1.AdoptionStatus{Phase: spokev1.AdoptionHeld, Message: err.Error()}
	case err != nil:
		return fmt.Errorf("adopting advice on the %s: %w", advice.Describe(rec.Spec.TargetRef), err)
	}
	return r.report(ctx, client.ObjectKeyFromObject(rec), status)
}

func (r *reconciler) isAutomatic(ctx context.Context, name string) bool {
	other := &spokev1.RecommendationRule{}
	return r.cluster.GetClient().Get(ctx, client.ObjectKey{Name: name}, other) == nil && other.Spec.Adoption == spokev1.AdoptionAuto
}

func (r *reconciler) report(ctx context.Context, rec client.ObjectKey, status spokev1.AdoptionStatus) error {
	log.FromContext(ctx).V(1).Info("Adoption changed", "recommendation", rec.String(), "phase", status.Phase, "why", status.Message)
	status.Message = text.Line(status.Message, maxMessageBytes)
	return advice.Report(ctx, r.cluster.GetClient(), rec, status)
}

func (r *reconciler) event(live *advice.Live, eventType, reason string, record *advice.Record) {
	r.cluster.GetEventRecorder(names.Spoke).Eventf(live.Object, nil, eventType, reason, "Adopt", "%s", text.Line(record.Message, maxMessageBytes))
}
