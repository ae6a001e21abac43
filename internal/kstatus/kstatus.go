// Package kstatus sets the Ready, Reconciling and Stalled conditions together,
// so that they never disagree.
package kstatus

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
)

// Ready says that the object is in effect.
func Ready(obj conditions.Setter, reason, message string) {
	conditions.Delete(obj, meta.ReconcilingCondition)
	conditions.Delete(obj, meta.StalledCondition)
	conditions.MarkTrue(obj, meta.ReadyCondition, reason, "%s", message)
}

// Reconciling says that the object is on its way.
func Reconciling(obj conditions.Setter, reason, message string) {
	conditions.MarkReconciling(obj, reason, "%s", message)
	conditions.MarkFalse(obj, meta.ReadyCondition, reason, "%s", message)
}

// Stalled says that the object will not get there until something changes.
func Stalled(obj conditions.Setter, reason, message string) {
	conditions.MarkStalled(obj, reason, "%s", message)
	conditions.MarkFalse(obj, meta.ReadyCondition, reason, "%s", message)
}
