package recommender

import (
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// Quota is a ResourceQuota, whose room the advice of one run shares. It may be used concurrently.
type Quota struct {
	*corev1.ResourceQuota

	mu sync.Mutex
	// promised is what advice adds, by target. A target's recommenders are alternatives, so the largest counts.
	promised map[spokev1.TargetReference]charge
}

// charge is amounts by the names that a quota has for them.
type charge map[corev1.ResourceName]float64

func (c charge) add(name corev1.ResourceName, size podSize) charge {
	c[name], c["requests."+name], c["limits."+name] = size.request, size.request, size.limit
	return c
}

// room returns how much more of a resource a target may use.
func (q *Quota) room(target spokev1.TargetReference, name corev1.ResourceName) float64 {
	if _, limited := q.Spec.Hard[name]; !limited {
		return math.Inf(1)
	}
	room := amountOf(q.Spec.Hard, name) - amountOf(q.Status.Used, name)
	for other, promised := range q.promised {
		if other != target {
			room -= promised[name]
		}
	}
	return room + 1e-9 // Sums of millicores are not exact.
}

func (q *Quota) promise(target spokev1.TargetReference, c charge, times float64) {
	if q.promised == nil {
		q.promised = map[spokev1.TargetReference]charge{}
	}
	if q.promised[target] == nil {
		q.promised[target] = charge{}
	}
	for name, amount := range c {
		q.promised[target][name] = max(q.promised[target][name], amount*times)
	}
}

// counts reports whether the quota's scopes take in long-running pods that have requests.
func (q *Quota) counts(priorityClass string) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, scope := range q.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(s corev1.ScopedResourceSelectorRequirement) bool {
		if s.ScopeName != corev1.ResourceQuotaScopePriorityClass {
			return s.ScopeName != corev1.ResourceQuotaScopeNotTerminating && s.ScopeName != corev1.ResourceQuotaScopeNotBestEffort
		}
		matches := priorityClass != "" && (len(s.Values) == 0 || slices.Contains(s.Values, priorityClass))
		return matches != (s.Operator == corev1.ScopeSelectorOpIn || s.Operator == corev1.ScopeSelectorOpExists)
	})
}

// lockQuotas returns the quotas that count the workload's pods.
func (w Workload) lockQuotas() (quotas []*Quota, unlock func()) {
	for _, q := range w.Quotas {
		if q.counts(w.PriorityClass) {
			q.mu.Lock()
			quotas = append(quotas, q)
		}
	}
	return quotas, func() {
		for _, q := range quotas {
			q.mu.Unlock()
		}
	}
}

// growPods reserves the room for larger pods, or returns the name of a quota that lacks it.
func (w Workload) growPods(name corev1.ResourceName, before, after podSize) string {
	growth, pod := charge{}.add(name, podSize{after.request - before.request, after.limit - before.limit}), charge{}.add(name, after)
	// Other kinds start a new pod before they stop an old one.
	surge := 1.0
	if w.Ref.Kind == "StatefulSet" || w.Ref.Kind == "DaemonSet" {
		surge = 0
	}
	quotas, unlock := w.lockQuotas()
	defer unlock()
	for _, q := range quotas {
		for key, more := range growth {
			if more > 0 && more*float64(w.Replicas)+surge*pod[key] > q.room(w.Ref, key) {
				return q.Name
			}
		}
	}
	for _, q := range quotas {
		q.promise(w.Ref, growth, float64(w.Replicas))
	}
	return ""
}

// addPods reserves the room for as many of the wanted replicas as the quotas allow. If those are fewer, it
// also returns the quota's name.
func (w Workload) addPods(wanted int32) (allowed int32, by string) {
	pod := charge{corev1.ResourcePods: 1, "count/pods": 1}
	for _, name := range advice.Sized {
		pod.add(name, sizeOf(w.admitted(), name))
	}
	quotas, unlock := w.lockQuotas()
	defer unlock()
	allowed = wanted
	for _, q := range quotas {
		for key, each := range pod {
			if each > 0 {
				if most := float64(w.Replicas) + max(0, math.Floor(q.room(w.Ref, key)/each)); most < float64(allowed) {
					allowed, by = int32(most), q.Name
				}
			}
		}
	}
	for _, q := range quotas {
		q.promise(w.Ref, pod, float64(allowed-w.Replicas))
	}
	return allowed, by
}
