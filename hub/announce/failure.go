package announce

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
)

// Failure records an event on obj for a write that failed, and returns err. Use it where the object's
// status cannot report the failure, as when the status itself cannot be written.
func Failure(recorder events.EventRecorder, obj runtime.Object, err error) error {
	if err != nil && !kube.Outdated(err) {
		recorder.Eventf(obj, nil, WriteFailed.kind, WriteFailed.reason, WriteFailed.action, "%s", text.Line(err.Error(), maxNoteBytes))
	}
	return err
}
