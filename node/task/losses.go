package task

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
)

// Losses are the originals that the agent could not recover. They are a part of
// a task's record, and fail their entries, even withdrawn ones, until someone
// accepts them by deleting the NodeState.
type Losses struct {
	// StateUID is the NodeState that reports them.
	StateUID types.UID `json:"stateUID,omitempty"`

	// Entries has, for each entry, the names of what it cannot put back.
	Entries map[string][]string `json:"entries,omitempty"`
}

// Add notes that an entry cannot put something back.
func (l *Losses) Add(in Input, entry, what string) {
	if l.Entries == nil {
		l.Entries = map[string][]string{}
	}
	l.StateUID = in.StateUID
	l.Entries[entry] = slices.Compact(slices.Sorted(slices.Values(append(l.Entries[entry], what))))
}

// ForgetAccepted drops the losses if the NodeState has been deleted and created again.
func (l *Losses) ForgetAccepted(in Input) {
	if l.StateUID != in.StateUID {
		*l = Losses{}
	}
}

// Result returns the failure of an entry that has losses, with the task's fix.
func (l *Losses) Result(entry, fix string) Result {
	const mostNamed = 3
	what := text.Some(l.Entries[entry], mostNamed)
	return Result{State: spokev1.StateFailed, Reason: reasons.OriginalsLost, Message: fmt.Sprintf(
		"the agent's records were lost, so it cannot restore %s; %s, and delete the NodeState to accept the loss", what, fix)}
}
