package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// report sets each entry's result. inactive is why the runtime has not loaded the files.
func (rc *reconciler) report(failures map[string]error, inactive error, awaitingReload []string) {
	// While the runtime reloads for one entry, or fails to, the others are still in effect.
	activation := func(name string) error {
		if (len(awaitingReload) > 0 || reasonOf(inactive) == reasons.Reloading) && !slices.Contains(awaitingReload, name) {
			return nil
		}
		return inactive
	}
	rc.out.Results = map[string]task.Result{}
	withdrawn := slices.DeleteFunc(slices.AppendSeq(rc.in.Names(), maps.Keys(rc.record.Versions)), rc.wanted)
	for _, name := range withdrawn {
		// The spoke may remove the agent once no result is left, so the last entry stays until the engine's
		// claims are undone too.
		held := rc.editor.HasChanges(name) || len(rc.in.Entries) == 0 && rc.editor.HasChanges("")
		if err := cmp.Or(failures[name], inactive); err != nil && held {
			rc.out.Results[name] = resultOf(fmt.Errorf("undoing it: %w", err))
		} else {
			delete(rc.record.Versions, name)
			delete(rc.writeFailures, name)
		}
	}
	unsaved := cmp.Or(rc.store.Save(*rc.record), rc.cleanupErr)
	rc.reportLeftovers(withdrawn, unsaved, inactive)

	for name, err := range rc.refused {
		// If the new version is only waiting or unsupported, report a failure to keep the previous one instead.
		if resultOf(err).State != spokev1.StateFailed {
			err = cmp.Or(failures[name], err)
		}
		rc.out.Results[name] = resultOf(err)
	}
	for name, v := range rc.admitted {
		delete(rc.writeFailures, name)
		err := cmp.Or(failures[name], unsaved, activation(name), v.unmet)
		if err == nil && v.Unverified != "" {
			reason := reasons.VerifyFailed
			if v.fallsBack && rc.in.StartingUp {
				reason = reasons.FallingBack
			}
			err = task.Errorf(reason, "%s", v.Unverified)
		}
		if err != nil {
			rc.out.Results[name] = resultOf(err)
		} else {
			rc.out.Results[name] = task.Result{State: spokev1.StateReady, Reason: reasons.Applied, Message: strings.Join(v.notes[:min(len(v.notes), 3)], "; ")}
		}
	}
	rc.reportLosses()
}

// reportLeftovers fails the withdrawn entries while the records, which hold their
// credentials, cannot be written, or anything else of theirs is left.
func (rc *reconciler) reportLeftovers(withdrawn []string, unsaved, inactive error) {
	if len(rc.in.Entries) == 0 && inactive != nil && reasonOf(inactive) == reasons.WriteFailed {
		unsaved = cmp.Or(unsaved, inactive)
	}
	for _, name := range withdrawn {
		if _, reported := rc.out.Results[name]; !reported && unsaved != nil {
			rc.out.Results[name] = resultOf(fmt.Errorf("undoing it: %w", unsaved))
		}
	}
}

// reportLosses fails the entries with lost originals, unless they are failed or progressing already.
func (rc *reconciler) reportLosses() {
	for name := range rc.record.Lost.Entries {
		if state := rc.out.Results[name].State; state != spokev1.StateFailed && state != spokev1.StateProgressing {
			rc.out.Results[name] = rc.record.Lost.Result(name, "a withdrawal only removes Hubward's own settings, so put yours back by hand after it")
		}
	}
}

// reasonOf returns the reason of an error. Only the file system's errors lack one.
func reasonOf(err error) string {
	if reasoned, ok := errors.AsType[*task.Error](err); ok {
		return reasoned.Reason
	}
	return reasons.WriteFailed
}

// resultOf returns the state, reason and message that an error gives an entry.
func resultOf(err error) task.Result {
	reason, state := reasonOf(err), spokev1.StateFailed
	switch reason {
	case reasons.FieldUnsupported, reasons.ManagedElsewhere, reasons.UnknownRuntime:
		state = spokev1.StateUnsupported
	case reasons.Verifying, reasons.Reloading, reasons.AwaitingRestart, reasons.Restarting:
		state = spokev1.StateProgressing
	}
	return task.Result{State: state, Reason: reason, Message: err.Error()}
}

// isUnsupported reports whether err means that the node cannot take the entry.
func isUnsupported(err error) bool {
	return err != nil && resultOf(err).State == spokev1.StateUnsupported
}
