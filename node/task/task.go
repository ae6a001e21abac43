// Package task is the contract between the node agent and the code that
// changes a node for one kind of entry.
package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Task makes a node match the entries of one kind.
type Task interface {
	// Sync makes the node match the input, and undoes what earlier entries
	// changed and no entry asks for now, also across a restart. It writes only
	// what differs, so it is cheap to repeat. One goroutine calls it: on every
	// change of the input or of a watched path, and after a failure. Slow work,
	// such as a network call, belongs in the background, so that it delays no
	// repair; ctx lasts as long as the agent.
	Sync(ctx context.Context, in Input) Outcome
}

// Input is what a node should have.
type Input struct {
	Node spokev1.NodeInfo

	// Entries are those of the task's kind, sorted by name.
	Entries []Entry

	// StateUID is the NodeState's.
	StateUID types.UID

	// Reported is the NodeState's status for the task's kind. An earlier agent may have written it.
	Reported []spokev1.NodeEntryStatus

	// MayRestartRuntime is true while it is this node's turn to restart its container runtime. The spoke
	// gives the turn to one node at a time.
	MayRestartRuntime bool

	// StartingUp is true while the node's start-up taint keeps pods off it.
	StartingUp bool

	// Wake asks for another Sync soon. Any goroutine may call it at any time.
	Wake func()
}

// Names returns the entries that are wanted or still reported. A failure that
// stops the whole task concerns them all, since an entry with no result counts
// as undone.
func (in Input) Names() []string {
	var names []string
	for _, entry := range in.Entries {
		names = append(names, entry.Name)
	}
	for _, status := range in.Reported {
		names = append(names, status.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unlisted returns the entries that have changed the node in ways that the status
// does not list, because it lacks room or comes from an older agent.
func (in Input) Unlisted() (names []string) {
	for _, status := range in.Reported {
		if status.Record == nil && status.State == spokev1.StateReady || status.Record != nil && status.Record.Incomplete {
			names = append(names, status.Name)
		}
	}
	return names
}

// Entry is an entry of a NodeState, with the content that it refers to. It is stored on the node under its
// fields' names, so they must not change.
type Entry struct {
	spokev1.NodeEntry

	// Secrets and ConfigMaps hold the data of the entry's references, by name
	// and key. Their content must never reach a result, a repair or a log.
	Secrets, ConfigMaps map[string]map[string][]byte

	// Hold is true while that content has yet to arrive. The task then leaves
	// alone what it did for an entry of this name, and gives no result for it.
	Hold bool
}

// Outcome is what one Sync found.
type Outcome struct {
	// Results has an item for each entry, by name. An item for any other name
	// is an earlier entry whose changes are not undone yet.
	Results map[string]Result

	// Changes lists what the task has changed on the node, by entry and with no secret.
	// It comes back in Input.Reported, with BootID. It is nil if the task could
	// not read its records, and the status then keeps what it has.
	Changes map[string][]spokev1.NodeChange
	BootID  string

	// Repairs has a sentence for each change by hand that was set back. Each
	// becomes an event.
	Repairs []string

	// Watch lists files, as the agent opens them, whose creation, change or
	// removal calls for another Sync. They need not exist. A folder stands for
	// the files directly in it.
	Watch []string

	// After, unless zero, asks for another Sync no later than this.
	After time.Duration

	// WantsRuntimeRestart asks for Input.MayRestartRuntime, and stays true
	// until the runtime is back.
	WantsRuntimeRestart bool
}

// Result is the state of one entry. The agent shows a failure as progressing until the entry's retries are
// used up.
type Result struct {
	State spokev1.State

	// Reason is the cause in one CamelCase word.
	Reason string

	// Message is the cause and the fix. It must stay the same while the cause
	// does, with no time or counter in it, since each change is an API write.
	Message string
}

// Error is an error that carries the reason for an entry's Result.
type Error struct {
	error
	Reason string
}

// Errorf returns an *Error. reason is a constant of package reasons.
func Errorf(reason, format string, args ...any) error {
	return &Error{fmt.Errorf(format, args...), reason}
}
