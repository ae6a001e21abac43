package recommend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/savings"
	"github.com/hubward/hubward/spoke/provider"
)

const deletesAtOnce = 10

var errNotOurs = errors.New("a Recommendation of its name exists, and is not this rule's; delete it")

// store writes one run's Recommendations. After the last markSelected it may be used concurrently.
type store struct {
	cluster *provider.Cluster
	rule    *spokev1.RecommendationRule

	// found are those that were there when the attempt began.
	found map[client.ObjectKey]*stored
}

// stored is what a run keeps of a Recommendation.
type stored struct {
	uid     types.UID
	version string
	failed  bool

	adoption    *spokev1.AdoptionStatus
	unusedSince *metav1.Time

	// entry is nil unless this very run gave the advice.
	entry *savings.Entry

	// selected is true if the rule still selects its target.
	selected bool
}

func openStore(ctx context.Context, cl *provider.Cluster, rule *spokev1.RecommendationRule) (*store, error) {
	s := &store{cluster: cl, rule: rule, found: map[client.ObjectKey]*stored{}}
	err := eachOfRule(ctx, cl, rule.Name, func(rec *spokev1.Recommendation) {
		found := &stored{uid: rec.UID, version: rec.ResourceVersion, failed: rec.Status.Error != "", adoption: rec.Status.Adoption, unusedSince: rec.Status.UnusedSince}
		if !found.failed && rec.Status.RunNumber == rule.Status.RunNumber && metav1.IsControlledBy(rec, rule) {
			found.entry = new(savings.EntryOf(rec))
		}
		s.found[client.ObjectKeyFromObject(rec)] = found
	})
	return s, err
}

// eachOfRule leaves out the copies that people have made under another name or in
// another namespace.
func eachOfRule(ctx context.Context, cl *provider.Cluster, rule string, f func(*spokev1.Recommendation)) error {
	err := advice.Each(ctx, cl.GetAPIReader(), &spokev1.RecommendationList{}, func(rec *spokev1.Recommendation) error {
		if rec.Spec.Rule == rule && client.ObjectKeyFromObject(rec) == keyOf(cl, rec.Spec) {
			f(rec)
		}
		return nil
	}, client.MatchingLabels{spokev1.RuleLabel: names.Label(rule)})
	if err != nil {
		return runError{reasons.ListFailed, fmt.Errorf("listing the rule's Recommendations: %w", err)}
	}
	return nil
}

func (s *store) spec(t *target, name spokev1.RecommenderName) spokev1.RecommendationSpec {
	return spokev1.RecommendationSpec{Rule: s.rule.Name, Recommender: name, TargetRef: t.ref}
}

func (s *store) key(t *target, name spokev1.RecommenderName) client.ObjectKey {
	return keyOf(s.cluster, s.spec(t, name))
}

func keyOf(cl *provider.Cluster, spec spokev1.RecommendationSpec) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(spec.TargetRef.Namespace, cl.Namespace), Name: advice.Name(spec)}
}

// markSelected keeps a target's Recommendations from being deleted as orphans. If this run has written
// them all, it returns their entries.
func (s *store) markSelected(t *target) (entries []savings.Entry, done bool) {
	for _, name := range t.recommenders {
		if found := s.found[s.key(t, name)]; found != nil {
			if found.selected = true; found.entry != nil {
				entries = append(entries, *found.entry)
			}
		}
	}
	return entries, len(entries) == len(t.recommenders)
}

// unusedSince returns the time from which earlier runs have found an object unused, or else now.
func (s *store) unusedSince(ref spokev1.TargetReference, name spokev1.RecommenderName, now time.Time) time.Time {
	if found := s.found[s.key(&target{ref: ref}, name)]; found != nil && found.unusedSince != nil {
		return found.unusedSince.Time
	}
	return now
}

// replaced is the adoption of a workload that was replaced whole, which reverts a change and erases its record.
var replaced = spokev1.AdoptionStatus{
	Phase:   spokev1.AdoptionReverted,
	Message: "somebody else has replaced the workload since advice was adopted; it is left alone until advice is applied by hand, or this Recommendation is deleted",
}

// wasInEffect reports whether the last status had a change in effect, or had already found it replaced.
func (s *stored) wasInEffect() bool {
	return s != nil && s.adoption != nil && (*s.adoption == replaced ||
		slices.Contains([]spokev1.AdoptionPhase{spokev1.AdoptionRollingOut, spokev1.AdoptionWatching, spokev1.AdoptionAdopted}, s.adoption.Phase))
}

func (s *store) hasAny(targets []*target) bool {
	return slices.ContainsFunc(targets, func(t *target) bool { return s.found[s.key(t, t.recommenders[0])] != nil })
}

