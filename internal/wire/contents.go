package wire

import (
	"google.golang.org/protobuf/proto"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// maxContentsBytes bounds the list of one bundle's objects.
	maxContentsBytes = 8 << 10

	maxHealthBytes = 160
)

var states = map[spokev1.State]linkv1.State{
	spokev1.StateReady: linkv1.State_STATE_READY, spokev1.StateProgressing: linkv1.State_STATE_PROGRESSING, spokev1.StateFailed: linkv1.State_STATE_FAILED,
}

// Contents returns a bundle's objects as the wire carries them, or nil if there are none.
func Contents(total int32, objects []spokev1.ObjectHealth) *linkv1.Contents {
	contents := &linkv1.Contents{Total: total}
	for _, o := range objects {
		contents.Objects = append(contents.Objects, &linkv1.ObjectHealth{Object: o.Object, State: states[o.State], Message: o.Message})
	}
	return BoundContents(contents)
}

// BoundContents returns a copy of what a spoke claims that is bounded in size, and safe to print.
func BoundContents(claimed *linkv1.Contents) *linkv1.Contents {
	if claimed.GetTotal() <= 0 {
		return nil
	}
	bounded, size := &linkv1.Contents{Total: claimed.GetTotal()}, 0
	for _, o := range claimed.GetObjects() {
		next := &linkv1.ObjectHealth{Object: text.Line(o.GetObject(), MaxNameBytes), State: o.GetState(), Message: text.Line(o.GetMessage(), maxHealthBytes)}
		if size += proto.Size(next); size > maxContentsBytes || len(bounded.GetObjects()) == spokev1.MaxListedObjects {
			break
		}
		bounded.Objects = append(bounded.Objects, next)
	}
	return bounded
}
