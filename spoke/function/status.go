package function

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
)

const maxMessageBytes = 1024

// severity orders the states of parts. The worst one is the Function's.
type severity int

const (
	severityReady severity = iota
	// severityDegraded shows in the part's own condition alone.
	severityDegraded
	severityWaiting
	severityFailed
)

// partStatus is the state of one part.
type partStatus struct {
	severity        severity
	reason, message string
}

func newStatus(s severity, reason, format string, args ...any) partStatus {
	return partStatus{s, reason, text.Line(fmt.Sprintf(format, args...), maxMessageBytes)}
}

func ready(reason, format string, args ...any) partStatus {
	return newStatus(severityReady, reason, format, args...)
}

func waiting(reason, format string, args ...any) partStatus {
	return newStatus(severityWaiting, reason, format, args...)
}

func progressing(format string, args ...any) partStatus {
	return waiting(reasons.Progressing, format, args...)
}

func failed(reason, format string, args ...any) partStatus {
	return newStatus(severityFailed, reason, format, args...)
}

// setCondition moves the condition's time only when its status changes.
func setCondition(f *spokev1.Function, name string, st partStatus) {
	condition := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: st.reason, Message: st.message, ObservedGeneration: f.Generation}
	if st.severity == severityReady {
		condition.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&f.Status.Conditions, condition)
}

// setReady sets Ready from the parts' statuses, of which the first is the pods'.
func setReady(f *spokev1.Function, statuses []partStatus) {
	f.Status.ObservedGeneration = f.Generation
	switch worst := slices.MaxFunc(statuses, func(a, b partStatus) int { return int(a.severity - b.severity) }); worst.severity {
	case severityFailed:
		kube.MarkStalled(f, worst.reason, worst.message)
	case severityWaiting:
		kube.MarkReconciling(f, worst.reason, worst.message)
	default:
		kube.MarkReady(f, statuses[0].reason, statuses[0].message)
	}
}

// hpaStatus does not hold a Function back for want of metrics: its pods work, and
// a new pod has none for a minute.
func hpaStatus(hpa *autoscalingv2.HorizontalPodAutoscaler) partStatus {
	for _, c := range hpa.Status.Conditions {
		if c.Status == corev1.ConditionFalse && (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive) {
			return newStatus(severityDegraded, reasons.NotScaling, "%s: %s", c.Reason, c.Message)
		}
	}
	return ready(reasons.Applied, "between %d and %s", *hpa.Spec.MinReplicas, text.Count(hpa.Spec.MaxReplicas, "replica"))
}

// refusalReason tells a quota's refusals from others, which only their text does.
func refusalReason(message string) string {
	if strings.Contains(message, "exceeded quota") || strings.Contains(message, "failed quota") {
		return reasons.QuotaExceeded
	}
	return reasons.Refused
}
