package recommend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kinds"
)

// target is an object that a rule selects.
type target struct {
	ref          spokev1.TargetReference
	labels       map[string]string
	recommenders []spokev1.RecommenderName

	// adoptions are the adoption statuses of earlier advice.
	adoptions map[spokev1.RecommenderName]*spokev1.AdoptionStatus

	// bundles has, for each object that advice may patch, the bundle that applies it.
	bundles map[spokev1.TargetReference]spokev1.BundleChange
}

func (t *target) String() string { return advice.Describe(t.ref) }

// selection lists the objects that a rule selects.
type selection struct {
	*run

	// namespaces have the labels that the rule asks for. It is nil if it asks for
	// none.
	namespaces sets.Set[string]

	// seen keeps an object that two selectors match from counting twice.
	seen sets.Set[string]

	pods *livePods

	// explained are the targets that get no advice but the reason why.
	explained []batch

	// pending counts the targets that still need advice.
	pending int32
}

func (r *run) newSelection(ctx context.Context) (*selection, error) {
	s := &selection{run: r, seen: sets.New[string]()}
	wanted := r.rule.Spec.NamespaceSelector
	if wanted == nil || wanted.LabelSelector == nil {
		return s, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(wanted.LabelSelector)
	if err != nil {
		return nil, runError{reasons.InvalidSelector, fmt.Errorf("spec.namespaceSelector.labelSelector: %w", err)}
	}
	s.namespaces = sets.New[string]()
	return s, listAll(ctx, r, "namespaces", &corev1.NamespaceList{}, func(namespace *corev1.Namespace) {
		s.namespaces.Insert(namespace.Name)
	}, client.MatchingLabelsSelector{Selector: selector})
}

// includes reports whether targets may lie in a namespace. A hub's rule sees
// only those that the cluster's owner accepts.
func (s *selection) includes(namespace string) bool {
	if namespace == "" {
		return true
	}
	if wanted := s.rule.Spec.NamespaceSelector; wanted != nil && len(wanted.MatchNames) > 0 && !slices.Contains(wanted.MatchNames, namespace) {
		return false
	}
	if s.namespaces != nil && !s.namespaces.Has(namespace) {
		return false
	}
	return s.rule.Labels[spokev1.DeliveredLabel] == "" ||
		s.cluster.Settings.Accept.Check(kinds.Key{Kind: spokev1.RecommendationRuleKind, Namespace: namespace}) == nil
}

// each adds the objects of one of the rule's selectors to a collector.
func (s *selection) each(ctx context.Context, index int, c collector) error {
	wanted := s.rule.Spec.ResourceSelectors[index]
	failed := func(reason string, err error) error {
		return runError{reason, fmt.Errorf("spec.resourceSelectors[%d], %s of %s: %w", index, wanted.Kind, wanted.APIVersion, err)}
	}
	var opts []client.ListOption
	if wanted.LabelSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(wanted.LabelSelector)
		if err != nil {
			return failed(reasons.InvalidSelector, err)
		}
		opts = append(opts, client.MatchingLabelsSelector{Selector: selector})
	}
	if wanted.Name != "" {
		opts = append(opts, client.MatchingFields{metav1.ObjectNameField: wanted.Name})
	}
	err := s.addAll(ctx, wanted, c, opts)
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return failed(reasons.InvalidSelector, errors.New("this cluster has no such kind"))
	case errors.Is(err, advice.ErrNotWorkload):
		return failed(reasons.InvalidSelector, err)
	case apierrors.IsForbidden(err):
		return failed(reasons.ListFailed, fmt.Errorf("add it to recommendations.customWorkloads in the spoke chart's values: %w", err))
	}
	return failed(reasons.ListFailed, err)
}

