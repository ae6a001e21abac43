package advice

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
)

// Change says in a line how two sets of values differ, such as "app: cpu 1 to
// 250m, memory limit 2Gi to 1Gi".
func Change(from, to spokev1.Values) string {
	var parts []string
	if sameNames(from.Containers, to.Containers) {
		for i, c := range to.Containers {
			changes := append(listChanges("", from.Containers[i].Requests, c.Requests), listChanges(" limit", from.Containers[i].Limits, c.Limits)...)
			if len(changes) > 0 {
				parts = append(parts, c.Name+": "+strings.Join(changes, ", "))
			}
		}
	}
	if from.Replicas != nil && to.Replicas != nil && *from.Replicas != *to.Replicas {
		parts = append(parts, fmt.Sprintf("replicas %d to %d", *from.Replicas, *to.Replicas))
	}
	if before, after := describeAutoscaler(from.Autoscaler), describeAutoscaler(to.Autoscaler); before != after {
		parts = append(parts, "autoscaler "+before+" to "+after)
	}
	return strings.Join(parts, "; ")
}

func listChanges(suffix string, from, to corev1.ResourceList) []string {
	var changes []string
	for _, name := range Sized {
		if before, after := from[name], to[name]; before.Cmp(after) != 0 {
			changes = append(changes, fmt.Sprintf("%s%s %s to %s", name, suffix, amount(from, name), amount(to, name)))
		}
	}
	return changes
}

// amount prints a quantity as it was written. The API server turns memory such as 0.1Gi into
// thousandths of a byte, and 1.5G stays readable, so only a long number becomes MiB.
func amount(list corev1.ResourceList, name corev1.ResourceName) string {
	q, found := list[name]
	switch {
	case !found:
		return "none"
	case name == corev1.ResourceMemory && longNumber.MatchString(q.String()):
		return strconv.FormatFloat(math.Round(10*q.AsApproximateFloat64()/savings.MiB)/10, 'f', -1, 64) + "Mi"
	}
	return q.String()
}

var longNumber = regexp.MustCompile(`^[0-9]{6,}(m|k|Ki)?$`)

func describeAutoscaler(a *spokev1.AutoscalerValues) string {
	if a == nil {
		return "none"
	}
	return fmt.Sprintf("%d-%d at %d%%", a.MinReplicas, a.MaxReplicas, a.CPUUtilization)
}
