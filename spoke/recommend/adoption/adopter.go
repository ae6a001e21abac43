// Package adoption follows the advice of rules with `adoption: Auto`, a step a
// run, and undoes a step that does harm. All its state is on the workloads and
// the Recommendations, so a restart loses nothing.
package adoption

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

const (
	// poll is how often rollouts are looked at, and the journal for news.
	poll = 2 * time.Second

	passTimeout     = 5 * time.Minute
	maxMessageBytes = 900
)

// Adopter works for one cluster's rules.
type Adopter struct {
	cluster *provider.Cluster
	kills   *oom.Journal

	// outlooks has each rule's outlook.
	outlooks sync.Map
}

// outlook is what the last pass over a rule found. It only saves requests.
type outlook struct {
	ruleVersion  string
	killsVersion uint64
	rollingOut   int

	// due is when the first watch ends, or zero.
	due time.Time
}

// New returns an adopter.
func New(cl *provider.Cluster, kills *oom.Journal) *Adopter {
	return &Adopter{cluster: cl, kills: kills}
}

// Reconcile judges a rule's changes, and makes more if there is room. It returns
// when to be called again, or zero.
func (a *Adopter) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	if s := a.cluster.Settings; !s.Recommendations.AllowAdoption || s.Prometheus.Address == "" {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	stored, _ := a.outlooks.LoadAndDelete(name)
	last, _ := stored.(outlook)
	p := &pass{Adopter: a, rule: &spokev1.RecommendationRule{}}
	if err := a.cluster.GetClient().Get(ctx, client.ObjectKey{Name: name}, p.rule); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	p.next = outlook{ruleVersion: p.rule.ResourceVersion, killsVersion: a.kills.Version(), due: last.due}

	var err error
	switch {
	case last.ruleVersion != p.next.ruleVersion || last.killsVersion != p.next.killsVersion || (!last.due.IsZero() && time.Now().After(last.due)):
		p.next.due = time.Time{}
		err = errors.Join(p.watch(ctx, spokev1.AdoptionRollingOut, spokev1.AdoptionWatching), p.adoptPending(ctx))
	case last.rollingOut > 0:
		err = errors.Join(p.watch(ctx, spokev1.AdoptionRollingOut), p.adoptPending(ctx))
	}
	if err != nil {
		return 0, err
	}
	a.outlooks.Store(name, p.next)
	if p.next.rollingOut == 0 && p.next.due.IsZero() {
		return 0, nil
	}
	return poll, nil
}

// pass is one look at a rule.
type pass struct {
	*Adopter

	rule *spokev1.RecommendationRule
	next outlook

	// blind is true if some rollouts may have gone uncounted.
	blind bool
}

var errEnough = errors.New("enough are rolling out")

// adoptPending follows this run's advice, until as many changes are rolling out
// as the rule allows.
func (p *pass) adoptPending(ctx context.Context) error {
	rule, run := p.rule, p.rule.Status.Run
	full := func() bool { return p.next.rollingOut >= int(rule.Spec.Concurrency) }
	// A run that has failed in part has still given good advice on the rest.
	settled := run != nil && run.Generation == rule.Generation && (run.Complete || conditions.IsStalled(rule))
	if rule.Spec.Adoption != spokev1.AdoptionAuto || rule.DeletionTimestamp != nil || !settled || p.blind || full() {
		return nil
	}
	err := advice.Each(ctx, p.cluster.GetAPIReader(), &spokev1.RecommendationList{}, func(rec *spokev1.Recommendation) error {
		switch {
		case full():
			return errEnough
		case !metav1.IsControlledBy(rec, rule) || rec.Name != advice.Name(rec.Spec):
			return nil // It is a copy.
		case rec.Spec.Rule != rule.Name || rec.Status.RunNumber != rule.Status.RunNumber || rec.Status.Error != "":
			return nil
		}
		return p.adopt(ctx, rec)
	}, client.MatchingLabels{spokev1.RuleLabel: names.Label(rule.Name), advice.PhaseLabel: string(spokev1.AdoptionPending)})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (p *pass) adopt(ctx context.Context, rec *spokev1.Recommendation) error {
	if rec.Spec.TargetRef.Namespace != rec.Namespace {
		return nil // Whoever may write a Recommendation gains no say over other namespaces.
	}
	var status spokev1.AdoptionStatus
	err := advice.WithLive(ctx, p.cluster.GetClient(), rec.Spec.TargetRef, func(live *advice.Live) error {
		if held := hold(p.rule, rec, live, func(name string) bool { return p.isAutomatic(ctx, name) }); held != nil {
			status = *held
			return nil
		}
		record, err := live.Adopt(ctx, rec, float64(p.rule.Spec.AutoAdoption.MaxStepPercent)/100, p.rule.Name)
		if err == nil {
			status = record.AdoptionStatus
			p.next.rollingOut++
			p.event(live, corev1.EventTypeNormal, "AdviceAdopted", record)
		}
		return err
	})
	switch {
	case errors.Is(err, advice.ErrStale), errors.Is(err, advice.ErrNotWorkload),
		apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		status = spokev1.AdoptionStatus{Phase: spokev1.AdoptionHeld, Message: err.Error()}
	case err != nil:
		return fmt.Errorf("adopting advice on the %s: %w", advice.Describe(rec.Spec.TargetRef), err)
	}
	return p.report(ctx, client.ObjectKeyFromObject(rec), status)
}

func (p *pass) isAutomatic(ctx context.Context, name string) bool {
	other := &spokev1.RecommendationRule{}
	return p.cluster.GetClient().Get(ctx, client.ObjectKey{Name: name}, other) == nil && other.Spec.Adoption == spokev1.AdoptionAuto
}

func (p *pass) report(ctx context.Context, rec client.ObjectKey, status spokev1.AdoptionStatus) error {
	status.Message = text.Line(status.Message, maxMessageBytes)
	return advice.Report(ctx, p.cluster.GetClient(), rec, status)
}

func (p *pass) event(live *advice.Live, eventType, reason string, record *advice.Record) {
	p.cluster.GetEventRecorder(names.Spoke).Eventf(live.Object, nil, eventType, reason, "Adopt", "%s", text.Line(record.Message, maxMessageBytes))
}