// addAll goes on after an object that it cannot add. One that can never be sized gets a Recommendation
// which says so, unless the whole kind seems to be no workload.
func (s *selection) addAll(ctx context.Context, wanted spokev1.ResourceSelector, c collector, opts []client.ListOption) error {
	var (
		first      error
		isWorkload bool
		odd        = map[*metav1.PartialObjectMetadata]error{}
	)
	err := advice.Each(ctx, s.cluster.GetAPIReader(), advice.ListOf(wanted), func(obj *unstructured.Unstructured) error {
		if !s.includes(obj.GetNamespace()) || obj.GetDeletionTimestamp() != nil || advice.IsHubwards(obj) || s.seen.Has(string(obj.GetUID())) {
			log.FromContext(ctx).V(1).Info("Skipping an object", "kind", wanted.Kind, "target", client.ObjectKeyFromObject(obj).String(),
				"namespaceExcluded", !s.includes(obj.GetNamespace()), "deleting", obj.GetDeletionTimestamp() != nil,
				"partOfHubward", advice.IsHubwards(obj), "selectedTwice", s.seen.Has(string(obj.GetUID())))
			return nil
		}
		s.seen.Insert(string(obj.GetUID()))
		err := c.add(ctx, obj)
		isWorkload = isWorkload || !errors.Is(err, advice.ErrNotWorkload)
		if advice.IsUnsizable(err) {
			odd[&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), Labels: obj.GetLabels()}}] = err
		} else if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", client.ObjectKeyFromObject(obj), err)
		}
		return nil
	}, opts...)
	if len(odd) > 0 && !isWorkload {
		return cmp.Or(err, advice.ErrNotWorkload)
	}
	for obj, why := range odd {
		s.explain(ctx, advice.RefOf(wanted.APIVersion, wanted.Kind, obj), obj.Labels, "It cannot be sized: "+why.Error()+".")
	}
	return cmp.Or(err, first)
}

// explain gives a workload Recommendations that have no advice, but say why.
func (s *selection) explain(ctx context.Context, ref spokev1.TargetReference, labels map[string]string, why string) {
	if t := s.targetOf(ctx, ref, labels, spokev1.RecommenderResource, spokev1.RecommenderReplicas, spokev1.RecommenderHPA); t != nil {
		s.explained = append(s.explained, batch{[]*target{t}, func(context.Context) (adviser, error) {
			return func(int, spokev1.RecommenderName) spokev1.Advice {
				return spokev1.Advice{Action: spokev1.ActionNone, Evidence: why}
			}, nil
		}})
	}
}

// newTarget returns nil if none of these recommenders is the rule's, or if an
// earlier attempt has finished the target.
func (s *selection) newTarget(ctx context.Context, obj *unstructured.Unstructured, fitting ...spokev1.RecommenderName) *target {
	return s.targetOf(ctx, advice.RefOf(obj.GetAPIVersion(), obj.GetKind(), obj), obj.GetLabels(), fitting...)
}

func (s *selection) targetOf(ctx context.Context, ref spokev1.TargetReference, labels map[string]string, fitting ...spokev1.RecommenderName) *target {
	t := &target{ref: ref, labels: advice.OwnLabels(labels)}
	for _, name := range fitting {
		if _, wanted := s.configs[name]; wanted {
			t.recommenders = append(t.recommenders, name)
		}
	}
	if len(t.recommenders) == 0 || s.isDone(t) {
		log.FromContext(ctx).V(1).Info("Skipping a target that has no recommender, or has this run's advice", "target", t.String(), "recommenders", t.recommenders)
		return nil
	}
	s.pending++
	return t
}

// setAdoption copies the status of a recommender's adoption record, if any, into the target.
func (t *target) setAdoption(name spokev1.RecommenderName, record *advice.Record) {
	if record != nil {
		if t.adoptions == nil {
			t.adoptions = map[spokev1.RecommenderName]*spokev1.AdoptionStatus{}
		}
		t.adoptions[name] = &spokev1.AdoptionStatus{Phase: record.Phase, Message: shorten(record.Message)}
	}
}

func listAll[T client.Object](ctx context.Context, r *run, what string, empty client.ObjectList, f func(T), opts ...client.ListOption) error {
	err := advice.Each(ctx, r.cluster.GetAPIReader(), empty, func(item T) error {
		f(item)
		return nil
	}, opts...)
	if err != nil {
		return runError{reasons.ListFailed, fmt.Errorf("listing the %s: %w", what, err)}
	}
	return nil
}
