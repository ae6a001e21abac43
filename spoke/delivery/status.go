package delivery

import (
	"errors"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const maxKeptNamed = 5

func progressing() *linkv1.ObjectStatus {
	return &linkv1.ObjectStatus{State: linkv1.State_STATE_PROGRESSING}
}

func statusWith(state linkv1.State, reason, message string) *linkv1.ObjectStatus {
	return &linkv1.ObjectStatus{State: state, Causes: []*linkv1.Cause{wire.Cause("", reason, message)}}
}

// addCauses appends as many problems as the wire has room for.
func addCauses(status *linkv1.ObjectStatus, problems []spokev1.NodeProblem) {
	for _, problem := range problems[:min(len(problems), wire.MaxCauses-len(status.GetCauses()))] {
		status.Causes = append(status.Causes, wire.Cause(problem.Node, problem.Reason, problem.Message))
	}
}

func anyFailed(problems []spokev1.NodeProblem) bool {
	return slices.ContainsFunc(problems, func(p spokev1.NodeProblem) bool { return p.State == spokev1.StateFailed })
}

// statusOf returns what to tell the hub of an existing object. A failure that its
// reconciler has posted outranks its status, since writing that may be what fails.
func (s *syncer) statusOf(obj spokev1.Object, copies []spokev1.ReferenceVersion) *linkv1.ObjectStatus {
	status := summarize(s.kind, obj, copies)
	if problems := s.cluster.Failures.Reconciling(s.key, obj); len(problems) > 0 {
		if status.State, status.Causes = linkv1.State_STATE_PROGRESSING, nil; anyFailed(problems) {
			status.State = linkv1.State_STATE_FAILED
		}
		addCauses(status, problems)
	}
	return status
}

// summarize converts an object's own status. It counts only if it is about this
// generation, and these versions of the copies.
func summarize(kind *kinds.Kind, obj spokev1.Object, copies []spokev1.ReferenceVersion) *linkv1.ObjectStatus {
	observed := obj.GetStatus()
	unseen := func(c spokev1.ReferenceVersion) bool { return !slices.Contains(observed.ObservedReferences, c) }
	if observed.ObservedGeneration != obj.GetGeneration() || slices.ContainsFunc(copies, unseen) {
		return progressing()
	}

	// Where the summary names nodes, the condition would only repeat the first.
	status, summary := progressing(), kind.Summary(obj)
	switch stalled, ready := conditions.Get(obj, meta.StalledCondition), conditions.Get(obj, meta.ReadyCondition); {
	case conditions.IsReady(obj):
		status.State = linkv1.State_STATE_READY
	case stalled != nil && anyFailed(summary.Problems):
		status.State = linkv1.State_STATE_FAILED
	case stalled != nil:
		status = statusWith(linkv1.State_STATE_FAILED, stalled.Reason, stalled.Message)
	case ready != nil && len(summary.ProgressingNodes) == 0:
		status = statusWith(linkv1.State_STATE_PROGRESSING, ready.Reason, ready.Message)
	}
	addCauses(status, summary.Problems)
	if len(summary.Kept) > 0 {
		addCauses(status, []spokev1.NodeProblem{{Reason: reasons.Kept, Message: "these have left the bundle, and stay on the cluster: " + text.Some(summary.Kept, maxKeptNamed)}})
	}
	status.Contents = wire.Contents(summary.ObjectCount, summary.Objects)
	for _, n := range summary.Nodes {
		status.Nodes = append(status.Nodes, &linkv1.NodeCount{
			Runtime: n.Runtime, Ready: n.Ready, Progressing: n.Progressing, Failed: n.Failed, Unsupported: n.Unsupported, Outranked: n.Outranked,
		})
	}
	if n := summary.Replicas; n != nil {
		status.Replicas = &linkv1.ReplicaCount{Desired: n.Desired, Ready: n.Ready}
	}
	status.Savings, status.ProgressingNodes = wire.Savings(summary.Savings), summary.ProgressingNodes
	return status
}

// finalizing returns the status of a deleted object that its finalizer still holds. What its
// reconciler has to say reaches the hub, and a stall counts as a blocked withdrawal.
func (s *syncer) finalizing(obj spokev1.Object) *linkv1.ObjectStatus {
	if obj.GetDeletionTimestamp() == nil {
		return progressing()
	}
	status := s.statusOf(obj, nil)
	if status.GetState() != linkv1.State_STATE_FAILED {
		status.State = linkv1.State_STATE_PROGRESSING
	} else if len(status.GetCauses()) > 0 {
		status.Causes[0].Reason = reasons.WithdrawalBlocked
	}
	return status
}

// blockedRemoval returns the status of a deleted object whose effects cannot be
// removed, as when a node fails to undo it, or nil. The hub thus goes on hearing of
// an object that is gone.
func (s *syncer) blockedRemoval() *linkv1.ObjectStatus {
	status := &linkv1.ObjectStatus{Key: wire.Key(s.key), State: linkv1.State_STATE_FAILED}
	if addCauses(status, s.cluster.Failures.Removing(s.key)); len(status.GetCauses()) == 0 {
		return nil
	}
	for _, cause := range status.GetCauses() {
		cause.Reason = reasons.WithdrawalBlocked
	}
	return status
}

// statusOfError returns what to tell the hub of a reconcile that failed.
func statusOfError(err error) *linkv1.ObjectStatus {
	if terminal, ok := errors.AsType[*terminalError](err); ok {
		return statusWith(terminal.state, terminal.reason, terminal.message)
	}
	switch {
	case errors.Is(err, kube.ErrStale):
		return progressing()
	case apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "unknown field"):
		return statusWith(linkv1.State_STATE_FAILED, reasons.UpgradeSpoke, "the cluster's CRD lacks a field; upgrade its spoke chart: "+err.Error())
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err):
		return statusWith(linkv1.State_STATE_FAILED, reasons.WriteFailed, err.Error())
	default:
		return statusWith(linkv1.State_STATE_PROGRESSING, reasons.WriteFailed, err.Error())
	}
}
