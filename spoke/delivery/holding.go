package delivery

import (
	"errors"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func progressing() *linkv1.Holding { return &linkv1.Holding{State: linkv1.State_STATE_PROGRESSING} }

func because(state linkv1.State, cause *linkv1.Cause) *linkv1.Holding {
	return &linkv1.Holding{State: state, Causes: []*linkv1.Cause{cause}}
}

// summarize believes an object's status only if it is about this generation
// and these versions of the copies.
func summarize(kind *kinds.Kind, obj spokev1.Object, copies []spokev1.ReferenceVersion) *linkv1.Holding {
	holding, status := progressing(), obj.GetStatus()
	unseen := func(c spokev1.ReferenceVersion) bool { return !slices.Contains(status.ObservedReferences, c) }
	if status.ObservedGeneration != obj.GetGeneration() || slices.ContainsFunc(copies, unseen) {
		return holding
	}

	summary := kind.Summary(obj)
	failed := func(p spokev1.NodeProblem) bool { return p.State == spokev1.StateFailed }
	if conditions.IsReady(obj) {
		holding.State = linkv1.State_STATE_READY
	} else if stalled := conditions.Get(obj, meta.StalledCondition); stalled != nil {
		holding.State = linkv1.State_STATE_FAILED
		if !slices.ContainsFunc(summary.Problems, failed) {
			holding.Causes = append(holding.Causes, wire.Cause("", stalled.Reason, stalled.Message))
		}
	} else if why := conditions.Get(obj, meta.ReadyCondition); why != nil && summary.Replicas != nil {
		holding.Causes = append(holding.Causes, wire.Cause("", why.Reason, why.Message))
	}
	for _, problem := range summary.Problems[:min(len(summary.Problems), wire.MaxCauses-len(holding.GetCauses()))] {
		holding.Causes = append(holding.Causes, wire.Cause(problem.Node, problem.Reason, problem.Message))
	}
	for _, n := range summary.Nodes {
		holding.Nodes = append(holding.Nodes, &linkv1.NodeCount{
			Runtime: n.Runtime, Ready: n.Ready, Progressing: n.Progressing, Failed: n.Failed, Unsupported: n.Unsupported,
		})
	}
	if n := summary.Replicas; n != nil {
		holding.Replicas = &linkv1.ReplicaCount{Desired: n.Desired, Ready: n.Ready}
	}
	holding.Savings, holding.ProgressingNodes = wire.Savings(summary.Savings), summary.ProgressingNodes
	return holding
}

// explain turns the error of a pass into a holding.
func explain(err error) *linkv1.Holding {
	if o, ok := errors.AsType[*obstacle](err); ok {
		return because(o.state, wire.Cause("", o.reason, o.message))
	}
	switch {
	case errors.Is(err, errBehind):
		return progressing()
	case apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "unknown field"):
		return because(linkv1.State_STATE_FAILED, wire.Cause("", reasonUpgradeSpoke, "the cluster's CRD lacks a field; upgrade its spoke chart: "+err.Error()))
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err):
		return because(linkv1.State_STATE_FAILED, wire.Cause("", reasonWriteFailed, err.Error()))
	default:
		return because(linkv1.State_STATE_PROGRESSING, wire.Cause("", reasonWriteFailed, err.Error()))
	}
}
