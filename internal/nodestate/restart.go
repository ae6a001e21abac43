package nodestate

import (
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// UndoAwaitsRestart reports whether an agent has done its part in undoing an entry, and the rest waits for a
// person to reboot the node or restart its kubelet.
func UndoAwaitsRestart(status spokev1.NodeEntryStatus) bool {
	return status.Hash == "" && (status.Reason == reasons.RebootRequired || status.Reason == reasons.KubeletRestartRequired)
}
