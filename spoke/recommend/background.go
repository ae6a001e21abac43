package recommend

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

// backgroundErrors holds the errors of adoption and of saving the OOM journal. Both happen between runs,
// and the runner shows their errors in the rules' status.
type backgroundErrors struct {
	rules client.Reader

	// requeue has the runner reconcile a rule again.
	requeue func(rule string)

	mu       sync.Mutex
	adoption map[string]error
	journal  error
}

// setAdoption records the outcome of a rule's adoption. It ignores a conflict, which is retried.
func (b *backgroundErrors) setAdoption(rule string, err error) {
	if kube.Outdated(err) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if sameError(b.adoption[rule], err) {
		return
	}
	if b.adoption[rule] = err; err == nil {
		delete(b.adoption, rule)
	}
	b.requeue(rule)
}

// setJournal records the outcome of saving the journal.
func (b *backgroundErrors) setJournal(ctx context.Context, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if kube.Outdated(err) || sameError(b.journal, err) {
		return
	}
	b.journal = err
	var rules spokev1.RecommendationRuleList
	if err := b.rules.List(ctx, &rules); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the RecommendationRules")
	}
	for _, rule := range rules.Items {
		b.requeue(rule.Name)
	}
}

// of returns the error that concerns a rule, or nil.
func (b *backgroundErrors) of(rule *spokev1.RecommendationRule) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	needsKills := rule.Spec.Adoption == spokev1.AdoptionAuto ||
		slices.ContainsFunc(rule.Spec.Recommenders, func(r spokev1.Recommender) bool { return r.Name == spokev1.RecommenderResource })
	if err := b.adoption[rule.Name]; err != nil || !needsKills {
		return err
	}
	return b.journal
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }
