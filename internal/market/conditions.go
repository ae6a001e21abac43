package market

import (
	"cmp"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxNotice is the earliest that an expiry is announced.
const maxNotice = time.Hour

// Show sets obj's conditions from a grant, in the same way for the buyer, the hub and the provider.
func Show(obj conditions.Setter, grant *linkv1.Grant) {
	phase := PhaseOf(grant)
	reason, message := cmp.Or(grant.GetReason(), string(phase)), grant.GetMessage()
	switch {
	case phase.IsFinal():
		conditions.Delete(obj, spokev1.ExpiringCondition)
		kube.MarkStalled(obj, reason, message)
	case reason == reasons.Held, reason == reasons.Active:
		kube.MarkReady(obj, reason, message)
	case phase == spokev1.ContractPending, reason == reasons.Preparing:
		kube.MarkReconciling(obj, reason, message)
	default:
		kube.MarkStalled(obj, reason, message)
	}
}

// Announce sets or removes obj's Expiring condition, and records an event when it appears.
// It returns the time until it will appear, or else until the expiry.
func Announce(obj conditions.Setter, recorder events.EventRecorder, start, expiry metav1.Time, now time.Time) time.Duration {
	notice := min(maxNotice, expiry.Sub(start.Time)/4)
	if wait := expiry.Add(-notice).Sub(now); wait > 0 {
		conditions.Delete(obj, spokev1.ExpiringCondition)
		return wait
	}
	Warn(obj, recorder, "the contract ends at "+FormatTime(expiry)+", unless its buyer sets purchase, renew or a longer duration")
	return expiry.Sub(now)
}

// Warn sets obj's Expiring condition, and records an event if its message has changed.
func Warn(obj conditions.Setter, recorder events.EventRecorder, message string) {
	if conditions.GetMessage(obj, spokev1.ExpiringCondition) != message {
		recorder.Eventf(obj, nil, corev1.EventTypeWarning, spokev1.ExpiringCondition, "Expire", "%s", message)
	}
	conditions.MarkTrue(obj, spokev1.ExpiringCondition, spokev1.ExpiringCondition, "%s", message)
}
