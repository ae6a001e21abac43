package recommender

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// ranges yields the namespace's limits of one type, with the name of their LimitRange.
func (w Workload) ranges(of corev1.LimitType) iter.Seq2[string, corev1.LimitRangeItem] {
	return func(yield func(string, corev1.LimitRangeItem) bool) {
		for _, r := range w.LimitRanges {
			for _, item := range r.Spec.Limits {
				if item.Type == of && !yield(r.Name, item) {
					return
				}
			}
		}
	}
}

// admitted returns the values that the pods get: the template's, and the LimitRanges' defaults where it has none.
func (w Workload) admitted() []spokev1.ContainerValues {
	values := w.Values()
	for _, item := range w.ranges(corev1.LimitTypeContainer) {
		for _, c := range values {
			for _, name := range advice.Sized {
				request, hasRequest := advice.Requests(c)[name]
				if !hasRequest {
					request, hasRequest = item.DefaultRequest[name]
				}
				if hasRequest {
					c.Requests[name] = request
				}
				if _, hasLimit := c.Limits[name]; !hasLimit {
					copyAmount(c.Limits, item.Default, name)
				}
			}
		}
	}
	return values
}

// template returns the template's values, changed so that the pods get the advised ones. It leaves out the defaults that stay.
func (w Workload) template(advised []spokev1.ContainerValues) []spokev1.ContainerValues {
	values := w.Values()
	for i, before := range w.admitted() {
		for _, name := range advice.Sized {
			if differs(before, advised[i], name) {
				copyAmount(values[i].Requests, advised[i].Requests, name)
			}
			if !before.Limits[name].Equal(advised[i].Limits[name]) {
				copyAmount(values[i].Limits, advised[i].Limits, name)
			}
		}
	}
	return values
}

// clamp moves a container's request and limit into the LimitRanges, and returns the name of one that made it do so.
func (w Workload) clamp(c spokev1.ContainerValues, name corev1.ResourceName) (by string) {
	for rangeName, item := range w.ranges(corev1.LimitTypeContainer) {
		bound := func(list corev1.ResourceList, limit resource.Quantity, beyond int) {
			if q, found := list[name]; found && !limit.IsZero() && q.Cmp(limit) == beyond {
				list[name], by = limit, rangeName
			}
		}
		for _, list := range []corev1.ResourceList{c.Requests, c.Limits} {
			bound(list, item.Min[name], -1)
			bound(list, item.Max[name], 1)
		}
		if ratio := amountOf(item.MaxLimitRequestRatio, name); ratio > 0 {
			bound(c.Requests, advice.Quantity(name, amountOf(c.Limits, name)/ratio), -1)
			bound(c.Requests, c.Limits[name], 1)
		}
	}
	return by
}

// podRange returns the name of a LimitRange that would refuse a whole pod with these sums, or "".
func (w Workload) podRange(name corev1.ResourceName, pod podSize) string {
	for rangeName, item := range w.ranges(corev1.LimitTypePod) {
		most, ratio := amountOf(item.Max, name), amountOf(item.MaxLimitRequestRatio, name)
		if pod.request < amountOf(item.Min, name) || (most > 0 && max(pod.request, pod.limit) > most) || (ratio > 0 && pod.limit > ratio*pod.request) {
			return rangeName
		}
	}
	return ""
}

// podSize is what a pod's containers have of one resource together.
type podSize struct{ request, limit float64 }

func sizeOf(containers []spokev1.ContainerValues, name corev1.ResourceName) podSize {
	var requests, limits resource.Quantity
	for _, c := range containers {
		requests.Add(advice.Requests(c)[name])
		limits.Add(c.Limits[name])
	}
	return podSize{requests.AsApproximateFloat64(), limits.AsApproximateFloat64()}
}

func differs(a, b spokev1.ContainerValues, name corev1.ResourceName) bool {
	return !advice.Requests(a)[name].Equal(advice.Requests(b)[name]) || !a.Limits[name].Equal(b.Limits[name])
}

// restore gives a container the request and limit of one resource that it had.
func restore(c, before spokev1.ContainerValues, name corev1.ResourceName) {
	copyAmount(c.Requests, before.Requests, name)
	copyAmount(c.Limits, before.Limits, name)
}

func copyAmount(to, from corev1.ResourceList, name corev1.ResourceName) {
	delete(to, name)
	if q, found := from[name]; found {
		to[name] = q
	}
}

func amountOf(list corev1.ResourceList, name corev1.ResourceName) float64 {
	q := list[name]
	return q.AsApproximateFloat64()
}
