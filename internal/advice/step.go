package advice

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
)

// Quantity rounds cores up to a millicore, and bytes to a MiB.
func Quantity(name corev1.ResourceName, amount float64) resource.Quantity {
	// The slack keeps 0.1 + 0.01 from becoming 111m. The cap keeps it an int64.
	up := func(units float64) int64 { return int64(math.Ceil(min(max(units-1e-6, 0), 1<<32))) }
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(up(amount*1000), resource.DecimalSI)
	}
	return *resource.NewQuantity(up(amount/savings.MiB)*savings.MiB, resource.BinarySI)
}

func stepReplicas(from, to int32, maxStep float64) int32 {
	if maxStep == 0 {
		return to
	}
	most := max(1, int32(float64(from)*maxStep))
	return min(max(to, from-most), from+most)
}

// stepContainers moves each value towards its target by at most maxStep. Both lists have the same names.
func stepContainers(from, to []spokev1.ContainerValues, maxStep float64) []spokev1.ContainerValues {
	var stepped []spokev1.ContainerValues
	for i := range from {
		c := spokev1.ContainerValues{
			Name:     from[i].Name,
			Requests: stepList(Requests(from[i]), to[i].Requests, maxStep),
			Limits:   stepList(from[i].Limits, to[i].Limits, maxStep),
		}
		// A new limit comes at once, while its request may still be on its way down.
		for name, limit := range c.Limits {
			if request := c.Requests[name]; request.Cmp(limit) > 0 {
				c.Limits[name] = request
			}
		}
		stepped = append(stepped, c)
	}
	return stepped
}

func stepList(from, to corev1.ResourceList, maxStep float64) corev1.ResourceList {
	stepped := overlay(nil, to)
	for name, goal := range stepped {
		start := from[name]
		if maxStep == 0 || start.IsZero() {
			continue
		}
		lowest, highest := Quantity(name, start.AsApproximateFloat64()*(1-maxStep)), Quantity(name, start.AsApproximateFloat64()*(1+maxStep))
		switch {
		case goal.Cmp(start) < 0 && goal.Cmp(lowest) < 0 && lowest.Cmp(start) < 0:
			stepped[name] = lowest
		case goal.Cmp(highest) > 0:
			stepped[name] = highest
		}
	}
	return stepped
}

func sameNames(a, b []spokev1.ContainerValues) bool {
	return slices.EqualFunc(a, b, func(a, b spokev1.ContainerValues) bool { return a.Name == b.Name })
}
