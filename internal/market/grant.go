package market

import (
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Retention is how long the hub keeps a contract that is over. A buyer stops repeating
// its request sooner than this, so a repeat cannot create a second contract.
const Retention = 15 * time.Minute

var phases = map[linkv1.ContractPhase]spokev1.ContractPhase{
	linkv1.ContractPhase_CONTRACT_PHASE_PENDING: spokev1.ContractPending,
	linkv1.ContractPhase_CONTRACT_PHASE_HELD:    spokev1.ContractHeld,
	linkv1.ContractPhase_CONTRACT_PHASE_ACTIVE:  spokev1.ContractActive,
	linkv1.ContractPhase_CONTRACT_PHASE_REFUSED: spokev1.ContractRefused,
	linkv1.ContractPhase_CONTRACT_PHASE_ENDED:   spokev1.ContractEnded,
}

// PhaseOf returns a grant's phase. One that is unknown is Pending.
func PhaseOf(grant *linkv1.Grant) spokev1.ContractPhase {
	if phase, known := phases[grant.GetPhase()]; known {
		return phase
	}
	return spokev1.ContractPending
}

// WireGrant returns a grant as the wire carries it, with the reason and message
// of obj's Ready condition.
func WireGrant(grant spokev1.Grant, obj conditions.Getter) *linkv1.Grant {
	wired := &linkv1.Grant{
		Phase:             linkv1.ContractPhase_CONTRACT_PHASE_PENDING,
		Reason:            conditions.GetReason(obj, fluxmeta.ReadyCondition),
		Message:           conditions.GetMessage(obj, fluxmeta.ReadyCondition),
		ExpiresAt:         WireTime(grant.ExpiresAt),
		NodeSelector:      grant.NodeSelector,
		SealedCredentials: grant.SealedCredentials,
		Resources:         AmountsOf(grant.Resources),
		Revision:          grant.Revision,
		Notice:            WireNotice(grant.Notice),
	}
	for onWire, phase := range phases {
		if phase == grant.Phase {
			wired.Phase = onWire
		}
	}
	return wired
}

// Ending returns the grant of a contract that is over.
func Ending(reason, message string) *linkv1.Grant {
	return &linkv1.Grant{Phase: linkv1.ContractPhase_CONTRACT_PHASE_ENDED, Reason: reason, Message: message}
}

// Refusal returns the grant of a contract that never began.
func Refusal(reason, message string) *linkv1.Grant {
	return &linkv1.Grant{Phase: linkv1.ContractPhase_CONTRACT_PHASE_REFUSED, Reason: reason, Message: message}
}

// Expiry returns the grant of a contract whose time is up.
func Expiry(at metav1.Time) *linkv1.Grant {
	return Ending(reasons.Expired, "the contract expired at "+FormatTime(at))
}

// WireTime returns a time as the wire carries it. Both may be nil.
func WireTime(t *metav1.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(t.Time)
}

// TimeOf is the inverse of WireTime, in whole seconds as the API stores it. A
// time that JSON cannot hold is nil.
func TimeOf(t *timestamppb.Timestamp) *metav1.Time {
	if !t.IsValid() || t.GetSeconds() <= 0 {
		return nil
	}
	return new(metav1.Unix(t.GetSeconds(), 0))
}

// WireNotice returns a notice period as the wire carries it. Both may be nil.
func WireNotice(notice *metav1.Duration) *durationpb.Duration {
	if notice == nil {
		return nil
	}
	return durationpb.New(notice.Duration)
}

// NoticeOf is the inverse of WireNotice.
func NoticeOf(notice *durationpb.Duration) *metav1.Duration {
	if !notice.IsValid() {
		return nil
	}
	return &metav1.Duration{Duration: max(0, notice.AsDuration())}
}

// Curtail returns the expiry to show for a contract that has ended, which is never in the future.
func Curtail(expiry *metav1.Time, ended time.Time) *metav1.Time {
	if expiry != nil && expiry.After(ended) {
		return new(metav1.NewTime(ended).Rfc3339Copy())
	}
	return expiry
}

// FormatTime returns a time for a message.
func FormatTime(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }
