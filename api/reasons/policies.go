package reasons

// Policies.
//
// A policy's Ready condition has one reason at a time, so fixing one can reveal the next.
const (
	// ClustersReady means that every selected cluster is ready.
	ClustersReady = "ClustersReady"

	// ClustersWaiting means that some clusters have paused the object, are outside their maintenance
	// windows, or are not due to get this revision.
	// Fix: `hubward explain` says which.
	ClustersWaiting = "ClustersWaiting"

	// ClustersUnreachable means that some clusters are offline and lack this revision. They get it when
	// they return.
	ClustersUnreachable = "ClustersUnreachable"

	// ClustersFailed means that some clusters have failed.
	// Fix: Look up the reasons in `status.problems`.
	ClustersFailed = "ClustersFailed"

	// NoClusterSelected means that the placement matches no Spoke.
	// Fix: Compare it with `kubectl get spokes --show-labels`.
	NoClusterSelected = "NoClusterSelected"

	// NoClusterGrant means that no ClusterGrant names the policy's namespace. Clusters keep what they have.
	// Fix: Have the hub's administrator create one.
	NoClusterGrant = "NoClusterGrant"

	// Suspended means that `spec.suspend` holds a change back. A suspended policy with no change stays
	// Ready.
	// Fix: Set it to false.
	Suspended = "Suspended"

	// WithdrawalHeld means that the brake holds an edit, or a change of ClusterGrants, that would
	// withdraw the policy from many clusters.
	// Fix: Correct the edit, or confirm it as the message says.
	WithdrawalHeld = "WithdrawalHeld"

	// RelabelHeld means that the brake holds new labels that would withdraw or alter the policy on many
	// clusters.
	// Fix: Correct the Spokes' labels, or run `hubward rollout confirm --labels`.
	RelabelHeld = "RelabelHeld"

	// DeletionHeld means that many policies were deleted at once, so clusters keep this one's objects.
	// Fix: Run `hubward undelete`, or `hubward rollout confirm --deletions`.
	DeletionHeld = "DeletionHeld"

	// WithdrawalCleared means that the brake no longer holds the policy.
	WithdrawalCleared = "WithdrawalCleared"

	// ReferenceNotShared means that a Secret or ConfigMap is missing, or is not shared.
	// Fix: Create it with the label `hubward.dev/share: "true"`.
	ReferenceNotShared = "ReferenceNotShared"

	// TooLarge means that the policy and its Secrets are over the size limit.
	// Fix: Split the policy.
	TooLarge = "TooLarge"

	// InvalidPlacement means that the placement's selector does not parse. No cluster gains or loses the
	// policy.
	// Fix: Correct it, and check that the chart's admission policy is installed.
	InvalidPlacement = "InvalidPlacement"

	// InvalidRollout means that a stage's selector does not parse. No cluster gains or loses the policy.
	// Fix: Correct it, and check that the chart's admission policy is installed.
	InvalidRollout = "InvalidRollout"

	// InvalidTemplate means that the hub cannot encode the template or its overrides.
	// Fix: Apply the policy again. If the reason stays, report a bug.
	InvalidTemplate = "InvalidTemplate"

	// RevisionNotSaved means that the hub cannot write the policy's revisions, or the copies of their Secrets.
	// Fix: Remove the quota or admission rule that the message names.
	RevisionNotSaved = "RevisionNotSaved"

	// NotObservedYet means that the hub has not seen this generation. Only the dashboard shows it.
	// Fix: If it lasts, run `hubward doctor` on the hub.
	NotObservedYet = "NotObservedYet"

	// HubNotRunning means that no replica of the hub runs, so the state of every policy and cluster is
	// unknown. Only the CLI and the dashboard show it.
	// Fix: Follow the warning, or run `hubward doctor`.
	HubNotRunning = "HubNotRunning"

	// Resumed means that the policy is no longer stalled.
	Resumed = "Resumed"

	// Deleted means that the policy was deleted.
	Deleted = "Deleted"

	// TombstoneFailed means that the hub cannot write a deleted policy's Tombstone.
	// Fix: Remove the cause that the message names, and then run `hubward prune`.
	TombstoneFailed = "TombstoneFailed"
)
