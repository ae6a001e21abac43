package tuning

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/tuned"
	"github.com/hubward/hubward/node/task"
)

// A message has at most maxRemarks sentences of maxRemark characters, and then says how many are left out.
const (
	maxRemarks = 8
	maxRemark  = 600
)

// report collects what one Sync has to say, by entry.
type report struct {
	held    map[string]bool
	remarks map[string][]task.Result
	repairs []string
}

func newReport(entries []task.Entry) *report {
	r := &report{held: map[string]bool{}, remarks: map[string][]task.Result{}}
	for _, entry := range entries {
		r.held[entry.Name] = entry.Hold
		r.remarks[entry.Name] = nil
	}
	return r
}

// note says something that is worth knowing about entries that are in effect.
func (r *report) note(owners []string, format string, args ...any) {
	r.add(owners, spokev1.StateReady, reasons.Applied, fmt.Sprintf(format, args...))
}

func (r *report) wait(owners []string, reason, message string) {
	r.add(owners, spokev1.StateProgressing, reason, message)
}

func (r *report) fail(owners []string, reason, format string, args ...any) {
	r.add(owners, spokev1.StateFailed, reason, fmt.Sprintf(format, args...))
}

// failWith uses the error's own reason, if it has one.
func (r *report) failWith(owners []string, reason string, err error) {
	if reasoned, ok := errors.AsType[*tuned.Error](err); ok {
		reason = reasoned.Reason
	}
	r.fail(owners, reason, "%v", err)
}

// amend adds to the last remark about entries, whatever its state.
func (r *report) amend(owners []string, format string, args ...any) {
	for _, owner := range owners {
		if remarks := r.remarks[owner]; len(remarks) > 0 {
			remarks[len(remarks)-1].Message += "; " + fmt.Sprintf(format, args...)
		}
	}
}

func (r *report) add(owners []string, state spokev1.State, reason, message string) {
	if short := fmt.Sprintf("%.*s", maxRemark, message); short != message {
		message = short + "..."
	}
	remark := task.Result{State: state, Reason: reason, Message: message}
	for _, owner := range owners {
		if !slices.Contains(r.remarks[owner], remark) {
			r.remarks[owner] = append(r.remarks[owner], remark)
		}
	}
}

func (r *report) outcome() task.Outcome {
	outcome := task.Outcome{Results: map[string]task.Result{}, Repairs: r.repairs}
	for name, remarks := range r.remarks {
		result := summarize(remarks)
		held, isEntry := r.held[name]
		if !held && (isEntry || result.State != spokev1.StateReady) {
			outcome.Results[name] = result
		}
	}
	return outcome
}

// summarize joins the remarks of the worst state.
func summarize(remarks []task.Result) task.Result {
	for _, state := range []spokev1.State{spokev1.StateFailed, spokev1.StateProgressing, spokev1.StateReady} {
		worst := slices.DeleteFunc(slices.Clone(remarks), func(remark task.Result) bool { return remark.State != state })
		if len(worst) == 0 {
			continue
		}
		var messages []string
		for _, remark := range worst[:min(len(worst), maxRemarks)] {
			messages = append(messages, remark.Message)
		}
		if more := len(worst) - maxRemarks; more > 0 {
			messages = append(messages, fmt.Sprintf("and %d more", more))
		}
		return task.Result{State: state, Reason: worst[0].Reason, Message: strings.Join(messages, "; ")}
	}
	return task.Result{State: spokev1.StateReady, Reason: reasons.Applied}
}
