package reasons

// Picking.
//
// These are about a policy that has `placement.pick`. Its `status.pick` has the details.
const (
	// NotEnoughClusters means that fewer clusters fit than `count` asks for. The message counts what
	// each filter has ruled out.
	// Fix: Add capacity or clusters, or lower `count` or `requires`.
	NotEnoughClusters = "NotEnoughClusters"

	// NoReplacement means that a cluster is drained or due to fail over, and stays picked because no
	// other fits.
	// Fix: Add capacity or clusters, or lower `requires`.
	NoReplacement = "NoReplacement"

	// FailoverHeld means that a cluster is past `failoverAfter`, but the fault may be the hub's or the
	// network's: a third of the fleet disconnected with it, or the hub was down.
	// Fix: If the cluster is really lost, run `hubward drain`.
	FailoverHeld = "FailoverHeld"

	// RecoveringPicks means that the hub was restored, and waits for clusters that may have the policy.
	// Fix: If one of them will not return, run `hubward drain` on it.
	RecoveringPicks = "RecoveringPicks"

	// TooManyCopies means that more clusters than `count` had the policy after a restore. The hub cannot
	// tell which copies matter, so all of them stay.
	// Fix: Leave those that should go out of the placement, or drain them.
	TooManyCopies = "TooManyCopies"

	// Moving means that a cluster which is no longer picked still has its copy.
	Moving = "Moving"

	// Picked means that the hub has picked a cluster for the policy.
	Picked = "Picked"
)
