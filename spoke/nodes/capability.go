package nodes

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Capability turns all objects of one kind into entries for nodes.
type Capability interface {
	// Kind is the kind of spoke.hubward.dev that the capability reads.
	Kind() string

	// Plan takes all objects of the kind, sorted by name, and returns a Plan for each.
	// It runs in every reconcile, reads nothing but its argument, and must not change that.
	Plan(objects []Selection) []Plan
}

// Selection is an object, and the nodes that its selector selects.
type Selection struct {
	Object spokev1.NodeConfig

	// Nodes are sorted by name.
	Nodes []*Node
}

// Node is a node that can run the agent.
type Node struct {
	Name   string
	Labels map[string]string
	Info   spokev1.NodeInfo

	// PodLabel returns a label's values on the pods that are bound to the node and
	// have not ended. Only pods with a label that was asked for trigger a reconcile.
	PodLabel func(key string) []string
}

// Plan is what one object asks of the nodes.
type Plan struct {
	// Shares has an item for each node that the object concerns, by node name.
	// Only these nodes are counted in its status.
	Shares map[string]Share

	// Fault, if set, fails the object as a whole. It does not change what the
	// shares say.
	Fault *Fault

	// Describe, if set, fills in the status fields that are the kind's own, on
	// a copy of the object.
	Describe func(spokev1.NodeConfig)
}

// Share is what one object asks of one node.
type Share struct {
	// Entry is what the node should have, or nil for nothing. Its source, hash,
	// retries and references are filled in by this package. Nodes that get the
	// same content should get the same pointer, so that it is hashed once.
	Entry *spokev1.NodeEntry

	// Keep leaves the node with whatever entry it has from this object, in
	// place of Entry.
	Keep bool

	// Fault, if set, is the node's state in the object's status, whatever the
	// agent reports.
	Fault *Fault

	// Outranked is true if the node lacks what the object offers it, because it has another's.
	Outranked bool

	// undoStartedAt is when the node had its turn to undo a deleted object.
	undoStartedAt *metav1.Time
}

// Fault is a cause that is known without asking the agent.
type Fault struct {
	// State is Failed or Unsupported. Only package nodes sets Progressing.
	State spokev1.State

	// Reason is the cause in one CamelCase word.
	Reason string

	// Message is the cause and the fix.
	Message string
}

// Failed returns a Fault in the state Failed.
func Failed(reason, format string, args ...any) *Fault {
	return &Fault{State: spokev1.StateFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
