package apply

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/spoke/bundle/access"
)

// stages are the order in which Kubernetes's own kinds are applied. Within a stage, none needs
// another. Custom resources follow them all, and so meet their webhooks. Deletion goes backwards.
var stages = [][]string{
	{"Namespace", "CustomResourceDefinition"},
	{"PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "ResourceQuota", "LimitRange", "NetworkPolicy", "ServiceAccount", "ClusterRole", "Role"},
	nil, // Every kind that is not named.
	{"Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "HorizontalPodAutoscaler", "Ingress"},
	{"APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicyBinding"},
}

const (
	definitionsRank = 0
	otherRank       = 2
)

var customRank = len(stages)

func rank(kind schema.GroupKind) int {
	if !access.IsBuiltIn(kind.Group) {
		return customRank
	}
	if i := slices.IndexFunc(stages, func(kinds []string) bool { return slices.Contains(kinds, kind.Kind) }); i >= 0 {
		return i
	}
	return otherRank
}

// byRank yields the runs of a sorted list that have one rank.
func byRank[T any](sorted []T, rankOf func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := sorted; len(rest) > 0; {
			end := slices.IndexFunc(rest, func(next T) bool { return rankOf(next) != rankOf(rest[0]) })
			if end < 0 {
				end = len(rest)
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
