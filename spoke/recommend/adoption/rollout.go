package adoption

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/internal/advice"
)

// whyUnwatchable says why a change would not roll out, or its failure would not show.
func whyUnwatchable(live *advice.Live) string {
	obj := live.Object.Object
	paused, _, _ := unstructured.NestedBool(obj, "spec", "paused")
	strategy, _, _ := unstructured.NestedString(obj, "spec", "updateStrategy", "type")
	partition, _, _ := unstructured.NestedInt64(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
	_, countsReady := status(live, "readyReplicas")
	switch {
	case paused:
		return "its rollouts are paused"
	case strategy == "OnDelete" || partition > 0 || live.Ref.Kind == "ReplicaSet" || live.Ref.Kind == "ReplicationController":
		return "it does not replace all its pods when it changes"
	case live.Scalable() && live.Replicas == 0:
		return "it is scaled to zero, so a change could not be checked"
	case !live.BuiltIn() && !countsReady:
		return "its status has no readyReplicas, so a change could not be checked"
	case hasFailed(live):
		return "its last rollout has failed"
	}
	return ""
}

// isRolledOut reports whether every pod is new and ready.
func isRolledOut(live *advice.Live) bool {
	complete, _ := countPods(live)
	return complete && isObserved(live)
}

// isUnsettled reports whether the status shows pods that are old or not ready.
func isUnsettled(live *advice.Live) bool {
	complete, reported := countPods(live)
	return reported && !complete
}

func countPods(live *advice.Live) (complete, reported bool) {
	total, updated, ready := countFields(live)
	want := int64(live.Replicas)
	all, reported := status(live, total)
	fresh, counted := status(live, updated)
	serving, _ := status(live, ready)
	// Kubernetes and Argo Rollouts leave out a count of zero. Another kind may not count its new pods at all.
	counted = counted || live.BuiltIn() || isArgoRollout(live)
	return serving >= want && all <= want && (fresh >= want || !counted), reported
}

// progress is a number that grows as a rollout makes new pods, and as they turn ready.
func progress(live *advice.Live) int64 {
	if !isObserved(live) {
		return 0 // The counts are those of the last rollout.
	}
	_, updated, ready := countFields(live)
	fresh, _ := status(live, updated)
	serving, _ := status(live, ready)
	return fresh + min(fresh, serving)
}

func countFields(live *advice.Live) (total, updated, ready string) {
	if !live.Scalable() {
		return "currentNumberScheduled", "updatedNumberScheduled", "numberReady"
	}
	return "replicas", "updatedReplicas", "readyReplicas"
}

// keepsOwnTime reports whether an Argo Rollout's controller has taken up the change. It waits at pause and
// analysis steps for as long as its strategy says, and has a progress deadline for the rest.
func keepsOwnTime(live *advice.Live) bool {
	return isArgoRollout(live) && isObserved(live)
}

func isArgoRollout(live *advice.Live) bool {
	return advice.GroupKind(live.Ref.APIVersion, live.Ref.Kind) == schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}
}

// hasFailed reports whether the workload's controller has given up.
func hasFailed(live *advice.Live) bool {
	conditions, _, _ := unstructured.NestedSlice(live.Object.Object, "status", "conditions")
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["type"] == "Progressing" && c["status"] == "False" && (c["reason"] == "ProgressDeadlineExceeded" || c["reason"] == "RolloutAborted") {
			return isObserved(live)
		}
	}
	return false
}

func isObserved(live *advice.Live) bool {
	if observed, _ := status(live, "workloadObservedGeneration"); live.TemplateRef != live.Ref && observed < live.Template.GetGeneration() {
		return false
	}
	observed, reported := status(live, "observedGeneration")
	return observed >= live.Object.GetGeneration() || (!reported && !live.BuiltIn())
}

// status also reads a number that is kept as a string, as Argo Rollouts keeps
// its observedGeneration.
func status(live *advice.Live, field string) (n int64, found bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object.Object, "status", field)
	n, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	return n, err == nil
}
