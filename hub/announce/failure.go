package announce

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
)

// Failure records an event for a write that failed, and returns err. It is for the
// writes that a status cannot tell of, such as that of the status itself.
func Failure(recorder events.EventRecorder, obj runtime.Object, err error) error {
	if err != nil && !kube.Outdated(err) {
		recorder.Eventf(obj, nil, WriteFailed.kind, WriteFailed.reason, WriteFailed.action, "%s", text.Line(err.Error(), maxNoteBytes))
	}
	return err
}
