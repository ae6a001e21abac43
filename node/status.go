package node

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// report is what one worker found for one version of the NodeState.
type report struct {
	uid          types.UID
	generation   int64
	entries      []spokev1.NodeEntryStatus
	wantsRestart bool
}

// logChanges explains at debug level each entry whose status has changed.
func logChanges(before, after []spokev1.NodeEntryStatus) {
	for _, e := range after {
		if !slices.ContainsFunc(before, func(old spokev1.NodeEntryStatus) bool { old.Record = e.Record; return old == e }) {
			slog.Debug("An entry's status changed", "kind", e.Kind, "entry", e.Name, "hash", e.Hash, "state", e.State, "reason", e.Reason, "message", e.Message, "attempts", e.Attempts)
		}
	}
}

// withStatus returns a copy of the NodeState with the workers' reports as its status. The status is
// unchanged until every worker has reported on this NodeState's UID.
func withStatus(state *spokev1.NodeState, reports map[string]report, workers int) *spokev1.NodeState {
	next := state.DeepCopy()
	if len(reports) < workers {
		return next
	}
	status := spokev1.NodeStateStatus{ObservedGeneration: state.Generation, Conditions: next.Status.Conditions}
	for _, kind := range slices.Sorted(maps.Keys(reports)) {
		r := reports[kind]
		if r.uid != state.UID {
			return next
		}
		status.ObservedGeneration = min(status.ObservedGeneration, r.generation)
		status.Entries = append(status.Entries, r.entries...)
		status.WantsRuntimeRestart = status.WantsRuntimeRestart || r.wantsRestart
	}
	setConditions(&status)
	next.Status = status
	return next
}

// setConditions sets Ready, Stalled and Reconciling. It does not use Flux's conditions package, which
// imports controller-runtime.
func setConditions(status *spokev1.NodeStateStatus) {
	counts := map[spokev1.State]int{}
	for _, entry := range status.Entries {
		counts[entry.State]++
	}
	ready := metav1.Condition{
		Type: fluxmeta.ReadyCondition, Status: metav1.ConditionTrue, ObservedGeneration: status.ObservedGeneration,
		Reason: reasons.Applied, Message: fmt.Sprintf("%d applied, %d unsupported", counts[spokev1.StateReady], counts[spokev1.StateUnsupported]),
	}
	var abnormal string
	// The spoke sets this condition while it cannot write the NodeState's spec.
	if c := meta.FindStatusCondition(status.Conditions, spokev1.SyncedCondition); c != nil {
		abnormal, ready.Status, ready.Reason, ready.Message = fluxmeta.StalledCondition, metav1.ConditionFalse, c.Reason, c.Message
	}
	first := func(state spokev1.State, condition string) {
		i := slices.IndexFunc(status.Entries, func(e spokev1.NodeEntryStatus) bool { return e.State == state })
		if i >= 0 && abnormal == "" {
			entry := status.Entries[i]
			abnormal, ready.Status, ready.Reason = condition, metav1.ConditionFalse, string(state)
			ready.Message = fmt.Sprintf("%s %s: %s", entry.Kind, entry.Name, entry.Message)
		}
	}
	first(spokev1.StateFailed, fluxmeta.StalledCondition)
	first(spokev1.StateProgressing, fluxmeta.ReconcilingCondition)

	meta.SetStatusCondition(&status.Conditions, ready)
	for _, condition := range []string{fluxmeta.StalledCondition, fluxmeta.ReconcilingCondition} {
		if condition != abnormal {
			meta.RemoveStatusCondition(&status.Conditions, condition)
			continue
		}
		ready.Type, ready.Status = condition, metav1.ConditionTrue
		meta.SetStatusCondition(&status.Conditions, ready)
	}
}
