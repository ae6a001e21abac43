package reasons

// Rollouts.
//
// Until a rollout is complete, its phase is the policy's reason. `status.rollout.failure` has the
// reason of the cluster that failed, or one of the last four.
const (
	// Complete means that the revision is in effect on every cluster.
	Complete = "Complete"

	// Soaking means that a stage is ready, and is watched until the time in the message.
	Soaking = "Soaking"

	// AwaitingApproval means that the next stage needs an approval.
	// Fix: Run `hubward rollout approve`.
	AwaitingApproval = "AwaitingApproval"

	// AwaitingAnswer means that all of a stage's clusters are offline or paused.
	// Fix: Bring one back, or edit the stages.
	AwaitingAnswer = "AwaitingAnswer"

	// Unanswered means that all of a stage's clusters have been offline or paused for the stage's timeout.
	// Fix: Bring one back, or edit the stages.
	Unanswered = "Unanswered"

	// AwaitingWindow means that a change waits for a cluster's maintenance window. The message says
	// when that opens.
	// Fix: If it cannot wait, set `spec.urgent`.
	AwaitingWindow = "AwaitingWindow"

	// InvalidWindow means that a cluster's MaintenanceWindow never opens, so its changes wait.
	// Fix: Correct the schedule or the time zone that the message names.
	InvalidWindow = "InvalidWindow"

	// StageEmpty means that a stage's selector matches none of the policy's clusters.
	// Fix: Correct the selector or the Spokes' labels, or make the stage `optional`.
	StageEmpty = "StageEmpty"

	// Unproven means that the revision is in effect on no node of a stage's clusters, so they have
	// not tested it.
	// Fix: Add a cluster with such nodes to the stage, correct the `nodeSelector`, or make the stage `optional`.
	Unproven = "Unproven"

	// SharedContentChanged means that new content of a Secret or ConfigMap has begun a rollout.
	SharedContentChanged = "SharedContentChanged"

	// SnapshotMissing means that the hub has lost its copy of the Secret or ConfigMap that a revision had.
	// Fix: Restore the Secret that the message names from a backup, or edit the policy.
	SnapshotMissing = "SnapshotMissing"

	// RollingBack means that the revision has failed or was undone, and clusters are returning to the
	// stable one.
	// Fix: If it lasts, the message names the cluster and its nodes.
	RollingBack = "RollingBack"

	// RollbackBlocked means that a cluster cannot return to the stable revision, and may still have the
	// failed one.
	// Fix: Fix what the message names, such as an offline cluster, or edit the policy.
	RollbackBlocked = "RollbackBlocked"

	// RolledBack means that the revision has failed, and every cluster is back on the stable one.
	// Fix: Read `status.rollout.failure`. Then edit the policy, or run `hubward rollout retry`.
	RolledBack = "RolledBack"

	// Halted means that the revision has failed, and the clusters stay as they are.
	// Fix: Read `status.rollout.failure`. Then edit the policy, or run `hubward rollout retry`.
	Halted = "Halted"

	// TimedOut means that a cluster was not ready in time.
	// Fix: Fix the nodes that the message names, or raise the stage's `timeout`.
	TimedOut = "TimedOut"

	// WentSilent means that a cluster went offline during its stage.
	// Fix: Find out whether the change cut it off before you retry.
	WentSilent = "WentSilent"

	// Unstable means that clusters kept interrupting the soak.
	// Fix: Run `hubward describe spoke` for the cluster that the message names.
	Unstable = "Unstable"

	// Undone means that somebody ran `hubward rollout undo`.
	// Fix: Edit the policy, or retry.
	Undone = "Undone"
)
