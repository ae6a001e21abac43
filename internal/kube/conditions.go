package kube

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
)

// MarkReady says that the object is in effect.
func MarkReady(obj conditions.Setter, reason, message string) {
	conditions.Delete(obj, meta.ReconcilingCondition)
	conditions.Delete(obj, meta.StalledCondition)
	conditions.MarkTrue(obj, meta.ReadyCondition, reason, "%s", message)
}

// MarkReconciling says that the object is on its way.
func MarkReconciling(obj conditions.Setter, reason, message string) {
	conditions.MarkReconciling(obj, reason, "%s", message)
	conditions.MarkFalse(obj, meta.ReadyCondition, reason, "%s", message)
}

// MarkStalled says that the object will not get there until something changes.
func MarkStalled(obj conditions.Setter, reason, message string) {
	conditions.MarkStalled(obj, reason, "%s", message)
	conditions.MarkFalse(obj, meta.ReadyCondition, reason, "%s", message)
}
