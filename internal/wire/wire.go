// Package wire holds what both ends of the link agree on besides the messages:
// the version, the timing, the limits, and the pins by which they know each other.
package wire

import (
	"time"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Version is the newest protocol version that this build speaks.
const Version = 1

const (
	// HeartbeatInterval is well under the idle timeouts that proxies have.
	HeartbeatInterval = 10 * time.Second

	// SilenceTimeout is how long either side waits for a message before it
	// takes the stream for dead.
	SilenceTimeout = 35 * time.Second

	// EnrollTimeout is how long a spoke waits for a certificate, since thousands
	// may be ahead of it.
	EnrollTimeout = 5 * time.Minute
)

const (
	// MaxApplyBytes bounds an object with its attachments. The spoke keeps it
	// in a Secret, which holds 1 MiB.
	MaxApplyBytes = 900 << 10

	// MaxObjects bounds the objects that one cluster holds.
	MaxObjects = 5000

	// ObjectsPerReport bounds the objects in one Report.
	ObjectsPerReport = 200

	// BytesPerReport keeps the largest Report well under the hub's 1 MiB.
	BytesPerReport = 256 << 10

	// MaxCauses bounds the causes in one object's status.
	MaxCauses = 3

	// MaxProgressingNodes bounds the nodes that one object's status names as progressing.
	MaxProgressingNodes = 5

	// MaxRuntimes bounds the node counts in the status of one object, or of one policy.
	MaxRuntimes = 8

	// OtherRuntimes names the count that takes all runtimes beyond that.
	OtherRuntimes = "other"

	// MaxResources bounds those that a cluster's capacity names.
	MaxResources = 32

	// MaxArchitectures does the same for its architectures.
	MaxArchitectures = 8

	// MaxWordBytes bounds a reason, a version or a runtime's name.
	MaxWordBytes = 63

	// MaxNameBytes is the longest name that Kubernetes allows.
	MaxNameBytes = 253

	// MaxMessageBytes bounds a cause's message.
	MaxMessageBytes = 512
)

// Key returns a key as the wire carries it.
func Key(key kinds.Key) *linkv1.ObjectKey {
	return &linkv1.ObjectKey{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

// KeyOf is the inverse of Key.
func KeyOf(key *linkv1.ObjectKey) kinds.Key {
	return kinds.Key{Kind: key.GetKind(), Namespace: key.GetNamespace(), Name: key.GetName()}
}

// Cause returns a cause that is within the limits, and safe to print.
func Cause(node, reason, message string) *linkv1.Cause {
	return &linkv1.Cause{
		Node:    text.Line(node, MaxNameBytes),
		Reason:  text.Line(reason, MaxWordBytes),
		Message: text.Line(message, MaxMessageBytes),
	}
}
