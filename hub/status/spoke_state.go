package status

import (
	"cmp"
	"fmt"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/wire"
)

// describeSpoke brings a Spoke's status in line with its report, which is empty
// if there is none, and with its Connected condition.
func describeSpoke(spoke *hubv1.Spoke, report *hubv1.SpokeReport, condition metav1.Condition, stateOfCA func(pin string) hubv1.CAState) {
	status := &spoke.Status
	status.ObservedGeneration, status.Versions = spoke.Generation, report.Versions
	status.Capacity = report.Capacity

	status.Certificate = nil
	if presented := report.Stream.Certificate; presented != nil {
		status.Certificate = &hubv1.SpokeCertificate{ClientCertificate: *presented, CA: stateOfCA(presented.CAPin)}
	}
	if condition.Status == metav1.ConditionTrue {
		status.LastSeenAt = nil
	} else if report.Stream.ID != "" {
		status.LastSeenAt = cmp.Or(report.Stream.ClosedAt, status.LastSeenAt, new(metav1.Now().Rfc3339Copy()))
	}

	// The time that a Spoke was revoked for must not count towards its expiry.
	if old := meta.FindStatusCondition(status.Conditions, hubv1.ConnectedCondition); old != nil && old.Reason != condition.Reason {
		meta.RemoveStatusCondition(&status.Conditions, hubv1.ConnectedCondition)
	}
	ready := condition
	if cause := report.Stream.TunnelError; cause != "" && condition.Status == metav1.ConditionTrue {
		ready = metav1.Condition{
			Type: hubv1.TunnelOpenCondition, Status: metav1.ConditionFalse, Reason: reasons.NoTunnel, ObservedGeneration: spoke.Generation,
			Message: "the tunnel for access.enabled or discovery.relay does not open; allow the cluster a second connection to the gateway: " + cause,
		}
		meta.SetStatusCondition(&status.Conditions, ready)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, hubv1.TunnelOpenCondition)
	}
	ready = ptr.Deref(meta.FindStatusCondition(status.Conditions, hubv1.ReportSavedCondition), ready)
	condition.Type, ready.Type, ready.ObservedGeneration = hubv1.ConnectedCondition, fluxmeta.ReadyCondition, spoke.Generation
	meta.SetStatusCondition(&status.Conditions, condition)
	meta.SetStatusCondition(&status.Conditions, ready)
}

// connection returns the Connected condition, without its type. stream is zero if the Spoke has no
// report.
func connection(spoke *hubv1.Spoke, stream hubv1.Stream, lost func(replica string) bool) metav1.Condition {
	c := metav1.Condition{Status: metav1.ConditionFalse, ObservedGeneration: spoke.Generation}
	switch {
	case spoke.Spec.Revoked:
		c.Reason, c.Message = reasons.Revoked, "spec.revoked is true"
	case !placement.IsEnrolled(spoke):
		c.Reason, c.Message = reasons.NotEnrolled, "the cluster has not enrolled; run: hubward token create "+spoke.Name
	case stream.ID == "":
		c.Reason, c.Message = reasons.NoStream, "the cluster has enrolled, but not connected yet"
	case stream.ClosedAt != nil:
		c.Reason, c.Message = reasons.Disconnected, fmt.Sprintf("disconnected at %s: %s", stream.ClosedAt.UTC().Format(time.RFC3339), stream.CloseReason)
	case lost(stream.Replica):
		c.Reason, c.Message = reasons.GatewayLost, "its gateway replica is gone, and it has not connected to another"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, reasons.Streaming, "connected"
	}
	return c
}

// timeToReconnect is how long after its start the hub expects a fleet to be back. Marking the clusters
// that are still queuing as lost would take two writes and two events each, and slow the queue down.
// It is never longer than a dead connection takes to show, because picks and rollouts trust Connected.
func timeToReconnect(clusters int) time.Duration {
	const perCluster = 7 * time.Millisecond
	return min(time.Duration(clusters)*perCluster, wire.SilenceTimeout)
}

// expiry says when a Spoke is to be deleted. A revoked one never is, because another cluster could
// then take its name. Nor is one that has never connected.
func expiry(spoke *hubv1.Spoke, hubStarted time.Time) (at time.Time, expires bool) {
	c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
	after := spoke.Spec.ExpireAfterDisconnected
	if after == nil || c == nil || !health.WasLost(c) {
		return time.Time{}, false
	}
	// A cluster cannot reconnect while the hub is down, so it gets some time after the hub has
	// started.
	at = c.LastTransitionTime.Add(after.Duration)
	if earliest := hubStarted.Add(min(after.Duration, time.Minute)); at.Before(earliest) {
		return earliest, true
	}
	return at, true
}