// put writes advice, with one request unless someone else has been writing.
func (s *store) put(ctx context.Context, t *target, name spokev1.RecommenderName, advised spokev1.Advice) error {
	rec := s.build(t, name)
	rec.Labels[spokev1.ActionLabel] = string(advised.Action)
	rec.Status = spokev1.RecommendationStatus{Advice: advised, RunNumber: s.rule.Status.RunNumber, Time: metav1.Now(), Adoption: t.adoptions[name]}
	found := s.found[client.ObjectKeyFromObject(rec)]
	switch {
	case s.rule.Spec.Adoption != spokev1.AdoptionAuto || !slices.Contains(advice.Adoptable, name):
	case rec.Status.Adoption == nil && found.wasInEffect():
		rec.Status.Adoption = new(replaced)
	case advised.Action == spokev1.ActionPatch:
		rec.Labels[advice.PhaseLabel] = string(spokev1.AdoptionPending)
		rec.Status.Adoption = cmp.Or(rec.Status.Adoption, &spokev1.AdoptionStatus{Phase: spokev1.AdoptionPending})
	}
	if found != nil {
		rec.ResourceVersion = found.version
	}
	err := s.write(ctx, rec)
	if !kube.Outdated(err) {
		return err
	}
	return s.amend(ctx, t, name, func(existing *spokev1.Recommendation) {
		// The adopter may have written a newer status since the target was read.
		adoption := existing.Status.Adoption
		existing.Labels, existing.OwnerReferences, existing.Spec, existing.Status = rec.Labels, rec.OwnerReferences, rec.Spec, rec.Status
		if adoption != nil && adoption.Phase != spokev1.AdoptionPending {
			existing.Status.Adoption = adoption
		}
	})
}

// putError keeps the advice. It writes once, however often the run is retried.
func (s *store) putError(ctx context.Context, t *target, name spokev1.RecommenderName, cause error) error {
	if found := s.found[s.key(t, name)]; found != nil && found.failed {
		return nil
	}
	return s.amend(ctx, t, name, func(rec *spokev1.Recommendation) { rec.Status.Error = shorten(cause.Error()) })
}

// amend changes the newest version of a Recommendation, or a new one.
func (s *store) amend(ctx context.Context, t *target, name spokev1.RecommenderName, change func(*spokev1.Recommendation)) error {
	return retry.OnError(retry.DefaultRetry, kube.Outdated, func() error {
		rec := &spokev1.Recommendation{}
		switch err := s.cluster.GetAPIReader().Get(ctx, s.key(t, name), rec); {
		case apierrors.IsNotFound(err):
			rec = s.build(t, name)
		case err != nil:
			return err
		case rec.Spec.Rule != s.rule.Name:
			return errNotOurs
		}
		change(rec)
		return s.write(ctx, rec)
	})
}

func (s *store) build(t *target, name spokev1.RecommenderName) *spokev1.Recommendation {
	key := s.key(t, name)
	return &spokev1.Recommendation{Spec: s.spec(t, name), ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name,
		Labels: labels.Merge(t.labels, labels.Set{
			spokev1.RuleLabel: names.Label(s.rule.Name), spokev1.RecommenderLabel: string(name),
			spokev1.TargetKindLabel: t.ref.Kind, spokev1.TargetNameLabel: names.Label(t.ref.Name),
		}),
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: spokev1.GroupVersion.String(), Kind: spokev1.RecommendationRuleKind, Name: s.rule.Name, UID: s.rule.UID, Controller: new(true),
		}},
	}}
}

// write creates or updates a Recommendation. It ignores a namespace that is terminating.
func (s *store) write(ctx context.Context, rec *spokev1.Recommendation) error {
	if rec.ResourceVersion != "" {
		return s.cluster.GetClient().Update(ctx, rec)
	}
	if err := s.cluster.GetClient().Create(ctx, rec); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	}
	return nil
}

func (s *store) removeOrphans(ctx context.Context) error {
	orphans := map[client.ObjectKey]types.UID{}
	for key, found := range s.found {
		if !found.selected {
			orphans[key] = found.uid
		}
	}
	return remove(ctx, s.cluster, orphans)
}

// removeAll deletes a deleted rule's Recommendations, except those that were orphaned on purpose.
func removeAll(ctx context.Context, cl *provider.Cluster, rule string) error {
	owned := map[client.ObjectKey]types.UID{}
	err := eachOfRule(ctx, cl, rule, func(rec *spokev1.Recommendation) {
		if owner := metav1.GetControllerOf(rec); owner != nil && owner.Kind == spokev1.RecommendationRuleKind && owner.Name == rule {
			owned[client.ObjectKeyFromObject(rec)] = rec.UID
		}
	})
	return errors.Join(err, remove(ctx, cl, owned))
}

func remove(ctx context.Context, cl *provider.Cluster, recs map[client.ObjectKey]types.UID) error {
	var group errgroup.Group
	group.SetLimit(deletesAtOnce)
	for key, uid := range recs {
		group.Go(func() error {
			log.FromContext(ctx).V(1).Info("Deleting a Recommendation whose target or rule is gone", "recommendation", key.String())
			rec := &spokev1.Recommendation{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
			if err := cl.GetClient().Delete(ctx, rec, client.Preconditions{UID: &uid}); err != nil && !kube.Outdated(err) {
				return runError{reasons.WriteFailed, fmt.Errorf("deleting the Recommendation %s: %w", key, err)}
			}
			return nil
		})
	}
	return group.Wait()
}
